"""The usual ways in which a run leaves its plan. Each is tested on the rows, and worded."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from lr_decay.analysis import precision, skips
from lr_decay.analysis.checking.placing import Placed, end_of
from lr_decay.analysis.identifying import identify
from lr_decay.analysis.logs import Log
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Interpolated, Schedule

_ROWS_TRIED = 200
_MAX_POSITIONS = 2**20
_MAX_LISTED = 4
_MAX_CUTS = 50


def diagnose(placed: Placed, match: skips.Match) -> str:
    """The first explanation that accounts for the rows from the first one that differs."""
    tests = (_never_moved, _scaled, _other_speed, _moved_elsewhere, _stood_still, _cut)
    found = (test(placed, match) for test in tests)
    return next(filter(None, found), None) or _other_schedule(placed)


def mimics_skips(placed: Placed, match: skips.Match) -> bool:
    """In a short run, or on a plateau, a gross fault may differ from the plan by few steps."""
    rows = placed.rows.spread(_ROWS_TRIED)
    at_half_speed = any(
        np.all(rows.at((rows.steps - n) // 2).misfit(placed.plan, 0) <= 1) for n in (0, 1)
    )
    # On an exponential, a steady lag is a factor.
    factors = (_factor(rows, placed.plan(np.maximum(rows.steps - n, 0))) or 1 for n in (0, 1))
    is_scaled = any(abs(factor - 1) > 0.015 for factor in factors)
    return match.skipped > 2 and (_is_flat(rows) or at_half_speed or is_scaled)


def _lags(match: skips.Match) -> list[int]:
    """The lag so far, and the usual ones, since rows on a plateau do not show it."""
    return list(dict.fromkeys([*match.lags[-1:].tolist(), *skips.LAGS]))


def _is_flat(rows: Rows) -> bool:
    return bool(np.ptp(rows.rates) <= 1e-6 * rows.rates.max())


def _never_moved(placed: Placed, match: skips.Match) -> str | None:
    rows = placed.rows
    if len(rows) < 2 or not _is_flat(rows) or not np.ptp(placed.plan(rows.steps)):
        return None
    return (
        f"the rate never moved from {rows.rates[0]:.4g}.\n"
        "The schedule was not stepped, or is not connected to this optimizer."
    )


def _stood_still(placed: Placed, match: skips.Match) -> str | None:
    rest = placed.rows[max(match.rows - 1, 0) :]
    if not (len(rest) > 2 and _is_flat(rest[1:]) and rest.rates[-1]):
        return None
    # It stopped at a rate that the plan had between the last sound row and the next.
    low, high = np.sort(placed.plan(np.maximum(rest.steps[:2] - [1, 0], 0)))
    if not low - rest.tolerance[-1] <= rest.rates[-1] <= high + rest.tolerance[-1]:
        return None
    return (
        f"the schedule stopped at about step {rest.steps[0]:,}, and stayed at {rest.rates[-1]:.4g}."
    )


def _factor(rows: Rows, planned: np.ndarray) -> float | None:
    """The roundest number that turns `planned` into the rows' rates, if one does."""
    if not planned.any():
        return None
    best = float(planned @ rows.rates / (planned @ planned))
    fits = (
        factor
        for factor in precision.roundings(best)
        if np.all(np.abs(factor * planned - rows.rates) <= 1.2 * rows.tolerance)
    )
    return next(fits, None)


def _scaled(placed: Placed, match: skips.Match) -> str | None:
    rows = placed.rows.spread(_ROWS_TRIED)
    for lag in skips.LAGS:
        if factor := _factor(rows, placed.plan(np.maximum(rows.steps - lag, 0))):
            return _scaled_by(factor)
    # With skipped updates, the factor is the one that the peak shows.
    planned = placed.plan(rows.steps).max()
    for factor in list(precision.roundings(rows.rates.max() / planned))[:4] if planned else ():
        scaled = placed.plan * abs(factor)
        if skips.match(scaled, rows, skips.most_skips(rows.steps[-1])).rows == len(rows):
            return _scaled_by(factor)
    return None


def scaled_within_rounding(rows: Rows, planned: np.ndarray) -> str | None:
    """Short rates such as 0.001 and 0.0009 look rounded, but may be exactly another peak's."""
    sample = slice(None, None, len(rows) // _ROWS_TRIED + 1)
    factor = _factor(rows[sample].within(1e-6 * rows.rates.max()), planned[sample])
    return _scaled_by(factor) if factor and abs(factor - 1) > 0.006 else None


def _scaled_by(factor: float) -> str:
    return (
        f"every rate is scaled by {factor:.4g}.\n"
        "The run had another peak, or this column belongs to another parameter group."
    )


def _other_speed(placed: Placed, match: skips.Match) -> str | None:
    plan, rows = placed.plan, placed.rows.spread(_ROWS_TRIED)
    end, total, parts = end_of(plan), placed.total_steps, [rows]
    # Past its end, the cosine of torch and transformers rises again where ours stays down.
    if end and rows.troughs.size and rows.troughs[0] > 2 * match.rows:
        parts.append(rows[: rows.troughs[0]])
    speeds = (s for part in parts for s in _speeds(plan, part) if _runs_at(s, plan, part))
    speed = next(speeds, None) if len(rows) > 1 else None
    if speed is None:
        return None
    if end and total and abs(total * speed / end - 1) < 0.02:
        return _other_length(total, end)
    if speed > 1:
        return (
            f"the schedule was stepped {speed:.4g} times too fast.\nThat happens when it is "
            "stepped for each micro-batch or process, and not for each update."
        )
    return (
        f"the schedule was stepped {1 / speed:.4g} times too slowly.\nThat happens when it is "
        "stepped once an epoch, or its lengths count micro-batches."
    )


def _speeds(plan: Schedule, rows: Rows) -> Iterator[float]:
    """Whole multiples and fractions that come closest, then the closest speed of any kind."""
    few = rows.spread(32)
    for lag in (1, 0):
        speed = _minimum(functools.partial(_errors_at, plan, few, lag), 1e-6, 1e3)
        if speed < 1:
            yield from _epoch_speeds(plan, rows, 1 / speed)
            yield 1 / max(round(1 / speed), 2)
        yield from (x for x in list(precision.roundings(speed))[:4] if abs(x - 1) > 0.02)
        # So fast a run may have few rows before the end, which leaves no slope to zoom in on.
        whole = np.arange(2.0, 1025)
        yield float(whole[_errors_at(plan, few, lag, whole).argmin()])


def _errors_at(plan: Schedule, rows: Rows, lag: int, speeds: np.ndarray) -> np.ndarray:
    positions = speeds[:, None] * np.maximum(rows.steps - lag, 0)
    return np.abs(plan(positions) - rows.rates).sum(axis=1)


def _epoch_speeds(plan: Schedule, rows: Rows, about: float) -> Iterator[float]:
    """One step of the plan for every k of the run, for a whole k somewhat below `about`."""
    ks = np.unique(np.geomspace(about / 4, about * 1.2, 4000).round()).clip(2).astype(int)
    found: list[int] = []
    for lag in (1, 0):
        fitting = ks
        for row in range(len(rows) - 1, -1, -3):
            planned = plan(np.maximum(rows.steps[row] - lag, 0) // fitting)
            fitting = fitting[np.abs(planned - rows.rates[row]) <= rows.tolerance[row]]
            if not fitting.size:
                break
        found += fitting.tolist()
    if found:  # Few rows leave a choice, and a run usually ends with an epoch.
        yield 1 / min(found, key=lambda k: min(rows.steps[-1] % k, -rows.steps[-1] % k))


def _minimum(errors: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> float:
    """Zooms in on the best point of a grid."""
    for points in (1500, 60, 60, 60):
        grid = np.geomspace(low, high, points)
        best = int(errors(grid).argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, points - 1)]
    return float(grid[best])


def _runs_at(speed: float, plan: Schedule, rows: Rows) -> bool:
    """Whether each rate is one that the plan has within a step or two of `speed * step`."""
    for lag in skips.LAGS:
        near = speed * (rows.steps[:, None] - lag) + np.linspace(-1.5, 1, 11)
        planned = plan(np.maximum(np.hstack([near, np.round(near)]), 0))
        low, high = planned.min(axis=1) - rows.tolerance, planned.max(axis=1) + rows.tolerance
        if np.all((low <= rows.rates) & (rows.rates <= high)):
            return True
    return False


def _moved_elsewhere(placed: Placed, match: skips.Match) -> str | None:
    """From the first row that differs, the log follows another stretch of the plan."""
    plan, rest = placed.plan, placed.rows[match.rows :]
    step = int(rest.steps[0])
    before = int(placed.rows.steps[match.rows - 1]) if match.rows else 0
    # The plan's step at the first row, smallest first, narrowed down by each row that follows.
    reach = min(max(plan.span(), step) + 2, _MAX_POSITIONS)
    positions, agreed = np.arange(reach, dtype=np.int64), 0
    for row in range(min(len(rest), _ROWS_TRIED)):
        planned = plan(positions + (rest.steps[row] - step))
        agrees = np.abs(planned - rest.rates[row]) <= rest.tolerance[row]
        if not agrees.any():
            break
        positions, agreed = positions[agrees][:2000], agreed + 1
    rises = match.rows and rest.rates[0] != placed.rows.rates[match.rows - 1]
    if agreed < min(len(rest), 3) or not (rises or match.rows == 0 or agreed > 1):
        return None
    lag = int(match.lags[-1]) if match.rows else 1
    # A log that lags shows a step from before the start as step 0.
    early = positions[positions <= step - before + 1]
    if early.size and step > skips.most_skips(step) + 2:
        earliest, latest = step - lag - int(early[-1]), step - lag - int(early[0])
        if match.rows and not match.lags.any() and (latest - 1) % 5 == 0:
            earliest -= 1
        return (
            f"the schedule restarted at step {precision.roundest(max(earliest, 0), latest):,}.\n"
            "That happens when a resumed run does not restore the scheduler or the step."
        )
    if agreed < 3 or _is_flat(rest[:agreed]):
        return None
    offset = int(positions[0]) - (step - lag)
    if offset > 0 and _cut(placed, match):  # On an exponential, a cut looks like a leap ahead.
        return None
    if abs(offset) <= skips.most_skips(step) and agreed < min(len(rest), _ROWS_TRIED):
        return None
    return (
        f"from step {step:,} the schedule is {abs(offset):,} steps "
        f"{'ahead of' if offset > 0 else 'behind'} the run.\n"
        "That happens when a run is resumed from the wrong step, or many updates are skipped."
    )


def _cut(placed: Placed, match: skips.Match) -> str | None:
    """From the first row that differs, the log is the plan times a factor that seldom changes."""
    rest = placed.rows[match.rows :]
    for lag in _lags(match) if match.rows else ():
        planned = placed.plan(np.maximum(rest.steps - lag, 0))
        cuts = list(_stretches(rest, planned))
        if cuts and cuts[-1][1] == len(rest) and len(cuts) <= max(len(rest) / 2, 1):
            steps = [f"{rest.steps[start]:,}" for start, _, _ in cuts]
            factor = cuts[0][2]
            verb = "cut" if factor < 1 else "raised"
            more = " and more" * (len(steps) > _MAX_LISTED)
            again = f", and again at {', '.join(steps[1:_MAX_LISTED])}{more}" * (len(steps) > 1)
            return (
                f"the rate was {verb} at step {steps[0]}, to {factor:.3g} times the plan{again}.\n"
                "A plateau callback or a second scheduler may be changing it."
            )
    return None


def _stretches(rows: Rows, planned: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """The first row, the row after the last, and the factor of each stretch that has one."""
    start, previous, usable = 0, 1.0, np.maximum(planned, 1e-300)
    with np.errstate(over="ignore"):
        low, high = ((rows.rates + side * rows.tolerance) / usable for side in (-1, 1))
    for _ in range(_MAX_CUTS):
        floor, ceiling = np.maximum.accumulate(low[start:]), np.minimum.accumulate(high[start:])
        count = int(np.count_nonzero(floor <= ceiling))
        if count < min(2, len(rows) - start - 1) or not count or ceiling[count - 1] > 1e6:
            return
        middle, half = (ceiling[count - 1] + np.array([1, -1]) * floor[count - 1]) / 2
        if abs(middle - previous) < 0.01 * previous:  # A drift, and no cut.
            return
        yield start, start + count, precision.rounded(middle, half) if middle > half else 0.0
        start, previous = start + count, middle


def _other_length(total: float, end: float) -> str:
    return (
        f"the run was planned {'longer' if total > end else 'shorter'} than the schedule: "
        f"its decay ends at step {total:,.0f}, not {end:,.0f}."
    )


def _other_schedule(placed: Placed) -> str:
    rows = placed.rows
    log = Log(rows.steps, np.abs(rows.rates), total_steps=placed.total_steps)
    found = identify(log)
    if isinstance(found, Interpolated):
        return "none of the usual ones. The log follows no schedule that has a formula."
    planned, taken = end_of(placed.plan), end_of(found)
    if planned and taken and planned != taken:
        return f"{_other_length(taken, planned)}\nIt follows {found!r}."
    return f"the run had another schedule.\nIt follows {found!r}."
