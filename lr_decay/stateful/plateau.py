"""The scheduler that follows a metric."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from lr_decay.ops import Value, unconverted
from lr_decay.schedules.arguments import BelowOne, Count, NonNegative, check, checked
from lr_decay.stateful.plateau_rule import PlateauRule, Progress
from lr_decay.stateful.scheduler import Scheduler, as_number, as_position


class ReduceOnPlateau(Scheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs without progress.

    A cut stops at `min_lr`, and is skipped if it would lower the rate by `epsilon` or less.

    >>> scheduler = ReduceOnPlateau(1.0, factor=0.5, patience=1)
    >>> for loss in (0.9, 0.9, 0.9):
    ...     scheduler.step(loss)
    >>> scheduler()
    0.5
    """

    takes_metric = True

    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        mode: str = "min",
        factor: BelowOne = 0.1,
        patience: Count = 10,
        threshold: NonNegative = 1e-4,
        threshold_mode: str = "rel",
        cooldown: Count = 0,
        min_lr: NonNegative = 0,
        epsilon: NonNegative = 1e-8,
        verbose: bool = False,
    ) -> None:
        maximize = check("mode", mode.lower(), Literal["min", "max"]) == "max"
        relative = check("threshold_mode", threshold_mode.lower(), Literal["rel", "abs"]) == "rel"
        self._rule = PlateauRule(maximize, patience, cooldown, threshold, relative)
        self._progress = Progress()
        self._factor, self._min_lr, self._epsilon = factor, min_lr, epsilon
        self.last_epoch, self.last_lr, self.verbose = 0, learning_rate, verbose

    best = property(lambda self: self._progress.best)
    num_bad_epochs = property(lambda self: self._progress.num_bad_epochs)
    cooldown_counter = property(lambda self: self._progress.cooldown_counter)

    def get_lr(self) -> float:
        return self.last_lr

    @unconverted
    def step(self, metrics: Value, epoch: float | None = None) -> None:  # type: ignore[override]
        """Takes the metric of the epoch that has just ended."""
        self._before_step()
        metric = metrics if type(metrics) is float else as_number("metrics", metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else as_position("epoch", epoch)
        self._progress = self._rule.observe(self._progress, metric)
        if self._rule.cut_is_due(self._progress):
            self._progress = self._rule.after_cut(self._progress)
            lowered = max(self.last_lr * self._factor, self._min_lr)
            if self.last_lr - lowered > self._epsilon:
                self.last_lr = lowered
                self._announce()
        if self._followers:
            self._tell_followers()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), **self._progress._asdict()}

    def _restore(self, state: Mapping[str, Any]) -> None:
        best = math.nan if state["best"] is None else as_number("best", state["best"])
        counters = (check(key, state[key], Count) for key in Progress._fields[1:])
        self._progress = Progress(best if math.isfinite(best) else None, *counters)
        self.last_lr = check("last_lr", state["last_lr"], NonNegative)
        super()._restore(state)
