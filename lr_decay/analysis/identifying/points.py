"""The last resort: straight lines through as few rows as will do."""

import numpy as np

from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Interpolated

_CAREFUL_ROUNDS = 16


def through_points(rows: Rows) -> Interpolated:
    """Splits each line at its worst row (Douglas and Peucker, 1973), all lines at once."""
    kept = np.zeros(len(rows), bool)
    kept[[0, -1]] = True
    for attempt in range(len(rows)):
        lines = np.interp(rows.steps, rows.steps[kept], rows.rates[kept])
        misfit = np.abs(lines - rows.rates) / rows.tolerance
        wrong = misfit > 1
        if not wrong.any():
            break
        if attempt < _CAREFUL_ROUNDS:
            # On a sawtooth the worst row is at an end, so the middle one is taken as well.
            starts = np.flatnonzero(kept)
            line_of = np.cumsum(kept) - 1
            worst = np.maximum.reduceat(misfit, starts)
            wrong &= misfit == worst[line_of]
            long = (worst[:-1] > 1) & (attempt > 3)
            kept[(starts[:-1] + starts[1:])[long] // 2] = True
        kept |= wrong
    return Interpolated(rows.steps[kept].tolist(), rows.rates[kept].tolist())
