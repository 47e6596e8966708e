"""Looks for the decay that ends lowest, among schedules that are short enough to read."""

import itertools
import typing
from collections.abc import Callable

import numpy as np

from lr_decay.analysis.forecasting.model import Model
from lr_decay.analysis.forecasting.profiles import Profile
from lr_decay.schedules import Constant, Schedule, warmup_stable_decay
from lr_decay.schedules.ramps import Shape

# Finer steps would change the loss by far less than the law can tell.
_DECAY_SHARES = np.arange(1, 21) / 20
_END_SHARES = (0, 0.02, 0.1)

Build = Callable[[int, Shape, float], Schedule]
"""Makes a schedule from its decay's steps, shape and last rate."""


def best_run(model: Model, total_steps: int) -> Schedule:
    """The best whole run with the pilots' peak and warmup."""
    warmup = model.warmup_steps

    def build(steps: int, shape: Shape, end: float) -> Schedule:
        return warmup_stable_decay(model.peak, total_steps, warmup, steps, shape, end)

    return _best(model, build, model.peak, warmup, total_steps)


def best_finish(model: Model, total_steps: int, running: Schedule, taken: int) -> Schedule:
    """The best run that agrees with `running` on its first `taken` steps and through its warmup."""
    planned = Profile.of_schedule(running, total_steps - 1)
    model.require_answerable(planned)
    start = max(taken, planned.warmup_steps)
    rate = running(start)
    if rate < model.peak / 1000:
        raise ValueError(
            f"By step {start:,} the rate has decayed to {rate:.3g}, so there is no decay left to "
            "place. Go on from a checkpoint before the decay."
        )
    held = running.then(Constant(_short(rate)), at=start)

    def build(steps: int, shape: Shape, end: float) -> Schedule:
        at = total_steps - steps
        holds_already = np.all(running(np.linspace(start, at, 100).astype(np.int64)) == rate)
        return (running if holds_already else held).cooldown(at, steps, shape, end)

    finish = _best(model, build, rate, start, total_steps)
    return min([running, finish], key=lambda schedule: _loss(model, schedule, total_steps))


def _best(model: Model, build: Build, rate: float, start: int, total_steps: int) -> Schedule:
    room = total_steps - start
    if room < 2:
        raise ValueError(
            f"A run of {total_steps:,} steps has no room for a decay after step {start:,}."
        )
    # Round shares of the run read best. A short finish needs shares of what is left.
    whole = total_steps if room > total_steps / 2 else room
    lengths = np.unique(np.round(_DECAY_SHARES * whole).clip(1, room).astype(int)).tolist()
    ends = [_short(rate * share) for share in _END_SHARES]

    choices = itertools.starmap(build, itertools.product(lengths, typing.get_args(Shape), ends))
    return min(choices, key=lambda schedule: _loss(model, schedule, total_steps))


def _short(rate: float) -> float:
    return float(f"{rate:.3g}")


def _loss(model: Model, schedule: Schedule, total_steps: int) -> float:
    return model.final_loss(Profile.of_schedule(schedule, total_steps - 1))
