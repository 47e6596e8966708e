"""From the rate at every step to a Schedule."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lr_decay.conversion.kinds import derives_from
from lr_decay.schedules import Schedule

MAX_STEPS = 10**7
_SPOT_CHECKS = 24


def steps_to_sample(thing: Any, steps: int | None) -> int:
    name = getattr(thing, "__name__", type(thing).__name__)
    if steps is None:
        raise ValueError(
            f"{name} is code, which has to be sampled to become a Schedule. Say for how many "
            "steps: lr_decay.convert(it, steps=N)."
        )
    if steps > MAX_STEPS:
        raise ValueError(f"{name} can be sampled for {MAX_STEPS:,} steps at most, got {steps:,}.")
    return int(steps)


def from_rates(rates: np.ndarray) -> Schedule:
    from lr_decay.analysis.identifying import reproduce

    # Rounding may take a decay a hair below 0.
    bad = np.flatnonzero(~np.isfinite(rates) | (rates < -1e-6 * np.abs(rates).max()))
    if bad.size:
        raise ValueError(f"The rate at step {bad[0]} is {rates[bad[0]]}, and must be 0 or more.")
    return reproduce(np.maximum(rates, 0))


def from_function(function: Callable[[Any], Any], steps: int | None) -> Schedule:
    count = steps_to_sample(function, steps)
    try:
        float(first := function(0))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{function!r:.80} is not a function from step to rate: {error}") from error
    rates = _all_at_once(function, count, in_jax=derives_from(first, "jax", "jaxlib"))
    if rates is None:
        rates = np.array([float(function(step)) for step in range(count)])
    return from_rates(rates)


def _all_at_once(function: Callable[[Any], Any], count: int, in_jax: bool) -> np.ndarray | None:
    """The rates from one call, if the function takes an array. A call to optax can take 5 ms."""
    try:
        with np.errstate(all="ignore"):
            mapped = sys.modules["jax"].vmap(function) if in_jax else function
            rates = np.asarray(mapped(np.arange(count)), float)
    except Exception:  # Any error that the single steps share comes again from them.
        return None
    spots = np.r_[np.geomspace(1, count, _SPOT_CHECKS), np.linspace(1, count, _SPOT_CHECKS)] - 1
    single = {step: float(function(step)) for step in spots.astype(int).tolist()}
    agrees = rates.shape == (count,) and np.allclose(
        rates[list(single)], list(single.values()), rtol=0, atol=2e-7 * max(single.values())
    )
    return rates if agrees else None
