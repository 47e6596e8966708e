"""Schedules that go from one rate to another."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from lr_decay.ops import Ops, Value, is_number
from lr_decay.schedules.arguments import Factor, Length, Rate, Steps
from lr_decay.schedules.base import Phase, Schedule

Shape: TypeAlias = Literal["linear", "cosine", "1-sqrt"]


def half_cosine(share: Value, ops: Ops) -> Value:
    """(1 - cos(pi * share)) / 2, in a form that keeps its digits near 0."""
    return ops.square(ops.sin(share * (math.pi / 2)))


def ramp(start: Rate, end: Rate, steps: Steps, shape: Shape, step: Value, ops: Ops) -> Value:
    """The rate `step` steps into a move from `start` to `end`, which is then held."""
    if type(steps) is int and steps == 0:
        return end
    done = ops.minimum(step, steps)
    if shape == "1-sqrt":
        return end + (start - end) * ((steps - done) / steps) / (1 + ops.sqrt(done / steps))
    # Measured from the lower end, so that small rates are not the difference of large ones.
    if is_number(start) and (start == 0 or (is_number(end) and start < end)):
        low, high, share = start, end, done / steps
    else:
        low, high, share = end, start, (steps - done) / steps
    return low + (high - low) * (share if shape == "linear" else half_cosine(share, ops))


@dataclass(frozen=True)
class Constant(Schedule):
    """The same rate at every step.

    >>> Constant(0.1)(500)
    0.1
    """

    learning_rate: Rate

    def formula(self, step: Value, ops: Ops) -> Value:
        return self.learning_rate

    def _columns(self) -> tuple[str, ...]:
        return ("learning_rate",)


@dataclass(frozen=True)
class Linear(Schedule):
    """A line from `start` to `end` over `steps`.

    >>> Linear(1.0, 0.0, 10)(1)
    0.9
    """

    start: Rate
    end: Rate
    steps: Length

    def formula(self, step: Value, ops: Ops) -> Value:
        return ramp(self.start, self.end, self.steps, "linear", step, ops)

    def _columns(self) -> tuple[str, ...]:
        return ("start", "end", "steps")


@dataclass(frozen=True)
class Ramp(Schedule):
    """From `start` to `end` over `steps`, along a line, half a cosine, or 1 - sqrt(progress).

    >>> Ramp(1.0, 0.0, 100, "1-sqrt")(25)
    0.5
    """

    start: Rate
    end: Rate
    steps: Length
    shape: Shape

    def formula(self, step: Value, ops: Ops) -> Value:
        return ramp(self.start, self.end, self.steps, self.shape, step, ops)

    def _columns(self) -> tuple[str, ...]:
        return ("start", "end", "steps")

    def phases(self) -> Iterator[Phase]:
        yield Phase(0, self.shape)


@dataclass(frozen=True)
class Rex(Schedule):
    """The reflected exponential: it stays above a line for most of the run, then falls fast.

    It was made for runs on a small budget (Chen et al., 2022, arXiv 2107.04197). With r the share
    of `decay_steps` still to come, the rate is `learning_rate * r / (1/2 + r/2)`.

    Args:
        learning_rate: The rate at step 0.
        decay_steps: The length of the fall. By default, the whole run.
        alpha: The last rate, as a fraction of `learning_rate`.

    >>> Rex(1.0).bind(total_steps=100)(75)
    0.4
    """

    learning_rate: Rate
    decay_steps: Length = "100%"
    alpha: Factor = 0.0

    def formula(self, step: Value, ops: Ops) -> Value:
        left = ops.maximum(self.decay_steps - step, 0) / self.decay_steps
        return self.learning_rate * ((1 - self.alpha) * 2 * left / (1 + left) + self.alpha)

    def _columns(self) -> tuple[str, ...]:
        return ("learning_rate", "decay_steps", "alpha")


@dataclass(frozen=True)
class Polynomial(Schedule):
    """`(learning_rate - end) * (1 - step / decay_steps) ** power + end`, then `end`.

    With `cycle`, `decay_steps` grows to its first multiple that is not below the step.

    >>> Polynomial(1.0, 100, end_learning_rate=0.0, power=2.0)(50)
    0.25
    """

    learning_rate: Rate
    decay_steps: Length
    end_learning_rate: Rate = 0.0001
    power: Factor = 1.0
    cycle: bool = False

    def formula(self, step: Value, ops: Ops) -> Value:
        steps, end = self.decay_steps, self.end_learning_rate
        if self.cycle:
            left = ops.where(step > 0, ops.remainder(-step, steps), steps)
            share = left / (ops.real(step) + left)
        else:
            share = ops.maximum(steps - step, 0) / steps
        return (self.learning_rate - end) * ops.pow(share, self.power) + end

    def _columns(self) -> tuple[str, ...]:
        return ("learning_rate", "end_learning_rate") + ("decay_steps",) * (not self.cycle)

    def span(self) -> float:
        return self.decay_steps * (4 if self.cycle else 1)
