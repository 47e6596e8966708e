"""Paddle's decaying schedulers. Each maps its arguments onto a Schedule. e is `last_epoch`."""

import itertools
from collections.abc import Sequence
from typing import Annotated, TypeAlias

from lr_decay import schedules
from lr_decay.schedules.arguments import (
    AboveZero,
    BelowOne,
    NonNegative,
    Number,
    PositiveCount,
    Share,
    checked,
)
from lr_decay.stateful.scheduler import Scheduler

Shrinking: TypeAlias = Annotated[float, Number("above 0 and below 1", lambda x: 0 < x < 1)]


class NoamDecay(Scheduler):
    """`learning_rate * d_model**-0.5 * min(e**-0.5, e * warmup_steps**-1.5)`, so 0 at e = 0.

    >>> NoamDecay(d_model=16, warmup_steps=4, last_epoch=15)()
    0.0625
    """

    @checked
    def __init__(
        self,
        d_model: AboveZero,
        warmup_steps: AboveZero,
        learning_rate: NonNegative = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        peak = learning_rate * (d_model * warmup_steps) ** -0.5
        schedule = schedules.InverseSqrt(peak, warmup_steps).warmup(warmup_steps)
        super().__init__(schedule, last_epoch, verbose)


class PiecewiseDecay(Scheduler):
    """`values[i]` for the first i with `e < boundaries[i]`, else the last value.

    >>> PiecewiseDecay([3, 6], [0.1, 0.01, 0.001], last_epoch=2)()
    0.01
    """

    @checked
    def __init__(
        self,
        boundaries: Sequence[NonNegative],
        values: Sequence[NonNegative],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not 0 < len(boundaries) < len(values):
            raise ValueError(
                "boundaries must not be empty and values must be one longer, got "
                f"{len(boundaries)} boundaries and {len(values)} values."
            )
        # Paddle lets surplus values pass, and ends on the very last.
        stairs = _stairs(boundaries, [*values[: len(boundaries)], values[-1]])
        super().__init__(stairs, last_epoch, verbose)


class MultiStepDecay(Scheduler):
    """Multiplies the rate by `gamma` at each of the `milestones`.

    >>> MultiStepDecay(1.0, [3, 6], gamma=0.5, last_epoch=5)()
    0.25
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        milestones: Sequence[NonNegative],
        gamma: BelowOne = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if any(later <= earlier for earlier, later in itertools.pairwise(milestones)):
            raise ValueError(f"milestones must rise strictly, got {list(milestones)}.")
        rates = map(schedules.Exponential(learning_rate, 1, gamma), range(len(milestones) + 1))
        super().__init__(_stairs(milestones, list(rates)), last_epoch, verbose)


def _stairs(boundaries: Sequence[float], rates: Sequence[float]) -> schedules.Schedule:
    """A Chain, since it takes the new rate at a boundary where PiecewiseConstant keeps the old."""
    return schedules.Chain([schedules.Constant(rate) for rate in rates], boundaries)


class StepDecay(Scheduler):
    """`learning_rate * gamma ** (e // step_size)`.

    >>> StepDecay(1.0, step_size=10, gamma=0.5, last_epoch=24)()
    0.25
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        step_size: PositiveCount,
        gamma: BelowOne = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        schedule = schedules.Exponential(learning_rate, step_size, gamma, staircase=True)
        super().__init__(schedule, last_epoch, verbose)


class ExponentialDecay(Scheduler):
    """`learning_rate * gamma ** e`.

    >>> ExponentialDecay(1.0, gamma=0.5, last_epoch=1)()
    0.25
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        gamma: Shrinking,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(schedules.Exponential(learning_rate, 1, gamma), last_epoch, verbose)


class NaturalExpDecay(Scheduler):
    """`learning_rate * exp(-gamma * e)`.

    >>> round(NaturalExpDecay(1.0, gamma=0.5, last_epoch=1)(), 6)
    0.367879
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        gamma: AboveZero,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(schedules.NaturalExp(learning_rate, 1, gamma), last_epoch, verbose)


class InverseTimeDecay(Scheduler):
    """`learning_rate / (1 + gamma * e)`.

    >>> InverseTimeDecay(1.0, gamma=0.5, last_epoch=1)()
    0.5
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        gamma: NonNegative,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(schedules.InverseTime(learning_rate, 1, gamma), last_epoch, verbose)


class PolynomialDecay(Scheduler):
    """`(learning_rate - end_lr) * (1 - e / decay_steps) ** power + end_lr`, as in TensorFlow.

    >>> PolynomialDecay(1.0, decay_steps=10, end_lr=0.0, power=2.0, last_epoch=4)()
    0.25
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        decay_steps: PositiveCount,
        end_lr: NonNegative = 0.0001,
        power: AboveZero = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        schedule = schedules.Polynomial(learning_rate, decay_steps, end_lr, power, cycle)
        super().__init__(schedule, last_epoch, verbose)


class LinearLR(Scheduler):
    """A line from `start_factor` to `end_factor` times `learning_rate`, over `total_steps`.

    >>> LinearLR(1.0, total_steps=10, start_factor=0.5, last_epoch=4)()
    0.75
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        total_steps: AboveZero,
        start_factor: Share = 1.0 / 3,
        end_factor: Share = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        start, end = learning_rate * start_factor, learning_rate * end_factor
        super().__init__(schedules.Linear(start, end, total_steps), last_epoch, verbose)
