"""From rates back to the schedule that gives them."""

from typing import Any, NamedTuple

import numpy as np

from lr_decay.analysis import precision, skips
from lr_decay.analysis.identifying.points import through_points
from lr_decay.analysis.identifying.search import Search
from lr_decay.analysis.logs import EPOCH_RULES, Log, read_log
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Constant, Schedule

_AS_GOOD_AS_ZERO = 1e-100


class Explanation(NamedTuple):
    """A schedule, the log's rows at its steps, and their error as a share of the peak."""

    schedule: Schedule
    steps: np.ndarray
    rates: np.ndarray
    error: float


def identify(log: Any) -> Schedule:
    """The shortest schedule, with the roundest numbers, that gives a log's rates.

    Use it to repeat or extend a run whose settings are lost. The run may be unfinished, and the
    log may lag by a step, skip a few updates, or have rounded digits. Where no formula fits, the
    result is an `Interpolated`. `check(identify(log), log).error` is the error that remains.

    Args:
        log: A `Log`, or anything that `read_log` takes. If its rows are epochs and it has no
            `steps_per_epoch`, the schedule counts epochs.

    >>> from lr_decay.schedules import warmup_cosine
    >>> steps = np.arange(20, 600, 20)
    >>> identify({"step": steps, "lr": warmup_cosine(3e-4, 1000, 100)(steps - 1)})
    warmup_cosine(peak=0.0003, total_steps=1000, warmup_steps=100)
    """
    return explain(read_log(log, loss=False)).schedule


def explain(log: Log) -> Explanation:
    steps, rates = log.logged_rates()
    if rates.min() < -precision.FLOAT32 * rates.max():
        raise ValueError(f"the rate at {log.unit} {steps[rates.argmin()]} is below 0.")
    rows = _rows(steps, np.maximum(rates, 0), precision.rounding_of(rates))
    if rates.max() < _AS_GOOD_AS_ZERO:
        return Explanation(Constant(0), steps, rates, 0.0)
    placings = [rows]
    if log.unit == "epoch" and (length := log.steps_per_epoch):
        placings = [rows.at(rule(steps, length).astype(float)) for rule in EPOCH_RULES]
    searches = [Search(placed, (*skips.LAGS, None), log.total_steps) for placed in placings]
    for search in searches:
        if found := search.exact():
            rows = search.rows
            break
    else:
        rows = placings[0]
        found = searches[0].despite_skips() or (through_points(rows), 0)
    schedule, lag = found
    error = rows.within(rates.max()).misfit(schedule, lag).max()
    return Explanation(schedule, np.maximum(rows.steps - lag, 0), rates, float(error))


def reproduce(rates: np.ndarray) -> Schedule:
    """The shortest schedule that has these rates from step 0 on, to a millionth of their peak."""
    if rates.max() < _AS_GOOD_AS_ZERO:
        return Constant(0)
    rows = _rows(np.arange(len(rates)), rates, rounding=0.0)
    found = Search(rows, (0,), planned=len(rates)).exact()
    return found[0] if found else through_points(rows)


def _rows(steps: np.ndarray, rates: np.ndarray, rounding: np.ndarray | float) -> Rows:
    tolerance = np.full(len(rates), precision.FLOAT32 * rates.max()) + rounding
    return Rows(steps.astype(float), rates, tolerance)
