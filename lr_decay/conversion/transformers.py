"""The schedules that transformers' `TrainingArguments` name."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Mapping
from typing import Any

from lr_decay import schedules
from lr_decay.config.errors import unknown
from lr_decay.conversion.steppers import no_curve
from lr_decay.schedules import Constant, Schedule

_FOLLOW_A_METRIC = ("reduce_lr_on_plateau", "greedy")


def from_arguments(arguments: Mapping[str, Any], steps: int | None) -> Schedule:
    """Without `max_steps` or `steps`, the plain recipes come back sized to "100%" of the run."""
    kind = arguments["lr_scheduler_type"]
    kind = getattr(kind, "value", kind)
    if kind in _FOLLOW_A_METRIC:
        raise no_curve(f"lr_scheduler_type={kind!r}")
    if kind not in _TYPES:
        raise unknown("lr_scheduler_type", kind, _TYPES)
    run = _Run(
        arguments.get("learning_rate", 5e-5), max(arguments.get("max_steps") or 0, 0) or steps
    )
    warmup = arguments.get("warmup_steps") or arguments.get("warmup_ratio") or 0
    if kind != "constant":
        run.warmup = math.ceil(run.length() * warmup) if 0 < warmup < 1 else int(warmup)
    if run.total and run.warmup >= run.total:
        run.total = run.warmup + 1  # The run ends before any decay.
    extra = arguments.get("lr_scheduler_kwargs") or {}
    extra = json.loads(extra) if isinstance(extra, str) else extra
    known = list(inspect.signature(_TYPES[kind]).parameters)[1:]
    for key in extra:
        if known and key not in known:
            raise unknown(f"{kind} argument", key, known)
    return _TYPES[kind](run, **(extra if known else {}))


@dataclasses.dataclass
class _Run:
    peak: float
    total: int | None
    warmup: int = 0

    def length(self) -> int:
        if self.total is None:
            raise ValueError(
                "These arguments have no max_steps, and their schedule depends on the run's "
                "length. Give it: convert(arguments, steps=N)."
            )
        return self.total

    def constant(self) -> Schedule:
        return Constant(self.peak).warmup(self.warmup)

    def linear(self) -> Schedule:
        return schedules.warmup_linear(self.peak, self.total or "100%", self.warmup)

    def cosine(
        self, num_cycles: float = 0.5, min_lr: float | None = None, min_lr_rate: float | None = None
    ) -> Schedule:
        end = min_lr or self.peak * (min_lr_rate or 0)
        if num_cycles == 0.5:
            return schedules.warmup_cosine(self.peak, self.total or "100%", self.warmup, end=end)
        return self._waves(self.length() - self.warmup, num_cycles, end).warmup(self.warmup)

    def _waves(self, steps: int, cycles: float, low: float) -> Schedule:
        if cycles == 0.5:
            return schedules.Ramp(self.peak, low, steps, "cosine")
        return schedules.Cyclic(self.peak, low, steps / (2 * cycles), shape="cosine")

    def early_cosine(
        self,
        num_cycles: float = 0.5,
        min_lr: float | None = None,
        min_lr_rate: float | None = None,
        warmup_lr_rate: float | None = None,
    ) -> Schedule:
        """As `cosine`, one step ahead."""
        end = min_lr or self.peak * (min_lr_rate or 0)
        decay = self._waves(self.length() - self.warmup, num_cycles, end)
        start = self.peak * (1 / max(self.warmup, 1) if warmup_lr_rate is None else warmup_lr_rate)
        if self.warmup < 2:
            return Constant(start).then(decay.shift(1), at=self.warmup)
        return decay.warmup(self.warmup - 1, start)

    def restarts(self, num_cycles: float = 1) -> Schedule:
        steps = self.length() - self.warmup
        cycles = schedules.CosineRestarts(self.peak, steps / num_cycles, t_mul=1)
        return cycles.then(Constant(0), at=steps).warmup(self.warmup)

    def polynomial(self, lr_end: float = 1e-7, power: float = 1.0) -> Schedule:
        decay = schedules.Polynomial(self.peak, self.length() - self.warmup, lr_end, power)
        return decay.warmup(self.warmup)

    def inverse_sqrt(self, timescale: int | None = None) -> Schedule:
        decay = schedules.InverseSqrt(self.peak, timescale or self.warmup or 10_000)
        return decay.warmup(self.warmup)

    def stable_decay(
        self,
        num_decay_steps: int,
        num_stable_steps: int | None = None,
        warmup_type: str = "linear",
        decay_type: Any = "cosine",
        min_lr_ratio: float = 0,
        num_cycles: float = 0.5,
    ) -> Schedule:
        peak, low, warmup, steps = self.peak, self.peak * min_lr_ratio, self.warmup, num_decay_steps
        stable = self.length() - warmup - steps if num_stable_steps is None else num_stable_steps
        if (warmup_type, low, num_cycles) == ("linear", 0, 0.5) and stable >= 0:
            total = warmup + stable + steps
            return schedules.warmup_stable_decay(peak, total, warmup, steps, decay_type)
        decay: Schedule = Constant(low)
        if steps and decay_type == "cosine":
            decay = self._waves(steps, num_cycles, low).then(decay, at=steps)
        elif steps:
            decay = schedules.Ramp(peak, low, steps, decay_type)
        rest = Constant(peak).then(decay, at=stable) if stable >= 0 else decay.shift(-stable)
        if warmup_type == "1-sqrt":
            return schedules.Polynomial(low, warmup or 1, peak, power=0.5).then(rest, at=warmup)
        return schedules.Ramp(low, peak, warmup or 1, warmup_type).then(rest, at=warmup)  # type: ignore[arg-type]


_TYPES: dict[str, Callable[..., Schedule]] = {
    "constant": _Run.constant,
    "constant_with_warmup": _Run.constant,
    "cosine": _Run.cosine,
    "cosine_warmup_with_min_lr": _Run.early_cosine,
    "cosine_with_min_lr": _Run.cosine,
    "cosine_with_restarts": _Run.restarts,
    "inverse_sqrt": _Run.inverse_sqrt,
    "linear": _Run.linear,
    "polynomial": _Run.polynomial,
    "warmup_stable_decay": _Run.stable_decay,
}
