"""Steps a stateful scheduler during `fit`."""

import warnings
from typing import Any, Literal

import keras

from lr_decay.keras import ordering
from lr_decay.keras.monitoring import Decision
from lr_decay.keras.schedule import optimizer_of
from lr_decay.optimizers import ScheduledOptimizer, backend, find, internals, nest_of
from lr_decay.schedules.arguments import checked
from lr_decay.stateful import Scheduler


class StepScheduler(Decision):
    """Calls `scheduler.step()` after `every` epoch or batch, and gives the optimizer its rate.

    A plateau scheduler is passed `monitor` from the logs: by default `val_loss`, or each batch's
    running `loss`. With `ScheduledOptimizer(optimizer, scheduler)`, the scheduler's state is also
    in every checkpoint of the model.

    >>> import numpy as np
    >>> from lr_decay.stateful import ExponentialDecay
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile("sgd", "mse")
    >>> x, scheduler = np.zeros((1, 1)), ExponentialDecay(1.0, gamma=0.5)
    >>> _ = model.fit(x, x, epochs=2, verbose=0, callbacks=[StepScheduler(scheduler)])
    >>> scheduler()
    0.25
    """

    @checked
    def __init__(
        self,
        scheduler: Scheduler,
        every: Literal["epoch", "batch"] = "epoch",
        monitor: str | None = None,
    ) -> None:
        super().__init__()
        if monitor is not None and not scheduler.takes_metric:
            raise ValueError(f"monitor={monitor!r} is of no use to a {type(scheduler).__name__}.")
        default = {"epoch": "val_loss", "batch": "loss"}[every] if scheduler.takes_metric else None
        self.scheduler, self.every, self.monitor = scheduler, every, monitor or default

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        optimizer = optimizer_of(self.model)
        if self.every == "batch" and self.model.steps_per_execution > 1:
            raise ValueError(
                "With steps_per_execution above 1 no callback runs between batches. Compile with "
                "ScheduledOptimizer(optimizer, scheduler.schedule), which needs none."
            )
        self._assigns = False
        if not find(optimizer, ScheduledOptimizer):
            self._check_plain(nest_of(optimizer)[-1])
        self._give_rate()
        super().on_train_begin(logs)

    def _check_plain(self, optimizer: keras.optimizers.Optimizer) -> None:
        source = internals.rate_source(optimizer)
        self._assigns = isinstance(source, keras.Variable)
        if not self._assigns and source is not self.scheduler:
            raise ValueError(
                "The optimizer has a schedule of its own. Give it a plain learning_rate."
            )
        if ordering.listed(keras.callbacks.BackupAndRestore):
            raise ValueError(
                "BackupAndRestore would not save the scheduler, which would start again. Compile "
                "with lr_decay.optimizers.ScheduledOptimizer(optimizer, scheduler)."
            )
        if self.scheduler.last_epoch == 0 and backend.to_numpy(optimizer.iterations) > 0:
            # No error, since a second stage of training may well begin a new schedule.
            warnings.warn(
                "The optimizer has trained before, but the scheduler is at its start. If this run "
                "is being resumed, restore it with set_state_dict, or keep it in checkpoints with "
                "ScheduledOptimizer(optimizer, scheduler).",
                stacklevel=2,
            )

    def _give_rate(self) -> None:
        # Through self.model each time: on JAX that fetches the variables from the running step.
        if self._assigns:
            self.model.optimizer.learning_rate = self.scheduler.last_lr
        elif scheduled := find(self.model.optimizer, ScheduledOptimizer):
            scheduled.follow(self.scheduler)

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._give_rate()

    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if self.every == "batch" and self._assigns:
            self._give_rate()

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if self.every == "batch":
            self._conclude(logs or {})

    def _snapshot(self) -> dict[str, Any]:
        if not self._assigns:
            self._give_rate()
        return self.scheduler.state_dict()

    def _undo(self, snapshot: dict[str, Any]) -> None:
        self.scheduler.set_state_dict(snapshot)

    def _decide(self, metric: float) -> None:
        self.scheduler.step(*[metric] if self.scheduler.takes_metric else [])
