"""Whole training runs, described by their total length."""

from lr_decay.ops import is_number
from lr_decay.schedules.arguments import Length, Rate, Steps, checked, known
from lr_decay.schedules.base import Schedule
from lr_decay.schedules.ramps import Constant, Linear, Ramp, Shape
from lr_decay.schedules.registry import register


@register
@checked
def warmup_cosine(
    peak: Rate, total_steps: Length, warmup_steps: Steps = 0, start: Rate = 0.0, end: Rate = 0.0
) -> Schedule:
    """A line from `start` to `peak`, then half a cosine that reaches `end` at `total_steps`.

    >>> schedule = warmup_cosine(0.1, total_steps=1000, warmup_steps=100)
    >>> schedule(50), schedule(100), schedule(1000)
    (0.05, 0.1, 0.0)
    """
    decay_steps = _steps_left(total_steps, warmup_steps=warmup_steps)
    if decay_steps == 0:
        return Linear(start, peak, warmup_steps)
    return Ramp(peak, end, decay_steps, "cosine").warmup(warmup_steps, start)


@register
@checked
def warmup_stable_decay(
    peak: Rate,
    total_steps: Length,
    warmup_steps: Steps,
    decay_steps: Steps,
    shape: Shape = "linear",
    end: Rate = 0.0,
) -> Schedule:
    """A line from 0 to `peak`, a plateau, and a fall to `end` over the last `decay_steps`.

    >>> schedule = warmup_stable_decay(0.1, total_steps=1000, warmup_steps=100, decay_steps=200)
    >>> schedule(50), schedule(800), schedule(900)
    (0.05, 0.1, 0.05)
    """
    stable_steps = _steps_left(total_steps, warmup_steps=warmup_steps, decay_steps=decay_steps)
    schedule: Schedule = Constant(peak)
    if known(decay_steps) != 0:
        schedule = schedule.cooldown(stable_steps, decay_steps, shape, end)
    return schedule.warmup(warmup_steps)


def _steps_left(total_steps: Length, **phases: Steps) -> float:
    for name, steps in {"total_steps": total_steps, **phases}.items():
        if not is_number(steps):
            # A difference taken here would keep the value that a Variable has now.
            raise TypeError(f"A recipe's {name} must be a plain number, got {steps!r}.")
    if sum(phases.values()) > total_steps:
        listed = " and ".join(f"{name}={steps}" for name, steps in phases.items())
        raise ValueError(f"{listed} must fit in total_steps={total_steps}.")
    return total_steps - sum(phases.values())
