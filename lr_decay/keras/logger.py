"""Logs the rate that was applied."""

from typing import Any

import keras

from lr_decay.keras import ordering
from lr_decay.keras.schedule import optimizer_of
from lr_decay.optimizers import backend, internals, nest_of


class LearningRateLogger(keras.callbacks.Callback):
    """Puts the rate of the latest update into the logs, under `learning_rate`.

    From there it reaches the history, the progress bar, CSVLogger and TensorBoard.

    >>> import numpy as np
    >>> from lr_decay.keras import KerasSchedule
    >>> from lr_decay.schedules import Linear
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(keras.optimizers.SGD(KerasSchedule(Linear(0.5, 0.0, 2))), "mse")
    >>> x = np.zeros((1, 1))
    >>> history = model.fit(x, x, epochs=2, verbose=0, callbacks=[LearningRateLogger()])
    >>> history.history["learning_rate"]
    [0.5, 0.25]
    """

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._applied = applied_rate(optimizer_of(self.model))
        ordering.go_first(self)
        ordering.keep_logged_rate_in_tensorboard()

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        self._applied = applied_rate(self.model.optimizer)
        self.on_epoch_end(0, logs)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs is not None:
            logs["learning_rate"] = self._applied


def applied_rate(optimizer: keras.optimizers.Optimizer) -> float:
    """The rate of the latest update or, before the first, of that one."""
    base = nest_of(optimizer)[-1]
    source = internals.rate_source(base)
    if not isinstance(source, keras.optimizers.schedules.LearningRateSchedule):
        return float(backend.to_numpy(base.learning_rate))
    # Keras's `learning_rate` is already the next update's. Its schedules count batches.
    updates = max(int(backend.to_numpy(base.iterations)), 1)
    return float(backend.to_numpy(source(updates * (base.gradient_accumulation_steps or 1) - 1)))
