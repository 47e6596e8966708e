"""A curve given by points."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from lr_decay.ops import Ops, Table, Value
from lr_decay.schedules.arguments import Rate, Steps
from lr_decay.schedules.base import Schedule

_POINTS_IN_REPR = 8


@dataclass(frozen=True)
class Interpolated(Schedule):
    """Straight lines from point to point. The first and the last rate are held.

    Pick it for a curve that no formula describes. `convert` and `analysis.identify` fall back on
    it. Its graph has one size, however many points there are.

    Args:
        steps: The step of each point, in rising order.
        rates: The rate at each of `steps`.

    >>> schedule = Interpolated([0, 100, 300], [0.0, 1.0, 0.5])
    >>> schedule(50), schedule(200), schedule(1000)
    (0.5, 0.75, 0.5)
    """

    steps: Sequence[Steps]
    rates: Sequence[Rate]

    def _check(self) -> None:
        if self._live:
            raise TypeError("steps and rates must be plain numbers, not tensors.")
        if not 0 < len(self.steps) == len(self.rates):
            raise ValueError(
                f"Give one rate for each step, and at least one. Got {len(self.steps)} steps and "
                f"{len(self.rates)} rates."
            )
        for earlier, later in itertools.pairwise(() if self.missing_sizes else self.steps):
            if later <= earlier:
                raise ValueError(f"steps must be in rising order, got {earlier} before {later}.")

    @functools.cached_property
    def _lines(self) -> tuple[Table, Table, Table]:
        """The first step, first rate and slope of each line, with a flat one at either end."""
        pairs = itertools.pairwise(zip(self.steps, self.rates))
        slopes = [(to_rate - rate) / (to_step - step) for (step, rate), (to_step, to_rate) in pairs]
        return (
            Table([0, *self.steps]),
            Table([self.rates[0], *self.rates]),
            Table([0.0, *slopes, 0.0]),
        )

    def formula(self, step: Value, ops: Ops) -> Value:
        index = ops.search(self.steps, step, True)
        start, rate, slope = (ops.take(table, index) for table in self._lines)
        return ops.maximum(rate + slope * ops.real(step - start), 0.0)

    def span(self) -> float:
        return self.steps[-1]

    def __repr__(self) -> str:
        if len(self.steps) <= _POINTS_IN_REPR:
            return super().__repr__()
        return f"Interpolated(<{len(self.steps):,} points up to step {self.steps[-1]}>)"
