"""The scheduler that follows a metric."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from lr_decay.ops import Value, unconverted
from lr_decay.schedules.arguments import BelowOne, Count, NonNegative, check
from lr_decay.stateful.plateau_rule import PlateauRule, Progress, Tracker
from lr_decay.stateful.scheduler import Scheduler, as_number, as_position
from lr_decay.stateful.settings import with_settings
from lr_decay.train.tracing import in_any_trace


@with_settings()
class ReduceOnPlateau(Scheduler):
    """Cuts the rate when a metric has stopped improving.

    Pick it when you cannot say beforehand how long the run should be. Pass the validation metric to
    `step` after each epoch. A metric of NaN never counts as progress.

    Args:
        learning_rate: The rate until the first cut.
        mode: "min" if a lower metric is better, or "max".
        factor: What each cut multiplies the rate by, below 1.
        patience: A cut comes after more than this many epochs in a row without progress.
        threshold: How far a metric must beat the best so far to count as progress.
        threshold_mode: "rel" if `threshold` is a share of the best value, or "abs".
        cooldown: The epochs after a cut in which the metric is ignored.
        min_lr: No cut goes below this rate.
        epsilon: A cut that would lower the rate by this or less is skipped.
        verbose: Whether each cut prints the new rate.

    >>> scheduler = ReduceOnPlateau(1.0, factor=0.5, patience=1)
    >>> for loss in (0.9, 0.9, 0.9):
    ...     scheduler.step(loss)
    >>> scheduler()
    0.5
    """

    takes_metric = True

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
        self.mode = check("mode", mode.lower(), Literal["min", "max"])
        self.threshold_mode = check("threshold_mode", threshold_mode.lower(), Literal["rel", "abs"])
        maximize, relative = self.mode == "max", self.threshold_mode == "rel"
        rule = PlateauRule(maximize, patience, cooldown, threshold, relative)
        self._tracker = Tracker(rule, Progress())
        self._factor, self._min_lr, self._epsilon = factor, min_lr, epsilon
        self._epoch, self._rate, self.verbose = 0, learning_rate, verbose

    best = property(lambda self: self.state_dict()["best"])
    num_bad_epochs = property(lambda self: self.state_dict()["num_bad_epochs"])
    cooldown_counter = property(lambda self: self.state_dict()["cooldown_counter"])

    def get_lr(self) -> float:
        return self._cooldowns.rate(self._cooldowns.first) if self._cooldowns else self._rate

    def _set_rate(self, rate: float) -> None:
        with self._changing("The setter of last_lr"):
            if self._cooldowns:
                super()._set_rate(rate)
            self._rate = check("last_lr", rate, NonNegative)

    @unconverted
    def step(self, metrics: Value, epoch: float | None = None) -> None:  # type: ignore[override]
        """Takes the metric of the epoch that has just ended. After `cool_down` it makes no cuts."""
        # Not `with self._changing`, which alone takes longer than all of torch's step.
        if self._followers or in_any_trace():
            self._before_change("step()")
        metric = metrics if type(metrics) is float else as_number("metrics", metrics)
        self._epoch = self._epoch + 1 if epoch is None else as_position("epoch", epoch)
        if self._cooldowns:
            self._move_to(self._epoch)
        elif self._tracker.observe(metric):
            self._cut()
        if self._followers:
            self._after_change()

    def _cut(self) -> None:
        self._tracker.note_cut()
        lowered = max(self._rate * self._factor, self._min_lr)
        if self._rate - lowered > self._epsilon:
            self._rate = lowered
            if self.verbose:
                self._announce()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), **self._tracker.progress()._asdict()}

    def _restore(self, state: Mapping[str, Any]) -> None:
        best = math.nan if state["best"] is None else as_number("best", state["best"])
        counters = (check(key, state[key], Count) for key in Progress._fields[1:])
        progress = Progress(best if math.isfinite(best) else None, *counters)
        self._tracker = Tracker(self._tracker.rule, progress)
        self._rate = check("last_lr", state["last_lr"], NonNegative)
        super()._restore(state)

    def __getstate__(self) -> dict[str, Any]:
        # As values, so that even a shallow copy goes its own way.
        state = super().__getstate__()
        tracker = state.pop("_tracker")
        return {**state, "_rule": tracker.rule, "_progress": tracker.progress()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._tracker = Tracker(vars(self).pop("_rule"), vars(self).pop("_progress"))
