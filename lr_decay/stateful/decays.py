"""Paddle's decaying schedulers. Each maps its arguments onto a Schedule."""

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
)
from lr_decay.stateful.scheduler import Scheduler
from lr_decay.stateful.settings import with_settings

Shrinking: TypeAlias = Annotated[float, Number("above 0 and below 1", lambda x: 0 < x < 1)]


@with_settings()
class NoamDecay(Scheduler):
    """The Transformer's schedule: a linear warmup from 0, then an inverse square root.

    It needs no run length, so pick it when you do not know how long you will train. From "Attention
    Is All You Need" (Vaswani et al., 2017, arXiv 1706.03762). At position e:

        learning_rate * d_model**-0.5 * min(e**-0.5, e * warmup_steps**-1.5)

    Args:
        d_model: The model's width. A wider model gets a lower rate.
        warmup_steps: The position of the peak.
        learning_rate: A factor on the whole curve, not the peak itself.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> NoamDecay(d_model=16, warmup_steps=4, last_epoch=15)()
    0.0625
    """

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


@with_settings()
class PiecewiseDecay(Scheduler):
    """Rates that you list, each held until a boundary.

    Pick it to copy a table of rates from a paper. At position e the rate is `values[i]` for the
    first i with `e < boundaries[i]`, or else the last value. So the new rate holds at a boundary,
    where `lr_decay.piecewise_constant` still gives the old one.

    Args:
        boundaries: The positions at which the rate changes, in rising order.
        values: The rates, one more than there are boundaries.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> PiecewiseDecay([3, 6], [0.1, 0.01, 0.001], last_epoch=2)()
    0.01
    """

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
        self.base_lr = values[0]
        # Paddle lets surplus values pass, and ends on the very last.
        stairs = _stairs(boundaries, [*values[: len(boundaries)], values[-1]])
        super().__init__(stairs, last_epoch, verbose)


@with_settings()
class MultiStepDecay(Scheduler):
    """Multiplies the rate by `gamma` at each of the `milestones`.

    This is the classic schedule for image models, such as cuts at epochs 30, 60 and 80. If the cuts
    are evenly spaced, `StepDecay` is shorter to write.

    Args:
        learning_rate: The rate at position 0.
        milestones: The positions of the cuts, strictly rising.
        gamma: The factor of each cut, below 1.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> MultiStepDecay(1.0, [3, 6], gamma=0.5, last_epoch=5)()
    0.25
    """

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


@with_settings()
class StepDecay(Scheduler):
    """Multiplies the rate by `gamma` after every `step_size` steps.

    Pick it for evenly spaced cuts, and `MultiStepDecay` for uneven ones. At position e:

        learning_rate * gamma ** (e // step_size)

    Args:
        learning_rate: The rate at position 0.
        step_size: The steps between two cuts.
        gamma: The factor of each cut, below 1.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> StepDecay(1.0, step_size=10, gamma=0.5, last_epoch=24)()
    0.25
    """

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


@with_settings()
class ExponentialDecay(Scheduler):
    """Multiplies the rate by `gamma` at every step.

    Pick it for a smooth decay with no fixed end. It falls fast: if you step after each batch,
    `gamma` must be very near 1. At position e:

        learning_rate * gamma ** e

    Args:
        learning_rate: The rate at position 0.
        gamma: The factor of each step, between 0 and 1.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> ExponentialDecay(1.0, gamma=0.5, last_epoch=1)()
    0.25
    """

    def __init__(
        self,
        learning_rate: NonNegative,
        gamma: Shrinking,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(schedules.Exponential(learning_rate, 1, gamma), last_epoch, verbose)


@with_settings()
class NaturalExpDecay(Scheduler):
    """`ExponentialDecay`, with the speed given as an exponent and not as a factor.

    Pick it when your source writes the decay with `exp`. At position e:

        learning_rate * exp(-gamma * e)

    Args:
        learning_rate: The rate at position 0.
        gamma: The speed. The rate falls to 37% in `1 / gamma` steps.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> round(NaturalExpDecay(1.0, gamma=0.5, last_epoch=1)(), 6)
    0.367879
    """

    def __init__(
        self,
        learning_rate: NonNegative,
        gamma: AboveZero,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(schedules.NaturalExp(learning_rate, 1, gamma), last_epoch, verbose)


@with_settings()
class InverseTimeDecay(Scheduler):
    """A rate that falls as one over time: quickly at first, then ever more slowly.

    It is the schedule of classic SGD theory, and what the `decay` argument of old Keras optimizers
    did. At position e:

        learning_rate / (1 + gamma * e)

    Args:
        learning_rate: The rate at position 0.
        gamma: The speed. The rate has halved after `1 / gamma` steps.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> InverseTimeDecay(1.0, gamma=0.5, last_epoch=1)()
    0.5
    """

    def __init__(
        self,
        learning_rate: NonNegative,
        gamma: NonNegative,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(schedules.InverseTime(learning_rate, 1, gamma), last_epoch, verbose)


@with_settings()
class PolynomialDecay(Scheduler):
    """Falls to `end_lr` in `decay_steps`, along a line or a power of one, and stays there.

    Pick it when you know the run's length. A power of 1 is usual for fine-tuning, and 0.9 for
    segmentation. At position e:

        (learning_rate - end_lr) * (1 - e / decay_steps) ** power + end_lr

    Args:
        learning_rate: The rate at position 0.
        decay_steps: The length of the fall.
        end_lr: The final rate.
        power: Above 1 the rate falls early, and below 1 late.
        cycle: If true, `decay_steps` grows to its next multiple each time it is passed, so the rate
            jumps up and falls again.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> PolynomialDecay(1.0, decay_steps=10, end_lr=0.0, power=2.0, last_epoch=4)()
    0.25
    """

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


@with_settings()
class LinearLR(Scheduler):
    """A straight line between two shares of `learning_rate`, which then holds the second.

    With its defaults it is a warmup from a third of the rate. With `start_factor=1` and
    `end_factor=0` it is a linear decay.

    Args:
        learning_rate: The rate that both factors multiply.
        total_steps: The length of the line.
        start_factor: The share at position 0, from 0 to 1.
        end_factor: The share from `total_steps` on, from 0 to 1.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> LinearLR(1.0, total_steps=10, start_factor=0.5, last_epoch=4)()
    0.75
    """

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
