"""Replaces a fit's numbers by the roundest ones that fit as well."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lr_decay.analysis.identifying import fitting
from lr_decay.analysis.identifying.families import DEFAULTS, LENGTHS, Family, Values
from lr_decay.analysis.identifying.fitting import SLACK, Fit
from lr_decay.analysis.precision import digits_of, roundings
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Schedule

_LAG_PRICES: dict[float, float] = {0: 0.0, 1: 0.1, -1: 0.6}
_ROUND_DIGITS = 4
_TRIES = 4


class Candidate(NamedTuple):
    price: float
    """How long it is to write down."""
    schedule: Schedule
    values: Values
    is_round: bool = False

    @property
    def lag(self) -> float:
        return self.values["lag"]

    @property
    def has_whole_steps(self) -> bool:
        return all(self.values.get(name, 0) % 1 == 0 for name in (*LENGTHS, "lag"))


@dataclasses.dataclass(frozen=True)
class Rounding:
    """Rounds within the tolerance of `rows`. `planned` is the run's length, if the log tells."""

    family: Family
    rows: Rows
    planned: float | None

    def candidates(self, fit: Fit, lags: Sequence[float | None]) -> list[Candidate]:
        """Ways to write `fit`, shortest first. A lag of None is whatever suits."""
        found: list[Candidate] = []
        starts, seen = list(self._starts(fit, lags)), set()
        for usual in self._usual_values(fit.values):
            for index, (start, pinned) in enumerate(starts):
                if "lag" not in pinned and any(each.is_round for each in found):
                    continue
                start, pinned = self._pin_usual(start, pinned, usual)
                key = index, *sorted((name, start.values[name]) for name in pinned)
                if key not in seen:
                    seen.add(key)
                    found += self._priced(self._round_rest(start, pinned))
                    if not any(each.has_whole_steps for each in found):
                        # A rate that is not short has used up the slack that the lengths needed.
                        found += self._priced(self._round_rest(start, pinned, LENGTHS))
            if any(each.is_round for each in found):
                break
        return sorted(
            found, key=lambda each: (not each.is_round, not each.has_whole_steps, each.price)
        )

    def _starts(self, fit: Fit, lags: Sequence[float | None]) -> Iterator[tuple[Fit, set[str]]]:
        for form in self.family.forms(fit.values):
            for lag in lags:
                given = form | ({} if lag is None else {"lag": lag})
                pinned = given.keys() - {"ratio"}
                start = fitting.refine(self.family, self.rows, fit.values | given, pinned)
                if start.worst <= SLACK:
                    yield start, pinned

    def _usual_values(self, values: Values) -> Iterator[Values]:
        """Where the rows leave a choice, as of the point at which a line ends, what to try."""
        total = {"total": self.planned} if self.planned else {}
        yield {"start": 0, "warmup": 0, "end": 0, **total}
        yield {"start": 0, **total, "end": 0}
        if "end" in values:
            yield {"start": 0, "warmup": 0, "total": self._last_step()}
            for share in (0.1, 0.01):
                yield {"start": 0, "end": float(f"{share * values['peak']:.4g}")}

    def _last_step(self) -> float:
        return float(self.rows.steps[-1] + (self.rows.steps[0] == 0))

    def _pin_usual(self, fit: Fit, pinned: set[str], usual: Values) -> tuple[Fit, set[str]]:
        for name, value in usual.items():
            if name in fit.values and (found := self._first_that_fits(fit, pinned, name, [value])):
                fit, pinned = found, pinned | {name}
        return fit, pinned

    def _round_rest(self, fit: Fit, pinned: set[str], first: Sequence[str] = ()) -> Values:
        """One value after another, each time fitting anew those that are left."""
        order = ["lag", *first, "t_mul", "m_mul", "power", "peak", "start", "end", "total"]
        for name in dict.fromkeys([*order, *fit.values]):
            if name in fit.values and name not in pinned:
                value = fit.values[name]
                tried: list[float] = [DEFAULTS[name]] if name in DEFAULTS else []
                tried += [round(value)] if name == "lag" else []
                tried += [short for short in roundings(value) if short > 0]
                fit = self._first_that_fits(fit, pinned, name, tried) or fit
                pinned = pinned | {name}
        return fit.values

    def _first_that_fits(
        self, fit: Fit, pinned: set[str], name: str, tried: list[float]
    ) -> Fit | None:
        limit, present = max(1.02, min(1.3 * fit.worst, SLACK)), fit.values[name]
        leeway = None
        for count, value in enumerate(tried):
            values = fit.values | {name: value}
            if name == "total" and "decay" in values.keys() - pinned:
                values["decay"] += value - present  # The decay then starts where it did.
            if abs(value - present) > 1e-9 * abs(present) and len(tried) > 1:
                leeway = leeway or self._leeway(fit, pinned, name)
                # Where the rows leave a value open, its later digits are as arbitrary as its first.
                if abs(value - present) > leeway or (count > _TRIES and leeway == math.inf):
                    continue
            trial = fitting.refine(self.family, self.rows, values, pinned | {name}, enough=0.01)
            if trial.worst <= limit:
                return trial
        return None

    def _leeway(self, fit: Fit, pinned: set[str], name: str) -> float:
        """How far a value can move, to first order, if the free ones make up for it."""
        others = [n for n in fit.values if n not in {*pinned, name, *self.family.rates}]
        columns = fitting.slopes(self.family, self.rows, fit, [name, *others], pinned | {name})
        own, rest = columns[:, 0], columns[:, 1:]
        left = own - rest @ fitting.solve(rest, own) if others else own
        # Slopes come from differences, so what is left may be their error alone.
        felt = float(np.linalg.norm(left) - 1e-4 * np.linalg.norm(own))
        return 3 * math.sqrt(len(self.rows)) / felt if felt > 0 else math.inf

    def _priced(self, values: Values) -> Iterator[Candidate]:
        try:
            schedule = self.family(values)
        except ValueError:  # Such as a warmup from below 0.
            return
        is_round = all(
            value % 1 == 0 if name in (*LENGTHS, "lag") else _digits(name, values) <= _ROUND_DIGITS
            for name, value in values.items()
        )
        yield Candidate(
            sum(self._price(name, values) for name in values), schedule, values, is_round
        )

    def _price(self, name: str, values: Values) -> float:
        value = values[name]
        if name == "lag":
            return _LAG_PRICES.get(value, 2.0)
        if value == DEFAULTS.get(name):
            return 0
        if name == "total" and value in (self.planned, self._last_step()):
            return 1 if value == self.planned else min(2.4, 1 + digits_of(value))
        return 1 + _digits(name, values) + (3 if name in LENGTHS and value % 1 else 0)


def _digits(name: str, values: Values) -> int:
    """A floor or a start is as short as its share of the peak, if that is shorter."""
    if name in ("start", "end") and values["peak"]:
        return min(
            digits_of(values[name]), digits_of(float(f"{values[name] / values['peak']:.12g}"))
        )
    return digits_of(values[name])
