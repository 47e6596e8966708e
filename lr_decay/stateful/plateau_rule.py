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
        best, bad_epochs, cooldown = progress
        if self._beats(metric, best) and (self.watches_in_cooldown or not cooldown):
            return Progress(metric, 0, max(cooldown - 1, 0))
        return Progress(best, 0, cooldown - 1) if cooldown else Progress(best, bad_epochs + 1, 0)

    def cut_is_due(self, progress: Progress) -> bool:
        return progress.num_bad_epochs > self.patience

    def after_cut(self, progress: Progress) -> Progress:
        return Progress(progress.best, 0, self.cooldown)

    def _beats(self, metric: float, best: float | None) -> bool:
        if best is None or not math.isfinite(metric):
            return math.isfinite(metric)
        margin = self.margin * abs(best) if self.relative else self.margin
        return metric > best + margin if self.maximize else metric < best - margin
