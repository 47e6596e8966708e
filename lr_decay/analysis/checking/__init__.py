"""Did a run get the rates that were planned?"""

from typing import Any

import numpy as np

import lr_decay
from lr_decay.analysis import precision, skips
from lr_decay.analysis.checking import causes, ending
from lr_decay.analysis.checking.placing import Placed, place
from lr_decay.analysis.checking.report import Report
from lr_decay.analysis.logs import Log, read_log
from lr_decay.analysis.rows import Rows

# Frameworks compute in float32, and its error grows with each power and each restart.
_SHARE_OF_RATE = 5e-5
_SHARE_OF_PEAK = 3e-6
# More than one, so that a schedule which `identify` fitted to rounded rates passes too.
_HALF_DIGITS = 1.65


def check(
    schedule: Any,
    log: Any,
    *,
    total_steps: float | None = None,
    steps_per_epoch: float | None = None,
    tokens_per_step: float | None = None,
) -> Report:
    """Compares the rates in a run's log with the plan, and names the likely cause if they differ.

    It allows for a log that lags by a step, for float32, for rounded digits and for rows by
    epoch. A few skipped updates, or a run that is not finished, are noted and pass.

    Args:
        schedule: The plan: a Schedule, or whatever `lr_decay.convert` takes without `steps`.
        log: A `Log`, or anything that `read_log` takes.
        total_steps: The length that the run was started for. By default, what the log tells. It
            also sizes a plan that is written in shares.
        steps_per_epoch: The updates in an epoch. For rows by epoch it is otherwise inferred.
        tokens_per_step: For a plan that is written in tokens.

    >>> from lr_decay.schedules import warmup_cosine
    >>> plan, steps = warmup_cosine(3e-4, 1000, 100), np.arange(10, 1001, 10)
    >>> check(plan, {"step": steps, "lr": plan(steps - 1)}).ok
    True
    >>> print(check(plan, {"step": steps, "lr": plan(4 * steps)}))
    MISMATCH from step 10: the plan has 3e-05, and the log 0.00012.
    Likely cause: the schedule was stepped 4 times too fast.
    That happens when it is stepped for each micro-batch or process, and not for each update.
    """
    log = read_log(log, loss=False, steps_per_epoch=steps_per_epoch)
    steps, rates = log.logged_rates()
    tolerance = _SHARE_OF_RATE * np.abs(rates) + _SHARE_OF_PEAK * np.abs(rates).max()
    rows = Rows(steps, rates, tolerance + _HALF_DIGITS * precision.rounding_of(rates) + 1e-300)
    plan = lr_decay.convert(schedule)
    return _judge(place(plan, log, rows, total_steps or log.total_steps, tokens_per_step), log)


def _judge(placed: Placed, log: Log) -> Report:
    plan, rows = placed.plan, placed.rows
    match = skips.match(plan, rows, skips.most_skips(rows.steps[-1]))
    if match.skipped and causes.mimics_skips(placed, match):
        match = skips.match(plan, rows, 0)
    lags = np.r_[match.lags, np.full(len(rows) - match.rows, match.lags[-1] if match.rows else 0)]
    planned = plan(np.maximum(rows.steps - lags, 0))
    first, notes = None, list(placed.notes)
    cause: str | None
    if match.rows < len(rows):
        first, cause = match.rows, causes.diagnose(placed, match)
    elif cause := causes.scaled_within_rounding(rows, planned):
        first = int(np.argmax(planned > 0))
    else:
        cause = placed.cause or ending.wrong_length(placed)
        notes += [] if cause else ending.remarks(placed, match.skipped)
    return Report(
        schedule=plan,
        log=Log(rows.steps, rows.rates, total_steps=placed.total_steps),
        planned=planned,
        first_step=None if first is None else int(rows.steps[first]),
        cause=cause,
        notes=tuple(notes),
    )
