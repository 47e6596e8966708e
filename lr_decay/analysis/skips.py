"""Lines a log up with a schedule when it lags behind, by more after each skipped update."""

from typing import NamedTuple

import numpy as np

from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Schedule

LAGS = (0, 1, -1)
"""At step n, tools log the schedule's rate at n, at n - 1, or at n + 1 if they count from 0."""

_FIRST_WINDOW = 64


class Match(NamedTuple):
    """The lag of each row, up to the first row that no lag explains."""

    lags: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.lags)

    @property
    def skipped(self) -> int:
        return max(int(self.lags[-1]) - max(min(int(self.lags[0]), 1), -1), 0) if self.rows else 0


def most_skips(steps: float) -> int:
    """Loss scaling skips some updates while it finds its scale, then about one in 2,000."""
    return int(min(steps / 6, 20 + steps / 500, 2000))


def match(schedule: Schedule, rows: Rows, skips: int) -> Match:
    """The longest run of first rows that the schedule explains, with the fewest skipped updates."""
    steady = _longest(schedule, rows, list(zip(LAGS, LAGS)))
    if len(steady) == len(rows) or not skips:
        return Match(steady)
    growing = _longest(schedule, rows, [(0, 1 + skips), (-1, skips)])
    # Skips can mimic the first rows of a fault, so they count only where they explain many.
    explains = (
        len(growing) == len(rows) or len(growing) > len(steady) + 2 * Match(growing).skipped + 2
    )
    return Match(growing if explains else steady)


def _longest(schedule: Schedule, rows: Rows, ranges: list[tuple[int, int]]) -> np.ndarray:
    best = np.empty(0, int)
    for lag, max_lag in ranges:
        if len(best) < len(rows):
            best = max(best, _follow(schedule, rows, lag, max_lag), key=len)
    return best


def _follow(schedule: Schedule, rows: Rows, lag: int, max_lag: int) -> np.ndarray:
    lags, row, window = np.empty(len(rows), int), 0, _FIRST_WINDOW
    while row < len(rows):
        # The window grows while rows agree, so the whole walk takes linear time.
        agrees = rows[row : row + window].misfit(schedule, lag) <= 1
        count = len(agrees) if agrees.all() else int(agrees.argmin())
        lags[row : row + count] = lag
        row, window = row + count, 4 * window
        if count < len(agrees):
            # A skipped update holds the schedule still. It never takes it back.
            since = rows.steps[row] - (rows.steps[row - 1] if row else -1)
            later = np.arange(lag + 1, min(lag + int(since), max_lag) + 1)
            fits = rows[row : row + 1].misfit(schedule, later) <= 1
            if not fits.any():
                break
            lag, window = int(later[fits.argmax()]), _FIRST_WINDOW
    return lags[:row]
