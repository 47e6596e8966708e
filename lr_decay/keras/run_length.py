"""Compares a schedule in plain steps with the run that it is used in."""

import math

import numpy as np

from lr_decay.schedules import Schedule

_SAMPLES = 20_000
_OUTLASTS_AT_0, _OUTLASTS_ON_A_FLOOR = 1.1, 1.5


def _spread(start: int, stop: int) -> np.ndarray:
    return np.linspace(start, stop, min(stop - start + 1, _SAMPLES)).round()


def is_zero(schedule: Schedule, start: int, stop: int) -> bool:
    """Whether there are steps from `start` to before `stop`, and all have the rate 0."""
    return start < stop and not schedule(start) and not schedule(_spread(start, stop - 1)).any()


def _last_change(schedule: Schedule) -> int | None:
    """The step from which the rate holds for good, or None if it never moves or never stops."""
    span = math.ceil(min(schedule.span(), 2**40))
    final = schedule(span)
    if (schedule(span + np.geomspace(1, 2**40, 1000).round()) != final).any():
        return None
    low, high = 0, span
    while high - low > 1:
        steps = _spread(low, high)
        moving = np.flatnonzero(schedule(steps) != final)
        if not len(moving):
            return None
        low, high = int(steps[moving[-1]]), int(steps[moving[-1] + 1])
    return high


def misfit(schedule: Schedule, updates: int) -> str | None:
    """A warning if the run ends before most of the decay, or long outlasts it."""
    length = _last_change(schedule)
    if not length:
        return None
    steps = _spread(0, length)
    rates, final = schedule(steps), schedule(length)
    if rates.max() <= final:
        return None
    still_to_come = rates[steps >= min(updates, length)].max()
    both = f"The schedule lasts {length:,} steps, and the run has {updates:,} updates"
    advice = 'Give its lengths as shares, such as "100%", and they will fit.'
    if still_to_come - final > (rates.max() - final) / 2:
        return f"{both}: it ends before most of the decay. {advice}"
    if updates > length * (_OUTLASTS_ON_A_FLOOR if final else _OUTLASTS_AT_0):
        return f"{both}: the last {updates - length:,} are all at the rate {final:.3g}. {advice}"
    return None
