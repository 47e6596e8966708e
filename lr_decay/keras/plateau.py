"""Plateau cuts on top of any schedule."""

from typing import Any, Literal

import keras
import numpy as np

from lr_decay.keras import ordering
from lr_decay.keras.monitoring import Decision
from lr_decay.optimizers import ScheduledOptimizer, backend, find
from lr_decay.schedules.arguments import BelowOne, Count, NonNegative, checked
from lr_decay.stateful.plateau_rule import PlateauRule, Progress


class ReduceOnPlateau(Decision):
    """Keras's `ReduceLROnPlateau` for a `ScheduledOptimizer`: a cut multiplies the schedule.

    No cut takes the rate below `min_lr`, though the schedule itself may go there. The cuts, the
    best value and the patience live in the optimizer, so they outlast a `fit` and a restart.

    >>> from lr_decay.schedules import Constant
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(ScheduledOptimizer(keras.optimizers.SGD(), Constant(1.0)), "mse")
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
    ) -> None:
        super().__init__()
        self.monitor, self.factor, self.patience, self.verbose = monitor, factor, patience, verbose
        self.mode, self.min_delta, self.cooldown, self.min_lr = mode, min_delta, cooldown, min_lr

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        if len(ordering.listed(ReduceOnPlateau)) > 1:
            raise ValueError(
                "An optimizer keeps the state of one ReduceOnPlateau, and got several."
            )
        self._scheduled()
        self._cut_to: float | None = None
        super().on_train_begin(logs)

    def _scheduled(self) -> ScheduledOptimizer:
        scheduled = find(self.model.optimizer, ScheduledOptimizer)
        if scheduled is None or scheduled.schedule is None:
            raise TypeError(
                "ReduceOnPlateau needs an optimizer that takes cuts and keeps them in checkpoints. "
                "Compile with lr_decay.optimizers.ScheduledOptimizer(optimizer, schedule), where "
                "schedule is a Schedule such as Constant(0.1)."
            )
        return scheduled

    def _snapshot(self) -> dict[str, Any]:
        return self._scheduled().steering()

    def _undo(self, snapshot: dict[str, Any]) -> None:
        self._scheduled().steer(**snapshot)
        self._cut_to = None

    def _decide(self, metric: float) -> None:
        optimizer, rule = self._scheduled(), self._rule()
        scale, floor, note = optimizer.steering().values()
        progress = (
            Progress(*note["progress"]) if note.get("monitor") == self.monitor else Progress()
        )
        progress = rule.observe(progress, metric)
        rate = backend.to_numpy(optimizer.next_learning_rate())
        if rule.cut_is_due(progress) and rate > np.array(self.min_lr, rate.dtype):
            progress, scale, floor = rule.after_cut(progress), scale * self.factor, self.min_lr
            self._cut_to = max(float(rate) * self.factor, floor)
        optimizer.steer(scale, floor, {"monitor": self.monitor, "progress": progress})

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

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        super().on_epoch_end(epoch, logs)
        if self.verbose and self._cut_to is not None:
            print(
                f"Epoch {epoch + 1}: ReduceOnPlateau cut the learning rate to {self._cut_to:.4g}."
            )
        self._cut_to = None
