"""Picks the few steps of a long run that show all of its shape."""

import itertools
import math

import numpy as np

from lr_decay.schedules.base import Phase, Schedule

_DEFAULT_STEPS = 1000
_EVALUATIONS = 2**20


def run_length(schedule: Schedule, steps: float | None = None) -> int:
    """`steps` if given, else as many as show the schedule's whole shape."""
    if schedule._live:
        raise TypeError("A schedule with tensor parameters has no preview. Use plain numbers.")
    if steps is None:
        return math.ceil(min(schedule.span(), 2**53)) or _DEFAULT_STEPS
    if not 1 <= steps <= 2**53:
        raise ValueError(f"steps must be between 1 and 2**53, got {steps!r}.")
    return math.ceil(steps)


def phases_within(schedule: Schedule, steps: int) -> list[Phase]:
    """The phases that hold a whole step below `steps`, each from its first whole step."""
    by_start = {math.ceil(phase.start): phase.name for phase in schedule.phases()}
    return [Phase(start, name) for start, name in by_start.items() if start < steps]


def sample(schedule: Schedule, steps: int, columns: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """Steps from 0 to `steps` with their rates: each column's lowest and highest, and all edges."""
    starts = np.array([phase.start for phase in phases_within(schedule, steps)], np.int64)
    edges = np.r_[starts, starts[1:] - 1, steps]
    candidates = np.unique(np.r_[edges, _dense_steps(steps, starts)])
    rates = schedule(candidates)
    keep = [np.searchsorted(candidates, edges)]
    cuts = np.unique(np.searchsorted(candidates, np.linspace(0, steps, columns + 1)))
    for low, high in itertools.pairwise(cuts):
        keep.append(low + np.array([rates[low:high].argmin(), rates[low:high].argmax()]))
    chosen = np.unique(np.concatenate(keep))
    return candidates[chosen], rates[chosen]


def _dense_steps(steps: int, starts: np.ndarray) -> np.ndarray:
    if steps <= _EVALUATIONS:
        return np.arange(steps)
    # An even stride could fall in time with a cycle and see a flat line.
    spread = np.random.default_rng(0).integers(steps, size=_EVALUATIONS)
    # What is brief tends to happen just after a phase begins.
    early = starts[:100, None] + np.geomspace(1, steps, 1000)
    return np.r_[spread, early[early < steps]].astype(np.int64)
