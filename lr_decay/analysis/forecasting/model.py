"""The fitted law together with its limits: what it can be asked, and how wrong it may be."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lr_decay.analysis.forecasting.fitting import Fit
from lr_decay.analysis.forecasting.law import Scale
from lr_decay.analysis.forecasting.pilots import Pilot
from lr_decay.analysis.forecasting.priors import Priors
from lr_decay.analysis.forecasting.profiles import PEAK_TOLERANCE, Profile

NO_DECAY = (
    "The pilots' rate is constant, or nearly so, and from such runs alone the law cannot know what "
    "a decay gains. Add a pilot that decays: a short cooldown will do."
)

_DEVIATIONS = 1.28  # Four fifths of a normal distribution.
_TELLING_DECAY = 0.8  # A pilot must fall to this share of the peak to show what a decay gains.
_DOUBT_OF_LENGTH = 0.1  # Of the fall in loss that the law expects from outlasting the pilots.
_DOUBT_OF_GAIN = 0.25  # Of the gain that it expects from a change of shape.
_DOUBT_OF_SEED = 0.001  # Of the loss: how far apart two runs end by chance.
_CALIBRATION = 0.7


class Estimate(NamedTuple):
    """A loss, and a range that is meant to hold the outcome at least four times in five."""

    loss: float
    low: float
    high: float


class BackTest(NamedTuple):
    """How well the first half of each pilot foretold the rest, for the pilot it suited least."""

    error: float
    """The loss less its forecast."""
    surprise: float
    """The size of the error, in the standard deviations that this forecast gave itself."""


class Model:
    """Answers questions about profiles. `Forecast` asks them about schedules."""

    def __init__(self, pilots: Sequence[Pilot], priors: Priors) -> None:
        self.pilots, self._priors = pilots, priors
        self.peak = _common_peak(pilots)
        steps = max(pilot.steps[-1] for pilot in pilots)
        loss = np.median([np.median(pilot.losses[-3:]) for pilot in pilots])
        self.fit = Fit(pilots, Scale(self.peak, float(steps), float(loss)), priors)
        self.floor = min(pilot.profile.rate_at(pilot.steps).min() for pilot in pilots)

    @property
    def warmup_steps(self) -> int:
        """The warmup of the longest pilot."""
        return max(self.pilots, key=lambda pilot: pilot.steps[-1]).profile.warmup_steps

    @property
    def knows_decay(self) -> bool:
        return self.floor <= _TELLING_DECAY * self.peak

    @property
    def mean_error(self) -> float:
        """The mean distance of the law from the rows that it was fitted to."""
        return float(np.abs(np.concatenate([*map(self.fit.errors, self.fit.pilots)])).mean())

    @functools.cached_property
    def back_test(self) -> BackTest:
        pilots = self.fit.pilots
        halves = [p.rows(p.steps <= max(p.steps[-1] / 2, p.steps[2])) for p in pilots]
        early = Model(halves, self._priors)
        return max(map(early._test_on, pilots, halves), key=lambda test: test.surprise)

    def _test_on(self, pilot: Pilot, seen: Pilot) -> BackTest:
        """The test on the pilot's last three rows that this model would answer for, if any."""
        fair = (pilot.steps > seen.steps[-1]) & self._knows(pilot.profile.rate_at(pilot.steps))
        end = pilot.rows(np.flatnonzero(fair)[-3:] if fair.sum() >= 3 else np.arange(-3, 0))
        errors = self.fit.errors(end)
        deviations = np.hypot(self.fit.deviations(end.profile, end.steps), end.noise)
        return BackTest(float(errors.mean()), abs(float(np.mean(errors / deviations))))

    def _knows(self, rates: np.ndarray | float) -> np.ndarray:
        """Whether the pilots tell what a fall to each of these rates gains."""
        return self.knows_decay | np.greater_equal(rates, self.floor - PEAK_TOLERANCE * self.peak)

    def describe(self) -> str:
        count = len(self.pilots)
        return (
            f"{count} {'run' if count == 1 else 'runs'} at a peak rate of {self.peak:.4g}, "
            f"fitted with a mean error of {self.mean_error:.4f}"
        )

    def require_length(self, total_steps: int) -> None:
        if total_steps <= self.warmup_steps + 1:
            raise ValueError(
                f"A run of {total_steps:,} steps ends inside the pilots' warmup of "
                f"{self.warmup_steps:,}, where the law does not hold."
            )

    def require_decay(self) -> None:
        if not self.knows_decay:
            raise ValueError(NO_DECAY)

    def require_answerable(self, profile: Profile) -> None:
        """Refuses rates about which the pilots say nothing."""
        still_rising = profile.rates[-1] > profile.rates[:-1].max() and profile.peak < self.peak
        if not (_same_peak(profile.peak, self.peak) or still_rising):
            raise ValueError(
                f"The schedule's peak rate is {profile.peak:.4g}, and the pilots' is "
                f"{self.peak:.4g}. The law compares shapes and lengths at one peak rate, and does "
                "not carry to another."
            )
        if not (still_rising or self._knows(profile.floor)):
            raise ValueError(NO_DECAY)

    def margins(self, profile: Profile, steps: np.ndarray) -> np.ndarray:
        """Half the width of the range at each step."""
        reach = self.fit.scale.steps
        beyond = np.r_[reach, np.maximum(steps, reach)]
        level = Profile(np.array([0, beyond.max()]), np.full(2, self.peak))
        losses = self.fit.losses(level, beyond)
        doubt = _DOUBT_OF_LENGTH * (losses[0] - losses[1:])
        deviations = self._calibration * self.fit.deviations(profile, steps)
        return self._widening * np.hypot(deviations, doubt)

    def final_loss(self, profile: Profile) -> float:
        return float(self.fit.losses(profile, profile.steps[-1:])[0])

    def final(self, profile: Profile) -> Estimate:
        return _around(self.final_loss(profile), self.margins(profile, profile.steps[-1:])[0])

    def gain(self, profile: Profile, baseline: Profile) -> Estimate:
        """How much lower `profile` ends. Doubts that move both ends alike cancel."""
        ours, theirs = (self.fit.spread(p, p.steps[-1:]) for p in (profile, baseline))
        gain = self.final_loss(baseline) - self.final_loss(profile)
        spread = self._calibration * np.linalg.norm(ours - theirs)
        deviation = math.hypot(spread, _DOUBT_OF_GAIN * gain, _DOUBT_OF_SEED * self.fit.scale.loss)
        return _around(gain, self._widening * deviation)

    @property
    def _calibration(self) -> float:
        """The priors that forecast best overstate the spread, for pilots like the public runs."""
        return min(1, _CALIBRATION * self.fit.width)

    @property
    def _widening(self) -> float:
        """The deviations in half a range: more if the back-test was too sure of itself."""
        return _DEVIATIONS * max(1, self.back_test.surprise)


def _around(value: float, margin: float) -> Estimate:
    return Estimate(value, float(value - margin), float(value + margin))


def _same_peak(one: float, other: float) -> bool:
    return abs(one - other) <= PEAK_TOLERANCE * max(one, other)


def _common_peak(pilots: Sequence[Pilot]) -> float:
    by_peak = sorted(pilots, key=lambda pilot: pilot.profile.peak)
    low, high = by_peak[0], by_peak[-1]
    if not _same_peak(low.profile.peak, high.profile.peak):
        raise ValueError(
            f"The pilots must share one peak rate, but {low.name} has {low.profile.peak:.4g} and "
            f"{high.name} has {high.profile.peak:.4g}. The law does not carry from one to another."
        )
    return float(f"{high.profile.peak:.7g}")  # Without the digits that float32 makes up.
