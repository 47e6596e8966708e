"""When a metric has stopped improving. The scheduler and the Keras callback share this rule."""

import math
from typing import NamedTuple


class Progress(NamedTuple):
    """All that the rule remembers, under Paddle's names."""

    best: float | None = None
    num_bad_epochs: int = 0
    cooldown_counter: int = 0


class PlateauRule(NamedTuple):
    """A cut is due after more than `patience` epochs in a row that do not beat the best."""

    maximize: bool
    patience: int
    cooldown: int
    """The epochs after a cut that cannot count as bad."""
    margin: float
    relative: bool = False
    """Whether `margin` is a share of the best value's size."""
    watches_in_cooldown: bool = False
    """Whether an epoch in cooldown can set a new best."""

    def observe(self, progress: Progress, metric: float) -> Progress:
        tracker = Tracker(self, progress)
        tracker.observe(metric)
        return tracker.progress()

    def cut_is_due(self, progress: Progress) -> bool:
        return progress.num_bad_epochs > self.patience

    def after_cut(self, progress: Progress) -> Progress:
        return Progress(progress.best, 0, self.cooldown)


class Tracker:
    """Applies a rule in place, which a scheduler may do after each batch."""

    def __init__(self, rule: PlateauRule, progress: Progress) -> None:
        self.rule, self._patience, self._sign = rule, rule.patience, -1.0 if rule.maximize else 1.0
        best, self._bad_epochs, self._cooldown = progress
        self._set_best(best)

    def _set_best(self, best: float | None) -> None:
        self._best, self._to_beat = best, math.inf
        if best is not None:
            margin = self.rule.margin * abs(best) if self.rule.relative else self.rule.margin
            self._to_beat = self._sign * best - margin

    def observe(self, metric: float) -> bool:
        """Takes an epoch's metric, and returns whether a cut is due."""
        beats = self._sign * metric < self._to_beat and math.isfinite(metric)
        if self._cooldown:
            self._cooldown, self._bad_epochs = self._cooldown - 1, 0
            beats = beats and self.rule.watches_in_cooldown
        else:
            self._bad_epochs = 0 if beats else self._bad_epochs + 1
        if beats:
            self._set_best(metric)
        return self._bad_epochs > self._patience

    def note_cut(self) -> None:
        self._bad_epochs, self._cooldown = 0, self.rule.cooldown

    def progress(self) -> Progress:
        return Progress(self._best, self._bad_epochs, self._cooldown)
