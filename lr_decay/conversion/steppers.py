"""Schedulers that are stepped: torch's, Paddle's and ours. A copy is run from its start."""

import collections
import copy
import inspect
import math
import warnings
from typing import Any

import numpy as np

from lr_decay.conversion import sampling
from lr_decay.conversion.kinds import defined_in
from lr_decay.schedules import Schedule


def is_stepper(thing: Any) -> bool:
    gives_rate = hasattr(thing, "get_last_lr") or hasattr(thing, "last_lr")
    return gives_rate and callable(getattr(thing, "step", None))


def no_curve(name: str) -> ValueError:
    return ValueError(
        f"{name} follows a metric, so it has no curve before the run. To get the rates that a run "
        "took, use analysis.identify on its log."
    )


def from_stepper(scheduler: Any, steps: int | None) -> Schedule:
    if defined_in(scheduler, "accelerate"):
        scheduler = scheduler.scheduler
    for part in _parts(scheduler):
        if "metrics" in inspect.signature(part.step).parameters:
            raise no_curve(type(part).__name__)
    is_ours = type(scheduler).get_lr.__module__.startswith("lr_decay.")
    if is_ours and isinstance(getattr(scheduler, "schedule", None), Schedule):
        return scheduler.schedule
    count = sampling.steps_to_sample(scheduler, steps)
    with warnings.catch_warnings(action="ignore"):  # torch warns that no optimizer has stepped.
        return sampling.from_rates(_replay(_copy(scheduler), count))


def _parts(scheduler: Any) -> list[Any]:
    """The scheduler and those inside it, as in a `SequentialLR`."""
    held = (
        value if isinstance(value, list | tuple) else [value] for value in vars(scheduler).values()
    )
    inner = [item for items in held for item in items if is_stepper(item)]
    return [scheduler, *(part for item in inner for part in _parts(item))]


def _groups(scheduler: Any) -> list[dict[str, Any]]:
    """torch keeps the rate in the optimizer. The others have none."""
    return scheduler.optimizer.param_groups if hasattr(scheduler, "optimizer") else []


def _copy(scheduler: Any) -> Any:
    """A copy that shares the model's weights and lacks the optimizer's moments."""
    shared = {id(weight): weight for group in _groups(scheduler) for weight in group["params"]}
    if _groups(scheduler):
        shared[id(scheduler.optimizer.state)] = collections.defaultdict(dict)
    return copy.deepcopy(scheduler, shared)


def _rate(scheduler: Any) -> float:
    return float(_groups(scheduler)[0]["lr"] if _groups(scheduler) else scheduler.last_lr)


def _replay(scheduler: Any, count: int) -> np.ndarray:
    parts, present = _parts(scheduler), _rate(scheduler)
    position = int(max(getattr(part, "last_epoch", 0) for part in parts))
    for part in parts:
        part.verbose = False
    if position > 0:
        _rewind(scheduler, parts)
    rates = [_rate(scheduler)]
    for _ in range(max(count - 1, position)):
        scheduler.step()
        rates.append(_rate(scheduler))
    if not math.isclose(rates[max(position, 0)], present, abs_tol=1e-6 * max(rates)):
        raise ValueError(
            f"This {type(scheduler).__name__} is at step {position}, and running it again from 0 "
            "does not give its present rate. Convert one that has not been stepped."
        )
    return np.array(rates[:count])


def _rewind(scheduler: Any, parts: list[Any]) -> None:
    """Repeats what the constructors do: from step -1 and the initial rate, one first step."""
    for group in _groups(scheduler):
        group["lr"] = float(group.get("initial_lr", group["lr"]))
    for part in parts:
        part.last_epoch, part._is_initial = -1, True  # torch's decays skip their first factor.
    scheduler.step()
    for part in parts:
        part._is_initial = False
