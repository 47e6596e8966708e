"""The sizes of a run, and the one conversion from lengths with units to steps."""

import dataclasses
import math
from fractions import Fraction
from typing import Any

from lr_decay.ops import Value, as_typed, is_number
from lr_decay.schedules.arguments import Length, check, known
from lr_decay.schedules.lengths import SIZE_OF, Measure, is_share

NAMES = tuple(SIZE_OF.values())


@dataclasses.dataclass(frozen=True)
class Sizes:
    """What is known of a run. Steps are always updates.

    >>> Sizes().updated(steps_per_epoch=625, total_steps="90ep").steps(Measure(5, "%"))
    2812
    """

    total_steps: float | Measure | None = None
    steps_per_epoch: float | None = None
    tokens_per_step: float | None = None
    start: tuple[Fraction, float] | None = (Fraction(0), 0)
    """Where in the run lengths are counted from, exactly and as rounded, if that is known."""

    def updated(
        self, total_steps: Any = None, steps_per_epoch: Any = None, tokens_per_step: Any = None
    ) -> "Sizes":
        """These sizes with others, as a user gave them, checked and put in their place."""
        sizes = self
        for name, size in (
            ("steps_per_epoch", steps_per_epoch),
            ("tokens_per_step", tokens_per_step),
            ("total_steps", total_steps),  # Last, since it may be in epochs or tokens.
        ):
            if size is not None:
                sizes = dataclasses.replace(sizes, **{name: sizes._checked(name, size)})
        return sizes

    def _checked(self, name: str, given: Any) -> Any:
        size = known(check(name, given, Length))
        if isinstance(size, Measure):
            if name == "total_steps":
                return self.steps(size)
            if name == SIZE_OF[size.unit] == "tokens_per_step":
                return size.amount
        if not is_number(size):
            raise ValueError(f"{name} must be a plain number, got {given!r}.")
        return size

    def steps(self, length: Value) -> Value:
        """`length` in steps. If a size is missing it keeps a unit; a number stays as it is."""
        if not isinstance(length, Measure):
            return length
        if is_share(length) and isinstance(total := self.total_steps, Measure):
            share = _typed(length.amount) / 100
            length = Measure(float(share * _typed(total.amount)), total.unit)
            return length if is_share(length) else self.steps(length)
        exact = self._exact(length)
        if exact is None:
            return length
        steps: float = _nearest(exact)
        if self.start and (end := self._end()) and _nearest(self.start[0] + exact) == end:
            # The phase that ends the run makes up for the rounding of those before it.
            steps = end - self.start[1]
        return max(steps, 1) if exact > 0 else steps

    def split(self, length: Value) -> tuple[Value, "Sizes"]:
        """For a phase that another follows: its steps, and the sizes that the next one sees."""
        steps, exact = self.steps(length), self._exact(length)
        if self.start is None or exact is None:
            return steps, dataclasses.replace(self, start=None)
        exact_start, start = self.start
        if isinstance(length, Measure) and (end := self._end()) and exact_start + exact < end:
            steps = max(min(steps, end - start - 1), 1)  # Rounding must leave the next one a step.
        return steps, dataclasses.replace(self, start=(exact_start + exact, start + steps))

    def _end(self) -> int | None:
        total: Any = self.total_steps
        return _nearest(_typed(total)) if is_number(total) else None

    def _exact(self, length: Value) -> Fraction | None:
        if not isinstance(length, Measure):
            return _typed(length) if is_number(length) else None
        size = getattr(self, SIZE_OF[length.unit])
        if not is_number(size):
            return None
        if length.unit == "tokens":
            return _typed(length.amount) / _typed(size)
        return _typed(length.amount) * _typed(size) / (100 if is_share(length) else 1)


def _typed(number: float) -> Fraction:
    return Fraction(*as_typed(number))


def _nearest(steps: Fraction) -> int:
    # Halves go down, so that two shares which add up to 100% always fit.
    return math.ceil(steps - Fraction(1, 2))
