"""The nine functions. Each gives a tensor in a graph, and a callable in eager mode.

Every number among their arguments may also be a tensor or a Variable. The result has the dtype of
`learning_rate`, or float32 if that is a Python number or an integer.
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
    """Multiplies the rate by `decay_rate` every `decay_steps` steps.

    Pick it for a steady decay when the run has no fixed end. As a Schedule it is
    `schedules.Exponential`.

        learning_rate * decay_rate ** (global_step / decay_steps)

    Args:
        learning_rate: The rate at step 0.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The steps in which the rate is multiplied once.
        decay_rate: The factor, usually below 1.
        staircase: If true, the division is rounded down, so that the rate falls in stairs.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """Rates that you list, each held up to and including a boundary.

    Pick it to copy a table of rates from a paper. The rate is `values[i]` for the first i with `x
    <= boundaries[i]`, or else the last value. As a Schedule it is `schedules.PiecewiseConstant`.

    Args:
        x: The step, usually a `tf.Variable` that you advance.
        boundaries: The last step of each rate but the final one, in rising order. They must be
            integers if `x` is.
        values: The rates, one more than there are boundaries. The result has their one dtype.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """Falls to `end_learning_rate` in `decay_steps`, along a line or a power of one.

    Pick it when you know the run's length. The default, a line, is usual for fine-tuning. As a
    Schedule it is `schedules.Polynomial`.

        done = min(global_step / decay_steps, 1)
        (learning_rate - end_learning_rate) * (1 - done) ** power + end_learning_rate

    Args:
        learning_rate: The rate at step 0.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The length of the fall.
        end_learning_rate: The final rate, which is then held.
        power: Above 1 the rate falls early, and below 1 late.
        cycle: If true, `decay_steps` grows to its next multiple each time it is passed, so the rate
            jumps up and falls again.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """`exponential_decay`, with the speed given as an exponent and not as a factor.

    Pick it when your source writes the decay with `exp`. As a Schedule it is
    `schedules.NaturalExp`.

        learning_rate * exp(-decay_rate * global_step / decay_steps)

    Args:
        learning_rate: The rate at step 0.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The steps in which the exponent falls by `decay_rate`.
        decay_rate: The speed.
        staircase: If true, the division is rounded down, so that the rate falls in stairs.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """A rate that falls as one over time: quickly at first, then ever more slowly.

    It is the schedule of classic SGD theory, and what the `decay` argument of old Keras optimizers
    did. As a Schedule it is `schedules.InverseTime`.

        learning_rate / (1 + decay_rate * global_step / decay_steps)

    Args:
        learning_rate: The rate at step 0.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The steps in which the divisor grows by `decay_rate`.
        decay_rate: The speed.
        staircase: If true, the division is rounded down, so that the rate falls in stairs.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """Half a cosine from `learning_rate` down to `alpha * learning_rate`.

    It is a good default when you know the run's length (Loshchilov and Hutter, 2017, arXiv
    1608.03983). As a Schedule it is `schedules.Cosine`; `schedules.warmup_cosine` adds a warmup.

        done = min(global_step / decay_steps, 1)
        learning_rate * ((1 - alpha) * (1 + cos(pi * done)) / 2 + alpha)

    Args:
        learning_rate: The rate at step 0.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The length of the fall, usually that of the run.
        alpha: The final rate, as a share of `learning_rate`.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """`cosine_decay` over and over, each period `t_mul` times as long as the last.

    Pick it when you want a usable model at the end of every period. It is SGDR (Loshchilov and
    Hutter, 2017, arXiv 1608.03983). As a Schedule it is `schedules.CosineRestarts`. In period i, of
    which the share `done` has passed:

        learning_rate * ((1 - alpha) * m_mul**i * (1 + cos(pi * done)) / 2 + alpha)

    Args:
        learning_rate: The rate at step 0.
        global_step: The step, usually a `tf.Variable` that you advance.
        first_decay_steps: The length of the first period.
        t_mul: The factor on the length at each restart.
        m_mul: The factor on the height at each restart.
        alpha: The rate that each period falls towards, as a share of `learning_rate`.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """A falling line times a cosine, which falls sooner than `cosine_decay`.

    A search over update rules found it, and its authors report that it allows a higher first rate
    (Bello et al., 2017, arXiv 1709.07417). As a Schedule it is `schedules.LinearCosine`.

        done = min(global_step / decay_steps, 1)
        wave = (1 + cos(2 * pi * num_periods * done)) / 2
        learning_rate * ((alpha + 1 - done) * wave + beta)

    Args:
        learning_rate: The factor on the whole curve.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The length of the fall.
        num_periods: How many periods of the cosine fit in `decay_steps`.
        alpha: What is added to the line.
        beta: What is added to the product, so that the rate does not reach 0.
        name: The name scope in a graph.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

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
    """`linear_cosine_decay` with fading noise added to its line, and never below 0.

    Pick it to reproduce Bello et al. (2017, arXiv 1709.07417). The noise depends on `seed` and the
    step alone, so every replica and every resumed run gets the same. As a Schedule it is
    `schedules.NoisyLinearCosine`. The noise is normal, with this variance:

        initial_variance / (1 + min(global_step, decay_steps)) ** variance_decay

    Args:
        learning_rate: The factor on the whole curve.
        global_step: The step, usually a `tf.Variable` that you advance.
        decay_steps: The length of the fall.
        initial_variance: The variance at step 0.
        variance_decay: How fast the variance fades.
        num_periods: How many periods of the cosine fit in `decay_steps`.
        alpha: What is added to the line.
        beta: What is added to the product, so that the rate does not reach 0.
        name: The name scope in a graph.
        seed: Picks the noise. TensorFlow's function has no such argument.

    Returns:
        A tensor in a graph. In eager mode, a callable that gives the current rate.

    >>> learning_rate = noisy_linear_cosine_decay(0.1, 10, 1000, seed=3)
    >>> float(learning_rate()) == float(learning_rate())
    True
    """
    step = as_step(global_step, "global_step", "noisy_linear_cosine_decay")
    schedule = schedules.NoisyLinearCosine(
        learning_rate, decay_steps, initial_variance, variance_decay, num_periods, alpha, beta, seed
    )
    return decay(schedule, step, dtypes.rate_dtype(learning_rate), name or "NoisyLinearCosineDecay")
