"""Plateau cuts on top of any schedule."""

from typing import Any, Literal

import keras
import numpy as np

from lr_decay.keras import running
from lr_decay.keras.choice import scheduled_in
from lr_decay.keras.monitoring import Decision
from lr_decay.optimizers.internals import backend
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.schedules.arguments import BelowOne, Count, NonNegative, checked
from lr_decay.stateful.plateau_rule import PlateauRule, Progress


class ReduceOnPlateau(Decision):
    """Cuts the rate when a metric stops improving, on top of any schedule.

    It has the arguments and the timing of Keras's `ReduceLROnPlateau`. The cuts, the best value and
    the patience live in the optimizer, so they outlast a `fit` and a restart.

    Args:
        monitor: The metric's name in the logs.
        factor: What each cut multiplies the rate by.
        patience: How many epochs without progress bring a cut.
        verbose: Whether to print each cut.
        mode: Whether the metric should fall ("min") or rise ("max"). "auto" asks Keras.
        min_delta: The least change that counts as progress.
        cooldown: How many epochs after a cut do not count.
        min_lr: No cut takes the rate below this, though the schedule itself may go there.
        optimizer: Which optimizer, for a model such as a GAN that keeps several.

    >>> from lr_decay.optimizers import build_optimizer
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(build_optimizer("sgd", 1.0), "mse")
    >>> x, cut = np.zeros((1, 1)), ReduceOnPlateau("loss", factor=0.5, patience=1)
    >>> _ = model.fit(x, x, epochs=3, verbose=0, callbacks=[cut])
    >>> float(model.optimizer.next_learning_rate())
    0.25
    """

    monitor: str

    @checked
    def __init__(
        self,
        monitor: str = "val_loss",
        factor: BelowOne = 0.1,
        patience: Count = 10,
        verbose: Any = 0,
        mode: Literal["auto", "min", "max"] = "auto",
        min_delta: float = 1e-4,
        cooldown: Count = 0,
        min_lr: NonNegative = 0.0,
        optimizer: Optimizer | None = None,
    ) -> None:
        super().__init__(optimizer)
        self.monitor, self.factor, self.patience, self.verbose = monitor, factor, patience, verbose
        self.mode, self.min_delta, self.cooldown, self.min_lr = mode, min_delta, cooldown, min_lr

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        super().on_train_begin(logs)
        self._scheduled = scheduled_in(self._optimizer, "ReduceOnPlateau")
        others = [other for other in running.listed(ReduceOnPlateau) if other is not self]
        if any(getattr(other, "_scheduled", None) is self._scheduled for other in others):
            raise ValueError(
                "An optimizer keeps the state of one ReduceOnPlateau, and got several."
            )
        self._cut_to: float | None = None
        self._scheduled.state.expect_cuts()

    def _snapshot(self) -> Any:
        return self._scheduled.state.cuts

    def _undo(self, snapshot: Any) -> None:
        self._scheduled.state.set_cuts(*snapshot)
        self._cut_to = None

    def _decide(self, metric: float) -> None:
        state, rule = self._scheduled.state, self._rule()
        cuts, floor, memory = state.cuts
        is_ours = memory.get("monitor") == self.monitor
        progress = rule.observe(Progress(*memory["progress"]) if is_ours else Progress(), metric)
        rate = backend.to_numpy(self._scheduled.next_learning_rate())
        if rule.cut_is_due(progress) and rate > np.array(self.min_lr, rate.dtype):
            progress, cuts, floor = rule.after_cut(progress), cuts * self.factor, self.min_lr
            self._cut_to = max(float(rate) * self.factor, floor)
        state.set_cuts(cuts, floor, {"monitor": self.monitor, "progress": progress})

    def _rule(self) -> PlateauRule:
        # Keras cuts when the patience is reached, not passed, and counts a cooldown's last epoch.
        patience, cooldown = max(self.patience - 1, 0), max(self.cooldown - 1, 0)
        maximize = self._higher_is_better() if self.mode == "auto" else self.mode == "max"
        return PlateauRule(
            maximize, patience, cooldown, abs(self.min_delta), watches_in_cooldown=True
        )

    def _higher_is_better(self) -> bool:
        """Asks Keras, which knows the direction of its metrics."""
        probe = keras.callbacks.EarlyStopping(self.monitor)
        probe.set_model(self.model)
        try:
            probe.on_epoch_end(0, {self.monitor: 0.0})
        except ValueError:
            raise ValueError(
                f"Keras cannot tell if {self.monitor!r} should fall or rise. Give ReduceOnPlateau "
                "mode='min' or mode='max'."
            ) from None
        return bool(probe.monitor_op(1.0, 0.0))

    def _conclude(self, epoch: int, logs: dict[str, Any]) -> None:
        super()._conclude(epoch, logs)
        if self.verbose and self._cut_to is not None:
            print(
                f"Epoch {epoch + 1}: ReduceOnPlateau cut the learning rate to {self._cut_to:.4g}."
            )
        self._cut_to = None
