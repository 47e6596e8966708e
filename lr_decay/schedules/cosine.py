"""The cosine family."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from lr_decay.ops import Ops, Value
from lr_decay.schedules import noise, periods
from lr_decay.schedules.arguments import Factor, Length, Positive, Rate
from lr_decay.schedules.base import Phase, Schedule
from lr_decay.schedules.ramps import half_cosine


@dataclass(frozen=True)
class Cosine(Schedule):
    """Half a cosine from `learning_rate` down to `alpha * learning_rate`, which is then held.

    A sound default when you know how long you will train (Loshchilov and Hutter, 2017, arXiv
    1608.03983). For a run with a warmup, `warmup_cosine` is simpler. With q the share of
    `decay_steps` done, the rate is

        learning_rate * ((1 - alpha) * (1 + cos(pi * q)) / 2 + alpha)

    Args:
        learning_rate: The rate at step 0.
        decay_steps: The length of the fall, such as 1000, "90ep" or "100%".
        alpha: The last rate, as a fraction of `learning_rate`.

    >>> round(Cosine(0.1, 1000)(500), 12)
    0.05
    """

    learning_rate: Rate
    decay_steps: Length
    alpha: Factor = 0.0

    def formula(self, step: Value, ops: Ops) -> Value:
        left = ops.maximum(self.decay_steps - step, 0) / self.decay_steps
        return self.learning_rate * ((1 - self.alpha) * half_cosine(left, ops) + self.alpha)

    def _columns(self) -> tuple[str, ...]:
        return ("learning_rate", "decay_steps", "alpha")


@dataclass(frozen=True)
class CosineRestarts(Schedule):
    """`Cosine` over and over, with a jump back up at each restart.

    Pick it when you want a usable model at the end of each period, as for an ensemble of snapshots.
    This is SGDR (Loshchilov and Hutter, 2017, arXiv 1608.03983). Period i lasts `first_decay_steps
    * t_mul ** i` steps, and with f the share of it done, the rate is

        learning_rate * ((1 - alpha) * m_mul ** i * (1 + cos(pi * f)) / 2 + alpha)

    Args:
        learning_rate: The rate at step 0.
        first_decay_steps: The length of the first period.
        t_mul: Each period is this many times as long as the one before. Below 1 the periods run
            out, and the rate then stays on the floor.
        m_mul: Each period starts this many times as high above the floor as the one before.
        alpha: The floor, as a fraction of `learning_rate`.

    >>> CosineRestarts(0.1, 1000, t_mul=1.1, m_mul=0.5)(2100)
    0.025
    """

    learning_rate: Rate
    first_decay_steps: Length
    t_mul: Positive = 2.0
    m_mul: Factor = 1.0
    alpha: Factor = 0.0

    def formula(self, step: Value, ops: Ops) -> Value:
        index, left = periods.locate(step, self.first_decay_steps, self.t_mul, ops)
        height = ops.geometric(half_cosine(left, ops), self.m_mul, index)
        return self.learning_rate * ((1 - self.alpha) * height + self.alpha)

    def span(self) -> float:
        """Four periods."""
        return self.first_decay_steps * (1 + self.t_mul) * (1 + self.t_mul * self.t_mul)

    def phases(self) -> Iterator[Phase]:
        for index, start in enumerate(periods.first_steps(self.first_decay_steps, self.t_mul)):
            yield Phase(start, "restart" if index else "cosine")


@dataclass(frozen=True)
class LinearCosine(Schedule):
    """A falling line times a cosine, which drops sooner than either.

    It was found by a search over schedules, and tolerates a higher first rate than `Cosine` (Bello
    et al., 2017, arXiv 1709.07417). With q the share of `decay_steps` done, the rate is

        learning_rate * ((alpha + 1 - q) * cos(pi * num_periods * q) ** 2 + beta)

    Args:
        learning_rate: The scale of the rate.
        decay_steps: The length of the fall.
        num_periods: How many periods of the cosine fit in `decay_steps`. The default is one fall.
        alpha: Added to the line.
        beta: The floor, as a fraction of `learning_rate`.

    >>> round(LinearCosine(1.0, 100, beta=0.0)(50), 12)
    0.25
    """

    learning_rate: Rate
    decay_steps: Length
    num_periods: Factor = 0.5
    alpha: Factor = 0.0
    beta: Factor = 0.001

    def formula(self, step: Value, ops: Ops) -> Value:
        return _linear_cosine(self, ops.minimum(step, self.decay_steps), self.alpha, ops)


@dataclass(frozen=True)
class NoisyLinearCosine(Schedule):
    """`LinearCosine` with normal noise added to `alpha`, and never below 0.

    Pick it to reproduce Bello et al., 2017 (arXiv 1709.07417) or TensorFlow's function. The noise's
    variance is `initial_variance / (1 + step) ** variance_decay`. The noise depends on `seed` and
    the step alone, so every replica, back end and resumed run sees the same.

    Args:
        learning_rate: The scale of the rate.
        decay_steps: The length of the fall.
        initial_variance: The noise's variance at step 0.
        variance_decay: How fast the variance falls.
        num_periods: How many periods of the cosine fit in `decay_steps`. The default is one fall.
        alpha: Added to the line.
        beta: The floor, as a fraction of `learning_rate`.
        seed: Picks the sequence of noise.

    >>> NoisyLinearCosine(0.1, 1000, seed=7)(10) == NoisyLinearCosine(0.1, 1000, seed=7)(10)
    True
    """

    learning_rate: Rate
    decay_steps: Length
    initial_variance: Factor = 1.0
    variance_decay: Factor = 0.55
    num_periods: Factor = 0.5
    alpha: Factor = 0.0
    beta: Factor = 0.001
    seed: int = 0

    def formula(self, step: Value, ops: Ops) -> Value:
        done = ops.minimum(step, self.decay_steps)
        counter = ops.add_steps(done, 1)
        decay = ops.pow(ops.real(counter), -self.variance_decay)
        jitter = noise.normal(self.seed, counter, self.initial_variance * decay, ops)
        return ops.maximum(_linear_cosine(self, done, self.alpha + jitter, ops), 0.0)


def _linear_cosine(
    schedule: LinearCosine | NoisyLinearCosine, done: Value, lift: Value, ops: Ops
) -> Value:
    left = (schedule.decay_steps - done) / schedule.decay_steps
    # The angle is measured back from the end, so that a tail near 0 keeps its digits.
    angle = left * (math.pi * schedule.num_periods) + math.pi * (0.5 - schedule.num_periods % 1)
    return schedule.learning_rate * ((lift + left) * ops.square(ops.sin(angle)) + schedule.beta)
