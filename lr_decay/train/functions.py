"""The nine functions. Each gives a tensor in a graph, and a callable in eager mode.

The formulas are in the docstrings of the classes in `lr_decay.schedules`. The result has the dtype
of `learning_rate`, or float32 if that is a Python number or an integer.
"""

from collections.abc import Sequence
from typing import TypeAlias

import tensorflow as tf

from lr_decay import schedules
from lr_decay.ops import Value, unconverted
from lr_decay.schedules import Factor, Length, Offset, Positive, Rate
from lr_decay.train import dtypes
from lr_decay.train.decayed_lr import DecayedLR, as_step, decay

Decayed: TypeAlias = tf.Tensor | DecayedLR


@unconverted
def exponential_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    decay_rate: Factor,
    staircase: bool = False,
    name: str | None = None,
) -> Decayed:
    """Multiplies the rate by `decay_rate` every `decay_steps`. See `schedules.Exponential`.

    >>> step = tf.Variable(0, dtype=tf.int64)
    >>> learning_rate = exponential_decay(1.0, step, decay_steps=1000, decay_rate=0.5)
    >>> _ = step.assign(2000)
    >>> float(learning_rate())
    0.25
    """
    step = as_step(global_step, "global_step", "exponential_decay")
    schedule = schedules.Exponential(learning_rate, decay_steps, decay_rate, staircase)
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "ExponentialDecay")


@unconverted
def piecewise_constant(
    x: Value, boundaries: Sequence[Offset], values: Sequence[Rate], name: str | None = None
) -> Decayed:
    """`values[i]` for the first i with `x <= boundaries[i]`, in the dtype of `values`.

    >>> float(piecewise_constant(101, [100, 200], [1.0, 0.5, 0.25])())
    0.5
    """
    x = as_step(x, "x", "piecewise_constant")
    schedule = schedules.PiecewiseConstant(boundaries, values)
    edges = dtypes.boundaries_for(x, boundaries, schedule.boundaries)
    if edges is not schedule.boundaries:
        schedule = schedules.PiecewiseConstant(edges, values)
    return decay(schedule, x, dtypes.values_dtype(values), name or "PiecewiseConstant")


piecewise_constant_decay = piecewise_constant


@unconverted
def polynomial_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    end_learning_rate: Rate = 0.0001,
    power: Factor = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Decayed:
    """Reaches `end_learning_rate` in `decay_steps`. See `schedules.Polynomial`.

    >>> float(polynomial_decay(1.0, 50, 100, end_learning_rate=0.0, power=2.0)())
    0.25
    """
    step = as_step(global_step, "global_step", "polynomial_decay")
    schedule = schedules.Polynomial(learning_rate, decay_steps, end_learning_rate, power, cycle)
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "PolynomialDecay")


@unconverted
def natural_exp_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    decay_rate: Factor,
    staircase: bool = False,
    name: str | None = None,
) -> Decayed:
    """Multiplies the rate by `exp(-decay_rate)` every `decay_steps`. See `schedules.NaturalExp`.

    >>> round(float(natural_exp_decay(1.0, 200, 100, 0.5)()), 6)
    0.367879
    """
    step = as_step(global_step, "global_step", "natural_exp_decay")
    schedule = schedules.NaturalExp(learning_rate, decay_steps, decay_rate, staircase)
    # TensorFlow gives this function the scope of exponential_decay, and graphs depend on names.
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "ExponentialDecay")


@unconverted
def inverse_time_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    decay_rate: Factor,
    staircase: bool = False,
    name: str | None = None,
) -> Decayed:
    """Divides the rate by `1 + decay_rate * step / decay_steps`. See `schedules.InverseTime`.

    >>> float(inverse_time_decay(1.0, 200, 100, 0.5)())
    0.5
    """
    step = as_step(global_step, "global_step", "inverse_time_decay")
    schedule = schedules.InverseTime(learning_rate, decay_steps, decay_rate, staircase)
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "InverseTimeDecay")


@unconverted
def cosine_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    alpha: Factor = 0.0,
    name: str | None = None,
) -> Decayed:
    """Half a cosine down to `alpha * learning_rate`. See `schedules.Cosine`.

    >>> float(cosine_decay(1.0, 50, 100)())
    0.5
    """
    step = as_step(global_step, "global_step", "cosine_decay")
    schedule = schedules.Cosine(learning_rate, decay_steps, alpha)
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "CosineDecay")


@unconverted
def cosine_decay_restarts(
    learning_rate: Rate,
    global_step: Value,
    first_decay_steps: Length,
    t_mul: Positive = 2.0,
    m_mul: Factor = 1.0,
    alpha: Factor = 0.0,
    name: str | None = None,
) -> Decayed:
    """Cosine decay that restarts, each period `t_mul` times longer. See `schedules.CosineRestarts`.

    >>> float(cosine_decay_restarts(1.0, 81_910, 10)())
    1.0
    """
    step = as_step(global_step, "global_step", "cosine_decay_restarts")
    schedule = schedules.CosineRestarts(learning_rate, first_decay_steps, t_mul, m_mul, alpha)
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "SGDRDecay")


@unconverted
def linear_cosine_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    num_periods: Factor = 0.5,
    alpha: Factor = 0.0,
    beta: Factor = 0.001,
    name: str | None = None,
) -> Decayed:
    """A falling line times a cosine. See `schedules.LinearCosine`.

    >>> float(linear_cosine_decay(1.0, 50, 100, beta=0.0)())
    0.25
    """
    step = as_step(global_step, "global_step", "linear_cosine_decay")
    schedule = schedules.LinearCosine(learning_rate, decay_steps, num_periods, alpha, beta)
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "LinearCosineDecay")


@unconverted
def noisy_linear_cosine_decay(
    learning_rate: Rate,
    global_step: Value,
    decay_steps: Length,
    initial_variance: Factor = 1.0,
    variance_decay: Factor = 0.55,
    num_periods: Factor = 0.5,
    alpha: Factor = 0.0,
    beta: Factor = 0.001,
    name: str | None = None,
    *,
    seed: int = 0,
) -> Decayed:
    """`linear_cosine_decay` with noise set by `seed` and the step. See `NoisyLinearCosine`.

    >>> learning_rate = noisy_linear_cosine_decay(0.1, 10, 1000, seed=3)
    >>> float(learning_rate()) == float(learning_rate())
    True
    """
    step = as_step(global_step, "global_step", "noisy_linear_cosine_decay")
    schedule = schedules.NoisyLinearCosine(
        learning_rate, decay_steps, initial_variance, variance_decay, num_periods, alpha, beta, seed
    )
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "NoisyLinearCosineDecay")
