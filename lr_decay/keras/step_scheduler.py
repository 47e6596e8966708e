"""Steps a stateful scheduler during `fit`."""

import warnings
from typing import Any, Literal

import keras

from lr_decay.keras import running
from lr_decay.keras.monitoring import Decision
from lr_decay.optimizers import ScheduledOptimizer, find, nest_of
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.schedules.arguments import checked
from lr_decay.stateful import Scheduler


class StepScheduler(Decision):
    """Steps a stateful scheduler during `fit`. A Schedule needs no such callback.

    Give the same scheduler to `build_optimizer`, and its state is in every checkpoint of the model.
    With a plain Keras optimizer this callback sets the rate, and you save the scheduler yourself.

    Args:
        scheduler: The scheduler.
        every: "epoch", or "batch" for each update: a merged or skipped batch does not count. By
            default the scheduler's own `every`, or else "epoch".
        monitor: The metric for a plateau scheduler. By default `val_loss`, or a batch's `loss`.
        optimizer: Which optimizer, for a model such as a GAN that keeps several.

    >>> import numpy as np
    >>> from lr_decay.optimizers import build_optimizer
    >>> from lr_decay.stateful import ExponentialDecay
    >>> x, scheduler = np.zeros((1, 1)), ExponentialDecay(1.0, gamma=0.5)
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(build_optimizer("sgd", scheduler), "mse")
    >>> _ = model.fit(x, x, epochs=2, verbose=0, callbacks=[StepScheduler(scheduler)])
    >>> scheduler()
    0.25
    """

    @checked
    def __init__(
        self,
        scheduler: Scheduler,
        every: Literal["epoch", "batch"] | None = None,
        monitor: str | None = None,
        optimizer: Optimizer | None = None,
    ) -> None:
        super().__init__(optimizer)
        if monitor is not None and not scheduler.takes_metric:
            raise ValueError(f"monitor={monitor!r} is of no use to a {type(scheduler).__name__}.")
        self.scheduler, self.every = scheduler, every or scheduler.every or "epoch"
        default = {"epoch": "val_loss", "batch": "loss"}[self.every]
        self.monitor = monitor or (default if scheduler.takes_metric else None)

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        super().on_train_begin(logs)
        if self.every == "batch" and self.model.steps_per_execution > 1:
            raise ValueError(
                "With steps_per_execution above 1 no callback runs between batches. Compile with "
                "ScheduledOptimizer(optimizer, scheduler.schedule), which needs none."
            )
        self._assigns = False
        if scheduled := find(self._optimizer, ScheduledOptimizer):
            scheduled.follow(self.scheduler)
        else:
            self._check_plain(nest_of(self._optimizer)[-1])

    def _check_plain(self, optimizer: Optimizer) -> None:
        source = keras_private.rate_source(optimizer)
        self._assigns = isinstance(source, keras.Variable)
        if not self._assigns and source is not self.scheduler:
            raise ValueError(
                "The optimizer has a schedule of its own. Give it a plain learning_rate."
            )
        if running.listed(keras.callbacks.BackupAndRestore):
            raise ValueError(
                "BackupAndRestore would not save the scheduler, which would start again. Compile "
                "with lr_decay.optimizers.ScheduledOptimizer(optimizer, scheduler)."
            )
        if self.scheduler.last_epoch == 0 and self._updates() > 0:
            # No error, since a second stage of training may well begin a new schedule.
            warnings.warn(
                "The optimizer has trained before, but the scheduler is at its start. If this run "
                "is being resumed, restore it with set_state_dict, or keep it in checkpoints with "
                "ScheduledOptimizer(optimizer, scheduler).",
                stacklevel=2,
            )

    def _updates(self) -> int:
        _ = self.model  # On JAX this fetches the variables from the running step.
        return backend.to_number(self._optimizer.iterations)

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._give_rate()

    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if self.every == "batch":
            self._updates_before = self._updates()
            self._give_rate()

    def _give_rate(self) -> None:
        if self._assigns:
            self._optimizer.learning_rate = self.scheduler.last_lr

    def _snapshot(self) -> dict[str, Any]:
        return self.scheduler.state_dict()

    def _undo(self, snapshot: dict[str, Any]) -> None:
        self.scheduler.set_state_dict(snapshot)

    def _decide(self, metric: float) -> None:
        for _ in range(self._updates() - self._updates_before if self.every == "batch" else 1):
            self.scheduler.step(*[metric] if self.scheduler.takes_metric else [])
