"""Schedules that go from one rate to another."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from lr_decay.ops import Ops, Value
from lr_decay.schedules.arguments import Factor, Length, Rate, Steps
from lr_decay.schedules.base import Phase, Schedule

Shape: TypeAlias = Literal["linear", "cosine", "1-sqrt"]
_NUMBERS = (float, int)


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
    if type(start) in _NUMBERS and (start == 0 or (type(end) in _NUMBERS and start < end)):
        low, high, share = start, end, done / steps
    else:
        low, high, share = end, start, (steps - done) / steps
    return low + (high - low) * (share if shape == "linear" else half_cosine(share, ops))


@dataclass(frozen=True)
class Constant(Schedule):
    """The same rate at every step.

    It is the usual trunk for `warmup` and `cooldown`, and a phase in a chain.

    Args:
        learning_rate: The rate.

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
    """A line from `start` to `end`, which is then held.

    It may rise or fall, so it serves for a decay to 0 as well as for momentum or weight decay.

    Args:
        start: The value at step 0.
        end: The value from `steps` on.
        steps: The length of the move, such as 1000, "5ep" or "100%".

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
    """A move from `start` to `end` along a shape of your choice. `end` is then held.

    Pick it over `Cosine` when you know the last rate and not its fraction, or when the value rises.
    With q the share of `steps` done, the rate is `end + (start - end) * w`.

    Args:
        start: The value at step 0.
        end: The value from `steps` on.
        steps: The length of the move, such as 1000, "5ep" or "100%".
        shape: w is 1 - q for "linear", (1 + cos(pi * q)) / 2 for "cosine", and 1 - sqrt(q) for
            "1-sqrt" (Hägele et al., 2024, arXiv 2405.18392).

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
    """A power of the steps that are left, from `learning_rate` down to `end_learning_rate`.

    With a power of 0.9 it is the "poly" schedule of image segmentation. With q the share of
    `decay_steps` done, the rate is

        (learning_rate - end_learning_rate) * (1 - q) ** power + end_learning_rate

    Args:
        learning_rate: The rate at step 0.
        decay_steps: The length of the fall.
        end_learning_rate: The last rate. As in TensorFlow, the default is not 0.
        power: 1 gives a line, and a higher power falls sooner.
        cycle: If true, `decay_steps` grows to its first multiple that is not below the step, so the
            rate jumps back up after each one.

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
