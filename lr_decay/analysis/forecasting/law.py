"""The law that turns a run's rates into its losses.

It is the multi-power law of Luo et al. (2025, arXiv 2503.12811). With x the rate as a share of the
peak, and S(t) the sum of x^nu up to step t:

    L(t) = L0 + A (S(t) + S0)^-alpha - B (S(t) + S0)^-delta * sum over k <= t of G(k, t)
    G(k, t) = (x[k-1]^rho - x[k]^rho) * (1 - (1 + C x[k]^-gamma (S(t) - S(k-1)))^-beta)

The first part is progress, and the second is noise that settles after each fall of the rate. The
warmup's rise is left out of the sum. The paper has nu = rho = 1 and delta = S0 = 0.
"""

from typing import NamedTuple

import numpy as np

from lr_decay.analysis.forecasting.profiles import Profile

_SMALLEST_SHARE = 1e-3  # Keeps x^-gamma finite at rate 0.
_STEPS_AT_ONCE = 2048


class Scale(NamedTuple):
    """The pilots' peak rate, length and loss, in whose units the parameters are alike for all."""

    peak: float
    steps: float
    loss: float


class Parameters(NamedTuple):
    """The law's parameters, in a form in which each shows in one feature of a curve."""

    level: float
    """The loss after `Scale.steps` at the peak rate. It stands for L0."""
    log_slope: float
    """How fast the loss falls there, against the logarithm of the step. It stands for A."""
    log_gain: float
    """What a drop to 0 gains there, given a tenth of that progress to settle. It stands for B."""
    head_start: float
    """S0, as a share of `Scale.steps`."""
    log_c: float
    log_alpha: float
    log_beta: float
    gamma: float
    delta: float
    nu: float
    rho: float


def losses(law: Parameters, scale: Scale, profile: Profile, steps: np.ndarray) -> np.ndarray:
    """The loss at each of `steps`, which must lie inside the profile."""
    shares = profile.rates / scale.peak
    speeds = ((shares[:-1] + shares[1:]) / 2) ** law.nu
    sums = np.concatenate([[0], np.cumsum(speeds * np.diff(profile.steps))])
    now = np.interp(steps, profile.steps, sums)
    # A sum is half a step ahead of this integral. A negative S0 must not reach back past step 0.
    progress = np.maximum(now + 0.5 + law.head_start * scale.steps, now / 2 + 1) / scale.steps

    alpha, beta, c = np.exp([law.log_alpha, law.log_beta, law.log_c])
    remaining = np.exp(law.log_slope) * (progress**-alpha - 1) / alpha
    gain = np.exp(law.log_gain) / (1 - (1 + c * scale.steps / 10) ** -beta) * progress**-law.delta
    parts = np.split(now, range(_STEPS_AT_ONCE, len(now), _STEPS_AT_ONCE))
    settled = np.concatenate([_settled(law, profile, shares, sums, part) for part in parts])
    return scale.loss * (law.level + remaining - gain * settled)


def _settled(
    law: Parameters, profile: Profile, shares: np.ndarray, sums: np.ndarray, now: np.ndarray
) -> np.ndarray:
    """The sum of G, as an integral over each stretch in which the rate falls."""
    first, last = profile.falls
    before, after = shares[first], shares[last]
    lengths = np.maximum(profile.steps[last] - profile.steps[first], 1)
    typical = (before + after) / 2 + (after - before) / (2 * lengths)
    c = np.exp(law.log_c) * np.maximum(typical, _SMALLEST_SHARE) ** -law.gamma
    power = 1 - np.exp(law.log_beta) or 1e-9

    def integral(since: np.ndarray) -> np.ndarray:
        elapsed = c * np.maximum(now[:, None] - since, 0)
        return elapsed - np.expm1(power * np.log1p(elapsed)) / power

    # A stretch at rates so small that S stands still would otherwise be 0 / 0.
    widths = np.maximum(sums[last] - sums[first], 1e-3)
    weights = (before**law.rho - after**law.rho) / (c * widths)
    return (integral(sums[first]) - integral(sums[first] + widths)) @ weights
