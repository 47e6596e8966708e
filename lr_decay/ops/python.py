"""The operations on Python numbers, which define what every other back end computes."""

import bisect
import functools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

Value: TypeAlias = Any
"""A Python number, or an array or tensor of any framework."""

RateInPhase: TypeAlias = Callable[[int, Value, "Ops"], Value]
"""Given a phase's index and the steps since it began, returns the rate."""


def is_number(value: Value) -> bool:
    """Whether `value` is known on the host, so that Python may branch on it."""
    return type(value) is float or type(value) is int


def tidy(steps: Value) -> Value:
    """Makes a whole count an int, unless JAX would overflow on it; floats are exact to 2**53."""
    if not is_number(steps):
        return steps
    return int(steps) if abs(steps) < 2**31 and steps % 1 == 0 else float(steps)


@functools.lru_cache(maxsize=1024)
def as_typed(number: float) -> tuple[int, int]:
    """The ratio that was meant by a float: 1.1 is 11/10, and 100 / 7 is 100/7."""
    simple = Fraction(number).limit_denominator(1000)
    if math.isclose(simple, number, rel_tol=4e-16):
        return simple.as_integer_ratio()
    return Fraction(repr(number)).as_integer_ratio()


class Table(tuple[float, ...]):
    """Numbers for `ops.search` and `ops.take`, converted once however often they are used.

    A schedule's field of type `Sequence[Rate]` is stored as one.

    >>> ops, boundaries, rates = Ops(), Table([10, 20]), Table([1.0, 0.5, 0.25])
    >>> ops.take(rates, ops.search(boundaries, 15, inclusive=False))
    0.5
    """

    @functools.cached_property
    def plain(self) -> tuple[float, ...]:
        """`bisect` reads a true tuple several times faster than a subclass."""
        return tuple(self)

    @functools.cached_property
    def array(self) -> np.ndarray:
        return np.array(self)


class Ops:
    """What a formula may call besides arithmetic, comparisons, `&` and `|`.

    You meet it as the `ops` argument of `Schedule.formula`. Write a formula with these, and with no
    `if` on the step, and it runs on Python numbers, NumPy, TensorFlow, JAX and torch alike.

    Every back end takes Python numbers too, and returns one when all its operands are numbers.
    Constants are thereby folded on the host, in float64, and never reach a graph.

    >>> def halving(step, ops):
    ...     return ops.where(step < 30, ops.pow(0.5, ops.quotient(step, 10)), 0.0)
    >>> halving(25, Ops())
    0.25
    """

    exact_up_to: int = 2**53
    """The largest step that this back end tells from its neighbour."""

    sin: Callable[[Value], Value] = math.sin
    cos: Callable[[Value], Value] = math.cos
    exp: Callable[[Value], Value] = math.exp
    expm1: Callable[[Value], Value] = math.expm1
    log: Callable[[Value], Value] = math.log
    log1p: Callable[[Value], Value] = math.log1p
    sqrt: Callable[[Value], Value] = math.sqrt
    floor: Callable[[Value], Value] = math.floor
    round: Callable[[Value], Value] = round
    real: Callable[[Value], Value] = float
    """Converts an index, a word or a step to floating point."""

    def square(self, x: Value) -> Value:
        return x * x

    def minimum(self, a: Value, b: Value) -> Value:
        return b if b < a else a

    def maximum(self, a: Value, b: Value) -> Value:
        return b if b > a else a

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return if_true if condition else if_false

    def pow(self, base: Value, exponent: Value) -> Value:
        try:
            return base**exponent
        except OverflowError:
            return math.inf

    def geometric(self, scale: Value, ratio: Value, count: Value) -> Value:
        """`scale * ratio**count`, where a zero scale wins over a power that overflows."""
        return scale and scale * self.pow(ratio, count)

    def remainder(self, step: Value, length: Value) -> Value:
        """`step` modulo `length`, exactly. A fractional length is read `as_typed`."""
        if type(length) is float and length % 1:
            steps, cycles = as_typed(length)
            if steps * cycles < self.exact_up_to:
                return step % steps * cycles % steps / cycles
        return step % length

    def quotient(self, step: Value, length: Value) -> Value:
        """The number of whole lengths in `step`, which goes up where `remainder` starts again."""
        if type(step) is int and type(length) is int:
            return step // length
        # Flooring step / length is wrong in a graph, where 49 / 49 becomes 49 * (1 / 49) < 1.
        return self.round((step - self.remainder(step, length)) / length)

    def add_steps(self, step: Value, offset: Value) -> Value:
        """`step + offset` for a step of 0 or more, exactly and without wrapping around."""
        return step + offset

    def search(self, boundaries: Any, step: Value, inclusive: bool) -> Value:
        """How many of a sorted `Table` lie below `step`, or also at it if `inclusive`."""
        return (bisect.bisect_right if inclusive else bisect.bisect_left)(boundaries.plain, step)

    take: Callable[[Any, Value], Value] = operator.getitem
    """The item of a `Table` at an index from `search`."""

    def switch(self, step: Value, boundaries: Sequence[Value], phase: RateInPhase) -> Value:
        """The rate of the phase that holds `step`. Phase i + 1 begins at `boundaries[i]`."""
        index = bisect.bisect_right(boundaries, step)
        return phase(index, step - boundaries[index - 1] if index else step, self)

    # Words are unsigned 32-bit integers, for hashing. They take *, ^ and >> with ints below 2**31.

    def word(self, step: Value) -> Value:
        return int(step) & 0xFFFFFFFF

    def wrap(self, product: Value) -> Value:
        return product & 0xFFFFFFFF

    # The way in and out of a back end. `Schedule.__call__` uses these; formulas do not.

    def to_host(self, step: Value) -> float | None:
        """`step` as a Python number, if it is one or reading it costs next to nothing."""
        if not math.isfinite(step):
            raise ValueError(f"step must be finite, got {step!r}.")
        return step if type(step) is int else float(step)

    def from_host(self, rate: float, dtype: Any) -> Value:
        return float(rate) if dtype is None else np.dtype(dtype).type(rate)


PYTHON = Ops()
