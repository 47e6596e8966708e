"""A table of rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lr_decay.ops import Ops, Value
from lr_decay.schedules.arguments import Offset, Rate, check_intervals
from lr_decay.schedules.base import Phase, Schedule


@dataclass(frozen=True)
class PiecewiseConstant(Schedule):
    """A list of rates, and the steps at which one gives way to the next.

    Pick it to drop the rate at milestones. The rate is `values[i]` for the first i with `step <=
    boundaries[i]`, else the last value. So, as in TensorFlow, the old value still holds at a
    boundary, and the step may be negative.

    Args:
        boundaries: The last step of each value, in rising order. They may have units.
        values: The rates, one more than there are boundaries.

    >>> schedule = PiecewiseConstant([100, 200], [1.0, 0.5, 0.1])
    >>> schedule(100), schedule(101)
    (1.0, 0.5)
    """

    boundaries: Sequence[Offset]
    values: Sequence[Rate]

    def _check(self) -> None:
        check_intervals(self.boundaries, "values", self.values)

    def formula(self, step: Value, ops: Ops) -> Value:
        return ops.take(self.values, ops.search(self.boundaries, step, False))

    def _rate(self, step: Value, ops: Ops) -> Value:
        return self.formula(step, ops)

    def span(self) -> float:
        return 1.25 * max((0, *self.boundaries))

    def phases(self) -> Iterator[Phase]:
        for start in sorted({0, *(edge // 1 + 1 for edge in self.boundaries if edge >= 0)}):
            yield Phase(start, "constant")
