"""Finds the law's likeliest parameters, and how far they could be from those and still fit."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy import linalg, optimize

from lr_decay.analysis.forecasting import law
from lr_decay.analysis.forecasting.law import Parameters, Scale
from lr_decay.analysis.forecasting.pilots import Pilot
from lr_decay.analysis.forecasting.priors import Priors
from lr_decay.analysis.forecasting.profiles import Profile

_SPIKE_DEVIATIONS = 4
_NUDGE = 1e-5  # For finite differences: well above the rounding of the law's integrals.
_LEAST_REAL_NOISE = 2e-5  # As a share of the loss. The smoothest public run has more.
_WIDTHS = np.geomspace(1, 10, 50)


class Fit:
    """The law fitted to some pilots.

    The search runs on scores: each parameter's distance from its prior's mean, in deviations.
    Neighbouring rows share most of their error, so they count as little more than one row. That is
    what leaves the priors a say, and keeps the spread honest however many rows there are.

    Attributes:
        pilots: Without their spikes.
        width: How many times wider than usual the priors had to be for these pilots.
    """

    def __init__(self, pilots: Sequence[Pilot], scale: Scale, priors: Priors) -> None:
        self.pilots, self.scale, self._priors = pilots, scale, priors
        self._means, self._deviations = np.array(priors.means), np.array(priors.deviations)
        self._scores = np.zeros(len(priors.means))
        self.width = 1.0

        # A first fit, which large errors cannot pull far, shows which rows are spikes.
        margins = [np.sqrt(np.diag(self._covariance(pilot))) for pilot in pilots]
        self._solve([np.diag(1 / margin) for margin in margins], loss="soft_l1", ftol=1e-2)
        self.pilots = [*map(self._without_spikes, pilots, margins)]

        weights = [_whitener(self._covariance(pilot)) for pilot in self.pilots]
        solution = self._solve(weights, loss="linear", ftol=1e-4)
        self.width = _likeliest_width(solution)
        if self.width > 1:
            solution = self._solve(weights, loss="linear", ftol=1e-4)
        self._axes = _whitener(solution.jac.T @ solution.jac)

    def losses(self, profile: Profile, steps: np.ndarray) -> np.ndarray:
        """The likeliest loss at each step."""
        return self._losses(self._scores, profile, steps)

    def errors(self, pilot: Pilot) -> np.ndarray:
        """How far each of the pilot's losses lies above the law."""
        return pilot.losses - self.losses(pilot.profile, pilot.steps)

    def spread(self, profile: Profile, steps: np.ndarray) -> np.ndarray:
        """How the losses move with each independent doubt about the parameters, one to a row."""
        nudged = [self._losses(self._scores + _NUDGE * axis, profile, steps) for axis in self._axes]
        return (np.array(nudged) - self.losses(profile, steps)) / _NUDGE

    def deviations(self, profile: Profile, steps: np.ndarray) -> np.ndarray:
        """The standard deviation of a new run's losses, if the law holds."""
        priors = self._priors
        before_the_rows = min(pilot.steps[0] for pilot in self.pilots) / np.maximum(steps, 1)
        usual = np.linalg.norm([priors.scatter, priors.drift, priors.run_offset]) * self.scale.loss
        misfit = usual * np.maximum(before_the_rows, 1) ** priors.early_power
        return np.hypot(np.linalg.norm(self.spread(profile, steps), axis=0), misfit)

    def _losses(self, scores: np.ndarray, profile: Profile, steps: np.ndarray) -> np.ndarray:
        parameters = Parameters(*self._means + self._deviations * scores)
        return law.losses(parameters, self.scale, profile, steps)

    def _covariance(self, pilot: Pilot) -> np.ndarray:
        """How the errors of a pilot's rows go together."""
        priors, steps = self._priors, pilot.steps
        growth = (self.scale.steps / steps) ** priors.early_power
        nearness = np.minimum.outer(steps, steps) / np.maximum.outer(steps, steps)
        shared = priors.drift**2 * np.outer(growth, growth) * nearness + priors.run_offset**2
        usual = (shared + np.diag(priors.scatter * growth) ** 2) * self.scale.loss**2
        # A curve far smoother than any real run's is computed, and can be followed more closely.
        misfit = np.clip(pilot.noise.max() / self.scale.loss / _LEAST_REAL_NOISE, 0.05, 1)
        return misfit**2 * usual + np.diag(pilot.noise**2)

    def _without_spikes(self, pilot: Pilot, margins: np.ndarray) -> Pilot:
        excess = self.errors(pilot) / margins
        usual = max(1, np.median(np.abs(excess)) / 0.6745)
        return pilot.rows(excess < _SPIKE_DEVIATIONS * usual)

    def _solve(
        self, weights: Sequence[np.ndarray], loss: str, ftol: float
    ) -> optimize.OptimizeResult:
        """Moves the scores to the best fit."""

        def residuals(scores: np.ndarray) -> np.ndarray:
            errors = (self._losses(scores, p.profile, p.steps) - p.losses for p in self.pilots)
            return np.concatenate([*map(np.matmul, weights, errors), scores / self.width])

        jacobian = functools.partial(optimize.approx_fprime, f=residuals, epsilon=_NUDGE)
        # A trial step may leave the law's domain. The solver then takes a shorter one.
        with np.errstate(all="ignore"):
            solution = optimize.least_squares(
                residuals, self._scores, jacobian, loss=loss, ftol=ftol, max_nfev=40
            )
        self._scores = solution.x
        return solution


def _likeliest_width(solution: optimize.OptimizeResult) -> float:
    """How much wider the priors should be for these pilots, which may be unlike the public runs.

    It is the width under which the rows are likeliest, with the law taken as linear near the fit.
    """
    count = len(solution.x)
    slopes, errors = solution.jac[:-count], solution.fun[:-count]
    axes, sizes, _ = linalg.svd(slopes, full_matrices=False)
    pulls = axes.T @ (slopes @ solution.x - errors)
    variances = 1 + np.outer(_WIDTHS, sizes) ** 2
    # The two stiffest axes are the level and the slope, about which the priors say nothing.
    costs = (pulls**2 / variances + np.log(variances))[:, 2:].sum(axis=1)
    return float(_WIDTHS[costs.argmin()])


def _whitener(covariance: np.ndarray) -> np.ndarray:
    """The triangular matrix W for which W.T @ W is the inverse of `covariance`."""
    root = linalg.cholesky(covariance, lower=True)
    return linalg.solve_triangular(root, np.eye(len(root)), lower=True)
