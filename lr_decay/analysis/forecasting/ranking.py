"""Ranks the ways to spend a number of steps, and says what the best one saves."""

import typing
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import optimize

from lr_decay import schedules
from lr_decay.analysis.forecasting import search
from lr_decay.analysis.forecasting.model import Estimate, Model
from lr_decay.analysis.forecasting.profiles import Profile
from lr_decay.config.errors import located
from lr_decay.schedules import Schedule
from lr_decay.schedules.ramps import Shape

SUGGESTION = "suggestion"


class Entry(NamedTuple):
    name: str
    profile: Profile
    final: Estimate


class Ranking:
    """The usual recipes, some candidates and the suggestion, from the lowest final loss up.

    Attributes:
        suggestion: None if the pilots do not show what a decay gains.
        baseline: The entry that changes nothing: the best pilot's shape, or the run as it is.
    """

    def __init__(
        self,
        model: Model,
        total_steps: int,
        candidates: Mapping[str, Schedule],
        under_way: tuple[Schedule, int] | None = None,
    ) -> None:
        model.require_length(total_steps)
        self.model, self.total_steps, self.candidates = model, total_steps, candidates
        self.suggestion: Schedule | None = None
        if under_way:
            model.require_decay()
            running, self._taken = under_way
            self.suggestion = search.best_finish(model, total_steps, running, self._taken)
            self.baseline = self._entry("the run as it is", running)
            usual = _usual_finishes(running, self._taken, total_steps)
        else:
            self._taken, usual = 0, {}
            self.baseline = min(self._pilots_shapes(), key=lambda entry: entry.final.loss)
            if model.knows_decay:
                self.suggestion = search.best_run(model, total_steps)
                usual = _usual_recipes(model.peak, total_steps, model.warmup_steps)
        named = {SUGGESTION: self.suggestion} if self.suggestion else {}
        entries = [self._entry(*item) for item in (named | usual | dict(candidates)).items()]
        self.entries = sorted([*entries, self.baseline], key=lambda entry: entry.final.loss)

    def gain(self, entry: Entry) -> Estimate:
        """How much lower than the baseline an entry ends."""
        return self.model.gain(entry.profile, self.baseline.profile)

    def steps_saved(self, entry: Entry, gain: float) -> float:
        """How much shorter a run of this shape must be to give up `gain` in loss."""
        kept = max(entry.profile.warmup_steps, self._taken)

        def excess(saved: float) -> float:
            shorter = entry.profile.stretched(self.total_steps - 1 - saved, kept)
            return self.model.final_loss(shorter) - entry.final.loss - gain

        most = self.total_steps - 2 - kept
        return most if excess(most) <= 0 else optimize.brentq(excess, 0, most, xtol=0.5)

    def _entry(self, name: str, schedule: Schedule) -> Entry:
        with located(name):
            profile = Profile.of_schedule(schedule, self.total_steps - 1)
            self.model.require_answerable(profile)
        return Entry(name, profile, self.model.final(profile))

    def _pilots_shapes(self) -> Iterator[Entry]:
        for number, pilot in enumerate(self.model.pilots, start=1):
            whose = f"pilot {number}" if len(self.model.pilots) > 1 else "the pilot"
            warmup = min(pilot.profile.warmup_steps, self.model.warmup_steps)
            profile = pilot.profile.stretched(self.total_steps - 1, warmup)
            yield Entry(f"{whose}'s shape", profile, self.model.final(profile))


def _usual_recipes(peak: float, total_steps: int, warmup: int) -> dict[str, Schedule]:
    run = (peak, total_steps, warmup)
    fifth = int(np.clip(total_steps // 5, 1, total_steps - warmup))
    return {
        "cosine to 10%": schedules.warmup_cosine(*run, end=peak / 10),
        "cosine to 0": schedules.warmup_cosine(*run),
        "linear to 0": schedules.warmup_linear(*run),
        "stable, last 20% linear": schedules.warmup_stable_decay(*run, fifth),
        "stable, last 20% 1-sqrt": schedules.warmup_stable_decay(*run, fifth, "1-sqrt"),
        "constant": schedules.Constant(peak).warmup(warmup),
    }


def _usual_finishes(running: Schedule, taken: int, total_steps: int) -> dict[str, Schedule]:
    return {
        f"{shape} to 0 from here": running.cooldown(taken, total_steps - taken, shape)
        for shape in typing.get_args(Shape)
    }
