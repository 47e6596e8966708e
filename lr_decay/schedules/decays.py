"""Schedules that keep falling and never end."""

from dataclasses import dataclass

from lr_decay.ops import Ops, Value
from lr_decay.schedules.arguments import Factor, Length, Rate
from lr_decay.schedules.base import Schedule


@dataclass(frozen=True)
class _Periodic(Schedule):
    """A decay in `p = step / decay_steps`, which `staircase` rounds down."""

    learning_rate: Rate
    decay_steps: Length
    decay_rate: Factor
    staircase: bool = False

    def _periods(self, step: Value, ops: Ops) -> Value:
        return ops.quotient(step, self.decay_steps) if self.staircase else step / self.decay_steps

    def _columns(self) -> tuple[str, ...]:
        return ("learning_rate",) if self.staircase else ("learning_rate", "decay_steps")

    def span(self) -> float:
        """Five periods or more: enough for the rate to fall to a tenth, if it ever does."""
        spans = (5 * self.decay_steps * 2**doublings for doublings in range(30))
        return next((s for s in spans if self(s) <= self(0) / 10), 5 * self.decay_steps)


@dataclass(frozen=True)
class Exponential(_Periodic):
    """Multiplies the rate by `decay_rate` every `decay_steps`, for ever.

    With `staircase` it is the classic step decay, such as a tenth every 30 epochs. The rate is
    `learning_rate * decay_rate ** (step / decay_steps)`.

    Args:
        learning_rate: The rate at step 0.
        decay_steps: The length of one period, such as 1000 or "30ep".
        decay_rate: The factor for each period.
        staircase: If true, `step / decay_steps` is rounded down, so the rate falls in stairs.

    >>> Exponential(0.1, 1000, 0.5, staircase=True)(2999)
    0.025
    """

    def formula(self, step: Value, ops: Ops) -> Value:
        periods = self._periods(step, ops) if self.staircase else step / self.decay_steps
        return ops.geometric(self.learning_rate, self.decay_rate, periods)


@dataclass(frozen=True)
class NaturalExp(_Periodic):
    """An exponential decay, given by its exponent and not by its factor.

    Pick it to match code that writes `learning_rate * exp(-decay_rate * step / decay_steps)`.
    Otherwise `Exponential` is easier to read.

    Args:
        learning_rate: The rate at step 0.
        decay_steps: The length of one period.
        decay_rate: How much the rate's logarithm falls in each period.
        staircase: If true, `step / decay_steps` is rounded down, so the rate falls in stairs.

    >>> round(NaturalExp(1.0, 100, 0.5)(200), 6)
    0.367879
    """

    def formula(self, step: Value, ops: Ops) -> Value:
        return self.learning_rate * ops.exp(-self.decay_rate * self._periods(step, ops))


@dataclass(frozen=True)
class InverseTime(_Periodic):
    """Falls as one over the step: fast at first, then ever more slowly.

    This is the decay of the classic convergence proofs for SGD, and suits convex problems. The rate
    is `learning_rate / (1 + decay_rate * step / decay_steps)`.

    Args:
        learning_rate: The rate at step 0.
        decay_steps: The length of one period.
        decay_rate: How much the divisor grows in each period.
        staircase: If true, `step / decay_steps` is rounded down, so the rate falls in stairs.

    >>> InverseTime(0.1, 100, 0.5)(200)
    0.05
    """

    def formula(self, step: Value, ops: Ops) -> Value:
        return self.learning_rate / (1 + self.decay_rate * self._periods(step, ops))


@dataclass(frozen=True)
class InverseSqrt(Schedule):
    """Falls as one over the square root of the step, whatever the run's length.

    Pick it when you do not know how long you will train. The rate is `learning_rate / sqrt(1 + step
    / timescale)`. After a warmup of `timescale` steps this is the Transformer's schedule (Vaswani
    et al., 2017, arXiv 1706.03762).

    Args:
        learning_rate: The rate at step 0.
        timescale: The rate has halved after three times this length.

    >>> InverseSqrt(0.1, 4000).warmup(4000)(16_000)
    0.05
    """

    learning_rate: Rate
    timescale: Length

    def formula(self, step: Value, ops: Ops) -> Value:
        return self.learning_rate / ops.sqrt(1 + step / self.timescale)

    def _columns(self) -> tuple[str, ...]:
        return ("learning_rate", "timescale")

    def span(self) -> float:
        return 15 * self.timescale


@dataclass(frozen=True)
class Power(Schedule):
    """Holds `learning_rate`, then falls as a power of the step, whatever the run's length.

    Pick it when you do not know how long you will train, and end the run with a `cooldown`. The
    rate is `learning_rate * min(1, (step / hold_steps) ** -exponent)`. This is the power scheduler
    of Shen et al., 2024 (arXiv 2408.13359), whose `min(peak, batch * a * tokens ** -exponent)`
    holds for `(batch * a / peak) ** (1 / exponent)` tokens.

    Args:
        learning_rate: The highest rate.
        hold_steps: How long it is held. Given in tokens, it does not depend on the batch size.
        exponent: How fast the rate then falls. The default is the paper's.

    >>> schedule = Power(0.02, "1B tokens", exponent=0.5).bind(tokens_per_step="1M")
    >>> schedule(1000), schedule(4000)
    (0.02, 0.01)
    """

    learning_rate: Rate
    hold_steps: Length
    exponent: Factor = 0.51

    def formula(self, step: Value, ops: Ops) -> Value:
        return self.learning_rate * ops.pow(ops.maximum(step / self.hold_steps, 1), -self.exponent)

    def span(self) -> float:
        return 16 * self.hold_steps
