"""Logged rates with their tolerance, and the landmarks of their curve."""

import dataclasses
import functools

import numpy as np

from lr_decay.schedules import Schedule

_SAMPLE = 40


@dataclasses.dataclass(frozen=True)
class Rows:
    steps: np.ndarray
    rates: np.ndarray
    tolerance: np.ndarray

    def __getitem__(self, index: np.ndarray | slice) -> "Rows":
        return Rows(self.steps[index], self.rates[index], self.tolerance[index])

    def __len__(self) -> int:
        return len(self.steps)

    def within(self, tolerance: np.ndarray | float) -> "Rows":
        return Rows(self.steps, self.rates, np.broadcast_to(tolerance, self.steps.shape))

    def at(self, steps: np.ndarray) -> "Rows":
        return Rows(steps, self.rates, self.tolerance)

    def spread(self, count: int) -> "Rows":
        """About `count` of the rows, with more of the early ones, where a warmup is."""
        rows = np.r_[np.linspace(1, len(self), count), np.geomspace(1, len(self), count // 4)]
        return self[np.unique(rows.round().astype(int) - 1)]

    def misfit(self, schedule: Schedule, lag: float | np.ndarray) -> np.ndarray:
        """Each row's error, where 1 is its tolerance."""
        return np.abs(schedule(np.maximum(self.steps - lag, 0)) - self.rates) / self.tolerance

    def after(self, row: int) -> float:
        """A step between this row and the next."""
        following = self.steps[row + 1] if row + 1 < len(self) else self.steps[row] + 1
        return float(self.steps[row] + following) / 2

    @functools.cached_property
    def _moves(self) -> np.ndarray:
        """For each row but the last, whether the rate then rises (1), stays (0) or falls (-1)."""
        change = np.diff(self.rates)
        return np.sign(change) * (np.abs(change) > 1e-12 * self.rates.max())

    @functools.cached_property
    def top(self) -> range:
        """The rows at the first peak."""
        falls = np.flatnonzero(self.rates < np.maximum.accumulate(self.rates) * (1 - 1e-6))
        head = self.rates[: falls[0] if falls.size else len(self)]
        highest = np.flatnonzero(head >= head.max() * (1 - 1e-12))
        return range(highest[0], highest[-1] + 1)

    @functools.cached_property
    def floor(self) -> int:
        """The first row of those at the end that have one rate."""
        return int(np.flatnonzero(self._moves).max(initial=-1)) + 1

    @functools.cached_property
    def troughs(self) -> np.ndarray:
        """The rows after which a falling rate rises again."""
        moving = np.flatnonzero(self._moves)
        turns = moving[1:][np.diff(self._moves[moving]) > 0]
        # float32 makes a flat stretch wobble.
        later = self.rates[np.minimum(turns + 1 + len(self) // 500, len(self) - 1)]
        return turns[later - self.rates[turns] > 1e-6 * self.rates.max()]

    def sample(self) -> np.ndarray:
        """A few rows that pin a fit down: spread ones, early ones, and those around each bend."""
        count, troughs = len(self), self.troughs[:8]
        marks = np.array([0, self.top[0], self.top[-1], self.floor, *troughs, count - 1])
        rows = np.r_[
            np.linspace(0, count - 1, _SAMPLE),
            np.linspace(0, self.top[0], 6),
            np.linspace(self.top[-1], self.floor, 10),
            (marks[:, None] + np.arange(-2, 3)).ravel(),
        ]
        rows = np.unique(np.clip(rows, 0, count - 1).astype(int))
        # A row that may sit exactly on a jump or on a root's foot has no slope to follow.
        edges = [*(self.troughs + 1), *([self.top[-1]] if len(self.top) > 2 else [])]
        return np.setdiff1d(rows, edges) if count > 2 * len(edges) + 8 else rows
