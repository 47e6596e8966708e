"""Tries each family on the rows, and keeps the shortest schedule that explains them all."""

import dataclasses
import enum
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from lr_decay.analysis import precision, skips
from lr_decay.analysis.identifying import fitting, stairs
from lr_decay.analysis.identifying.families import CONSTANT, LENGTHS, Family, Values, families_for
from lr_decay.analysis.identifying.fitting import SLACK, Fit
from lr_decay.analysis.identifying.rounding import Candidate, Rounding
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Schedule

Found: TypeAlias = tuple[Schedule, float | np.ndarray]
"""A schedule, and how far the rows lag behind it."""

_FLOAT64 = 1e-10
_REFITS = 3
_PATIENCE = 2
"""How many more families get a turn after one has fitted with numbers that are not round."""


class _Rank(enum.IntEnum):
    """How convincing a fit is, from the best down."""

    ROUND = enum.auto()
    WHOLE = enum.auto()
    ROUND_IN_FLOAT32 = enum.auto()
    ROUND_AS_PRINTED = enum.auto()
    FITS = enum.auto()
    NEARLY = enum.auto()


@dataclasses.dataclass
class Search:
    """`lags` are those that the rows may have, where None stands for any."""

    rows: Rows
    lags: tuple[float | None, ...]
    planned: float | None = None
    closest: tuple[Family, Fit] | None = None

    def exact(self) -> Found | None:
        """The shortest schedule of the best rank, if any fits."""
        ranked: list[tuple[_Rank, float, int, Candidate]] = []
        patience = _PATIENCE
        # Under coarse rounding the wrong family fits too, and a later one may fit better.
        is_coarse = self.rows.tolerance.max() > 1e-3 * self.rows.rates.max()
        final = {_Rank.ROUND, _Rank.ROUND_IN_FLOAT32, *[_Rank.ROUND_AS_PRINTED] * (not is_coarse)}
        for found in self._candidates():
            for candidate in found:
                if (rank := self._rank(candidate)) is not None:
                    ranked.append((rank, candidate.price, len(ranked), candidate))
                    if rank in final:
                        break
            patience -= bool(ranked) and not is_coarse
            if ranked and (patience < 0 or min(ranked)[0] in final):
                break
        best = min(ranked)[-1] if ranked else None
        return (best.schedule, best.lag) if best else None

    def _rank(self, candidate: Candidate) -> _Rank | None:
        errors = self.rows.within(1.0).misfit(candidate.schedule, candidate.lag)
        exact, float32, printed = (np.all(errors <= 1.02 * t) for t in self._tolerances())
        if printed and candidate.is_round:
            return (
                _Rank.ROUND
                if exact
                else _Rank.ROUND_IN_FLOAT32
                if float32
                else _Rank.ROUND_AS_PRINTED
            )
        if exact and self._is_whole(candidate):
            return _Rank.WHOLE
        if printed:
            return _Rank.FITS
        return _Rank.NEARLY if np.all(errors <= SLACK * self.rows.tolerance) else None

    def _is_whole(self, candidate: Candidate) -> bool:
        """With every digit in the log, whole steps that fit exactly are no accident."""
        rates = self.rows.spread(20).rates
        doubles = rates[rates.clip(max=1e38).astype(np.float32) != rates]
        return candidate.has_whole_steps and any(precision.digits_of(x) > 12 for x in doubles)

    def _tolerances(self) -> list[np.ndarray | float]:
        """Of float64, of float32, and of the digits that the log was printed with."""
        peak = self.rows.rates.max()
        return [_FLOAT64 * peak, precision.FLOAT32 * peak, self.rows.tolerance]

    def _candidates(self) -> Iterator[list[Candidate]]:
        """Those of each family in turn."""
        # A smooth decay's rates all differ after its peak, but for those on its floor.
        lower = self.rows.rates[self.rows.top[-1] + 1 : self.rows.floor + 2]
        looks_stepped = np.count_nonzero(lower[1:] == lower[:-1]) >= max(len(lower) / 2, 1)
        if looks_stepped:
            yield self._stairs()
        for family in families_for(self.rows):
            yield self._fitted(family)
        if not looks_stepped:
            yield self._stairs()

    def _stairs(self) -> list[Candidate]:
        head = stairs.first_stair(self.rows)
        heads = Search(head, tuple(lag for lag in self.lags if lag is not None))._fitted(CONSTANT)
        found = [each for start in heads[:3] for each in stairs.stairs(self.rows, start)]
        return sorted(found, key=lambda candidate: candidate.price)

    def _fitted(self, family: Family) -> list[Candidate]:
        """Fits a sample of the rows, and again with those added that the result then misses."""
        rows, chosen = self.rows, self.rows.sample()
        for _ in range(_REFITS):
            fit = fitting.best_fit(family, rows, rows[chosen], may_lag=self.lags != (0,))
            if fit and (self.closest is None or fit.cost < 0.5 * self.closest[1].cost):
                self.closest = family, fit
            if fit is None or fit.worst > SLACK:
                break
            found = self._rounded(family, chosen, fit)
            misfits = (rows.misfit(each.schedule, each.lag) for each in found[:3])
            if not found or any(misfit.max() <= SLACK for misfit in misfits):
                return found
            missed = rows.misfit(found[0].schedule, found[0].lag)
            chosen = np.union1d(chosen, np.argsort(missed)[-4:])
        return []

    def _rounded(self, family: Family, chosen: np.ndarray, fit: Fit) -> list[Candidate]:
        """At the tightest tolerance that gives round numbers."""
        found: list[Candidate] = []
        errors, previous = np.abs(fit.residuals) * self.rows.tolerance[chosen], 0.0
        for tolerance in self._tolerances():
            sample = self.rows.within(tolerance)[chosen]
            if np.all(errors <= SLACK * sample.tolerance) and sample.tolerance.max() > 2 * previous:
                found = (
                    Rounding(family, sample, self.planned).candidates(fit, self.lags)[:4] + found
                )
                previous = sample.tolerance.max()
                is_exact = previous <= _FLOAT64 * self.rows.rates.max()
                if found and (found[0].is_round or (is_exact and any(map(self._is_whole, found)))):
                    break
        return found

    def despite_skips(self) -> Found | None:
        """The closest fit, if a lag that grows by a few skipped updates accounts for its error."""
        if self.closest is None:
            return None
        (family, fit), rows = self.closest, self.rows
        most = skips.most_skips(rows.steps[-1])
        sample = rows[rows.sample()]
        slopes = np.abs(np.diff(sample.rates) / np.diff(sample.steps))
        slopes = np.maximum(np.r_[slopes, 0], np.r_[0, slopes])
        for drift in (drift for drift in (1, 3, 10, 30) if drift <= max(most, 1)):
            loose = sample.within(sample.tolerance + drift * slopes)
            near = fitting.refine(family, loose, fit.values, ())
            if near.worst > 1:
                continue
            for option in Rounding(family, loose, self.planned).candidates(near, [None])[:2]:
                schedule = _on_whole_steps(family, option.values, sample, min(most, 30))
                found = skips.match(schedule, rows.within(1.02 * rows.tolerance), most)
                if found.rows == len(rows):
                    return schedule, found.lags
        return None


def _on_whole_steps(family: Family, values: Values, rows: Rows, reach: int) -> Schedule:
    """Moves each length by a few steps, until the rows are rates of whole steps near their own."""
    near = np.maximum(rows.steps[:, None] - np.arange(-1, reach + 2), 0)

    def misses(trial: Values) -> float:
        try:
            errors = np.abs(family(trial)(near) - rows.rates[:, None]).min(axis=1)
        except ValueError:
            return np.inf
        return int(np.count_nonzero(errors > rows.tolerance))

    moves = sorted(range(-2 * reach, 2 * reach + 1), key=abs)
    for name in [name for name in LENGTHS if name in values] * 2:
        values = min((values | {name: round(values[name]) + by} for by in moves), key=misses)
    return family(values)
