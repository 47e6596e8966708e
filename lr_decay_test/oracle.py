"""The published formulas in exact and 50-digit arithmetic. Shares no code with the library.

Lengths and `t_mul` are read as the decimals typed; every other number as the float it is.
"""

import math
import sys
from fractions import Fraction

import mpmath
import numpy as np
from mpmath import mpf

mpmath.mp.dps = 50


def _typed(number):
    return Fraction(str(number))


def _real(fraction):
    return mpf(fraction.numerator) / fraction.denominator


def _cosine(share):
    return (1 + mpmath.cospi(share)) / 2


def _periods(step, decay_steps, staircase):
    ratio = max(Fraction(step), 0) / _typed(decay_steps)
    return mpf(math.floor(ratio)) if staircase else _real(ratio)


def _progress(step, decay_steps):
    return min(_periods(step, decay_steps, False), 1)


def exponential_decay(learning_rate, step, decay_steps, decay_rate, staircase=False):
    return learning_rate * mpf(decay_rate) ** _periods(step, decay_steps, staircase)


def natural_exp_decay(learning_rate, step, decay_steps, decay_rate, staircase=False):
    return learning_rate * mpmath.exp(-decay_rate * _periods(step, decay_steps, staircase))


def inverse_time_decay(learning_rate, step, decay_steps, decay_rate, staircase=False):
    return learning_rate / (1 + decay_rate * _periods(step, decay_steps, staircase))


def polynomial_decay(
    learning_rate, step, decay_steps, end_learning_rate=0.0001, power=1.0, cycle=False
):
    length = _typed(decay_steps)
    if cycle:
        length *= max(1, math.ceil(Fraction(step) / length))
    height = mpf(learning_rate) - end_learning_rate
    return height * (1 - _progress(step, length)) ** power + end_learning_rate


def cosine_decay(learning_rate, step, decay_steps, alpha=0.0):
    return learning_rate * ((1 - mpf(alpha)) * _cosine(_progress(step, decay_steps)) + alpha)


def restart(index, first_decay_steps, t_mul):
    """Where period `index` starts, exactly."""
    first, factor = _typed(first_decay_steps), _typed(t_mul)
    return first * index if factor == 1 else first * (factor**index - 1) / (factor - 1)


def cosine_decay_restarts(learning_rate, step, first_decay_steps, t_mul=2.0, m_mul=1.0, alpha=0.0):
    step, first, factor = max(Fraction(step), 0), _typed(first_decay_steps), _typed(t_mul)
    reach = 1 + step * (factor - 1) / first
    if reach <= 0:
        return learning_rate * mpf(alpha)
    if factor == 1:
        index = step // first
    else:
        index = max(int(mpmath.log(_real(reach), _real(factor))) - 1, 0)
        while restart(index + 1, first, factor) <= step:
            index += 1
    done = _real((step - restart(index, first, factor)) / (first * factor**index))
    return learning_rate * ((1 - mpf(alpha)) * mpf(m_mul) ** index * _cosine(done) + alpha)


def linear_cosine_decay(learning_rate, step, decay_steps, num_periods=0.5, alpha=0.0, beta=0.001):
    done = _progress(step, decay_steps)
    return learning_rate * ((alpha + (1 - done)) * _cosine(2 * num_periods * done) + beta)


def noisy_linear_cosine_decay(learning_rate, step, decay_steps, initial_variance, **others):
    """The noise has no oracle but its distribution, so this covers only a variance of 0."""
    assert initial_variance == 0
    return linear_cosine_decay(learning_rate, step, decay_steps, **others)


def piecewise_constant(step, boundaries, values):
    return mpf(values[sum(boundary < step for boundary in boundaries)])


def call(owner, function, step, arguments):
    """`owner.function` at `step`, whether `owner` is this module, ours or TensorFlow's."""
    arguments = dict(arguments)
    rate = [arguments.pop("learning_rate")] if "learning_rate" in arguments else []
    return getattr(owner, function)(*rate, step, **arguments)


def rates(function, steps, arguments):
    this = sys.modules[__name__]
    return np.array([float(call(this, function, step, arguments)) for step in steps])


def two_ulp(expected):
    """In float32. XLA and TensorFlow flush what is below its normal range to 0."""
    ulp = np.spacing(np.abs(expected).astype(np.float32)).astype(np.float64)
    return np.maximum(2 * ulp, np.finfo(np.float32).tiny)


def assert_float32_accurate(actual, expected):
    error = np.abs(np.asarray(actual, np.float64) - expected)
    np.testing.assert_array_less(error, two_ulp(expected))
