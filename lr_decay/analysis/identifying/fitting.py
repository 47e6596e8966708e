"""Least squares for one family, by Gauss-Newton. Importing SciPy takes longer than a fit."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from lr_decay.analysis.identifying.families import Family, Values
from lr_decay.analysis.rows import Rows
from lr_decay.analysis.skips import most_skips

SLACK = 1.6
"""Least squares leaves some rows further off than the true schedule would."""

_ITERATIONS = 30
_NUDGE = 1e-7
_EXACT = 1e-12


class Fit(NamedTuple):
    values: Values
    residuals: np.ndarray
    """In units of each row's tolerance."""

    @property
    def cost(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def worst(self) -> float:
        return float(np.abs(self.residuals).max())


def best_fit(family: Family, rows: Rows, sample: Rows, may_lag: bool) -> Fit | None:
    """The closest fit to `sample`, from the best of the guesses that `rows` suggest."""
    unknown = {"lag": 0.0} | dict.fromkeys(family.rates, 0.0)
    starts = [project(family, sample, unknown | guess, ()) for guess in family.guesses(rows)]
    steepest = np.abs(np.diff(sample.rates) / np.diff(sample.steps)).max(initial=0)
    # A fit that oversteps a bend loses sight of the row beside it, so those rows come in late.
    bends = rows.steps[[rows.floor, min(rows.top[-1] + 1, len(rows) - 1)]]
    apart = np.abs(sample.steps[:, None] - bends).min(axis=1) > 0.005 * np.ptp(rows.steps)
    apart[sample.steps <= rows.steps[rows.top[0]]] = True
    most = sample[apart] if np.count_nonzero(apart) > 6 else sample
    best = None
    starts = _varied(starts)
    # Where a phase has few rows, it cannot spare those two.
    for start, first_rows in [*zip(starts[:3], [most] * 3), *zip(starts[:2], [sample] * 2)]:
        if math.isfinite(start.cost):
            # So does the lag, which would stand in for the lengths.
            fit = refine(family, first_rows, start.values, ["lag"])
            if np.median(np.abs(fit.residuals) * first_rows.tolerance) <= 3 * steepest:
                fit = refine(family, sample, fit.values, () if may_lag else ["lag"])
            else:
                fit = project(family, sample, fit.values, ())
            best = fit if best is None or fit.cost < best.cost else best
            if best.worst <= 1 and sample.tolerance.max() < 1e-3 * sample.rates.max():
                break
    return best


def _varied(starts: list[Fit]) -> list[Fit]:
    """The best of each warmup that was guessed, and then the others."""
    starts = sorted(starts, key=lambda fit: fit.cost)
    warmups = [fit.values.get("warmup") for fit in starts]
    order = sorted(range(len(starts)), key=lambda n: warmups[n] in warmups[:n])
    return [starts[n] for n in order]


def refine(
    family: Family, rows: Rows, values: Values, pinned: Collection[str], enough: float = 0.0
) -> Fit:
    """The nearest fit to `values` in which those that are `pinned` stay."""
    fit = project(family, rows, values, pinned)
    free = [name for name in values if name not in pinned and name not in family.rates]
    exact = max(_EXACT * rows.rates.max() / rows.tolerance.max(), enough)
    stalls = 0
    for _ in range(_ITERATIONS if free and math.isfinite(fit.cost) else 0):
        if fit.worst <= exact:
            break
        move = solve(slopes(family, rows, fit, free, pinned), -fit.residuals)
        for share in (1, 0.6, 0.2, 0.03):
            moved = {name: fit.values[name] + share * by for name, by in zip(free, move.tolist())}
            trial = project(family, rows, fit.values | moved, pinned)
            if trial.cost < fit.cost:
                break
        else:
            break
        # The right family's error falls by orders of magnitude, and a wrong one's levels off.
        stalls = stalls + 1 if trial.cost > 0.8 * fit.cost else 0
        fit, settled = trial, trial.cost > 0.995 * fit.cost
        if stalls == 3 or (settled and share == 1):
            break
    return fit


def slopes(
    family: Family, rows: Rows, fit: Fit, names: list[str], pinned: Collection[str]
) -> np.ndarray:
    """How the residuals change with each of `names`, while the rates that are free follow."""
    columns = np.zeros((len(rows), len(names)))
    for index, name in enumerate(names):
        size = rows.rates.max() if name in family.rates else max(abs(fit.values[name]), 1e-2)
        if name == "lag":
            size = max(1.0, rows.steps[-1] / 100)
        for nudge in (size * _NUDGE, -size * _NUDGE):  # One side may be out of bounds.
            nudged = fit.values | {name: fit.values[name] + nudge}
            change = project(family, rows, nudged, [*pinned, name]).residuals - fit.residuals
            if np.isfinite(change).all():
                # A change as small as rounding errors means that this value has no effect.
                if np.abs(change * rows.tolerance).max() > 1e-14 * rows.rates.max():
                    columns[:, index] = change / nudge
                break
    return columns


def project(family: Family, rows: Rows, values: Values, pinned: Collection[str]) -> Fit:
    """`values` with the best rates for their lengths, which is a linear problem."""
    steps = np.maximum(rows.steps - values["lag"], 0)
    unit = values | dict.fromkeys(family.rates, 0.0) | {"peak": 1.0}
    used = [name for name in family.rates if name == "peak" or name not in pinned or values[name]]
    try:
        if not -1.5 <= values["lag"] <= 1.5 + most_skips(rows.steps[-1]):
            raise ValueError
        with np.errstate(all="ignore"):
            shape = family(unit)(steps)
            parts = [shape, *(family(unit | {name: 1.0})(steps) - shape for name in used[1:])]
            basis = np.array(parts).T / rows.tolerance[:, None]
        if not np.isfinite(basis).all():
            raise OverflowError
    except (ValueError, ArithmeticError):
        return Fit(values, np.full(len(rows), math.inf))
    free = np.array([name not in pinned for name in used])
    rates = np.where(free, 0.0, [values[name] for name in used])
    target = rows.rates / rows.tolerance
    if free.any():
        rates[free] = solve(basis[:, free], target - basis @ rates)
    return Fit(values | dict(zip(used, rates.tolist())), basis @ rates - target)


def solve(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The smallest best solution, so that what the rows leave open stays where it is."""
    norms = np.sqrt((columns * columns).sum(axis=0))
    norms[norms <= 1e-13 * norms.max()] = math.inf
    return np.linalg.lstsq(columns / norms, target, rcond=1e-6)[0] / norms
