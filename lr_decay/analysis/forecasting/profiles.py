"""The rates of a run of any length, as a line through a few hundred points."""

import decimal
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lr_decay.schedules import Schedule, sampling

PEAK_TOLERANCE = 0.05
"""How far two peaks may differ and count as one. A sparse log misses the very top."""

_EVEN_POINTS = 300
_EARLY_POINTS = 60
_MAX_POINTS = 20_000
_FALLS_PER_SWING = 24
_MAX_SWINGS = 50


class Falls(NamedTuple):
    """The stretches after the warmup in which the rate moves, as indices of a profile's points."""

    first: np.ndarray
    last: np.ndarray


@dataclass(frozen=True, eq=False)
class Profile:
    """The rate at some steps from step 0 on, with straight lines between them."""

    steps: np.ndarray
    rates: np.ndarray

    @classmethod
    def sample(
        cls, rate_at: Callable[[np.ndarray], np.ndarray], last_step: float, corners: np.ndarray
    ) -> Self:
        """Looks at `corners` and all over the run, then closer wherever the rate moves fast."""
        even = np.linspace(0, last_step, _EVEN_POINTS)
        early = np.geomspace(1, last_step, _EARLY_POINTS)
        steps = np.unique(np.r_[even, early, corners].clip(0, last_step).round())
        while True:
            rates = rate_at(steps)
            if not np.all(np.isfinite(rates) & (rates >= 0)):
                raise ValueError("A forecast needs rates that are finite and not negative.")
            steep = (np.abs(np.diff(rates)) > rates.max() / 64) & (np.diff(steps) > 1)
            if not steep.any() or len(steps) > _MAX_POINTS:
                return cls(steps, rates)
            steps = np.union1d(steps, (steps[:-1] + steps[1:])[steep] // 2)

    @classmethod
    def of_schedule(cls, schedule: Schedule, last_step: float) -> Self:
        """The profile of a bound schedule, from step 0 to `last_step`."""
        phases = sampling.phases_within(schedule, int(last_step) + 1)
        corners = np.array([phase.start for phase in phases])
        return cls.sample(lambda steps: schedule(steps.astype(np.int64)), last_step, corners)

    @classmethod
    def of_rows(cls, steps: np.ndarray, rates: np.ndarray, last_step: float) -> Self:
        """The profile of logged rates. Those before the first row are taken to rise from 0."""
        if steps[0] > 1:
            steps, rates = np.r_[0, steps], np.r_[0, rates]
        steps, rates = _with_top(steps, rates)
        corners = steps if len(steps) < _MAX_POINTS / 10 else steps[[rates.argmax()]]
        return cls.sample(
            lambda at: np.interp(at, steps, rates), max(steps[-1], last_step), corners
        )

    def rate_at(self, steps: np.ndarray | float) -> np.ndarray:
        return np.interp(steps, self.steps, self.rates)

    @property
    def peak(self) -> float:
        return float(self.rates.max())

    @property
    def warmup_steps(self) -> int:
        return int(self.steps[self._top])

    @property
    def floor(self) -> float:
        """The lowest rate after the warmup."""
        return float(self.rates[self._top :].min())

    @functools.cached_property
    def _top(self) -> int:
        """The first point from which the rate stops rising near its peak."""
        stops_rising = np.r_[np.diff(self.rates) <= 0, True]
        return int(np.argmax(stops_rising & (self.rates >= self.peak * (1 - PEAK_TOLERANCE))))

    @functools.cached_property
    def swings(self) -> np.ndarray:
        """How far the rate has moved since the warmup, where peak to 0 is 1.

        It is measured on the square root, as the loss responds most to changes in a small rate.
        """
        moves = np.abs(np.diff(np.sqrt(self.rates[self._top :] / (self.peak or 1))))
        return np.r_[np.zeros(self._top + 1), moves.cumsum()]

    @functools.cached_property
    def falls(self) -> Falls:
        """A few dozen stretches of about equal change, which stand for a change at every step."""
        if self.swings[-1] > _MAX_SWINGS:
            raise ValueError(
                f"The rate swings up and down more than {_MAX_SWINGS} times its height, which is "
                "too much to forecast."
            )
        progress = (self.swings + self.steps / self.steps[-1] / 2)[self._top :]
        levels = np.arange(progress[0], progress[-1], 1 / _FALLS_PER_SWING)[1:]
        # The points on both sides of each level are kept, so that a sudden drop stays sudden.
        above = np.searchsorted(progress, levels)
        edges = self._top + np.unique(np.r_[0, above - 1, above, len(progress) - 1])
        moves = np.diff(self.rates[edges]) != 0
        return Falls(edges[:-1][moves], edges[1:][moves])

    def stretched(self, last_step: float, kept_steps: float) -> "Profile":
        """The same shape in a run of another length. The first `kept_steps` stay as they are."""
        old, new = [0, kept_steps, self.steps[-1]], [0, kept_steps, last_step]
        steps = np.union1d(self.steps, [kept_steps])
        return Profile(np.interp(steps, old, new), self.rate_at(steps))


def _with_top(steps: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows, with one more at the end of the warmup, which a sparse log steps over."""
    slopes, highest = np.diff(rates) / np.diff(steps), int(rates.argmax())

    def rises_straight_to(row: int) -> bool:
        last_two = slopes[max(row - 2, 0) : row]
        return row > 0 and last_two[-1] > 0 and math.isclose(*last_two[[0, -1]], rel_tol=0.02)

    after = highest + (highest > 1 and rises_straight_to(highest))
    if not 0 < after < len(slopes):
        return steps, rates
    before, fall = after - 1, max(-slopes[after], 0)
    # The decay, traced back as an exponential, bounds the peak. People choose round numbers.
    gaps_back = (steps[after] - steps[before]) / (steps[after + 1] - steps[after])
    growth = rates[after] / rates[after + 1] if rates[after + 1] else 1
    ceiling = rates[after] * growth ** min(gaps_back, 10)
    peak = _roundest(rates[highest], min(ceiling, 1.25 * rates[highest]))
    if rises_straight_to(before):
        end = steps[before] + (peak - rates[before]) / slopes[before - 1]
    elif fall:
        end = steps[after] - (peak - rates[after]) / fall
    else:
        return steps, rates
    end = np.clip(np.round(end), steps[before], steps[after])
    earlier, later = steps < end, steps > end
    return np.r_[steps[earlier], end, steps[later]], np.r_[rates[earlier], peak, rates[later]]


def _roundest(low: float, high: float) -> float:
    """The number of one, two or three digits between these, give or take rounding, or `low`."""
    for digits in (1, 2, 3):
        upwards = decimal.Context(digits, decimal.ROUND_UP)
        number = float(upwards.create_decimal(low * (1 - 1e-6)))
        if number <= high * (1 + 1e-4):
            return max(number, low)
    return low
