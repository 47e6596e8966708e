"""Logs the rate that was applied."""

import contextlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from lr_decay.keras import running
from lr_decay.keras.choice import optimizer_of
from lr_decay.keras.foresight import Foresight
from lr_decay.optimizers import ScheduledOptimizer, find, nest_of
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.schedules.arguments import checked


class LearningRateLogger(keras.callbacks.Callback):
    """Puts the rate of the latest update into the logs, under `learning_rate`.

    From there it reaches the history, the progress bar, CSVLogger and TensorBoard, wherever in the
    list it stands. `lr-decay check` reads those logs.

    Args:
        settings: Whether to log each scheduled setting too, under its name, such as `momentum`.
        optimizer: Which optimizer, for a model such as a GAN that keeps several.
        prefix: Goes before each key, to tell the logs of several optimizers apart.

    >>> from lr_decay.optimizers import build_optimizer
    >>> from lr_decay.schedules import Linear
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(build_optimizer("sgd", Linear(0.5, 0.0, 2)), "mse")
    >>> x = np.zeros((1, 1))
    >>> history = model.fit(x, x, epochs=2, verbose=0, callbacks=[LearningRateLogger()])
    >>> history.history["learning_rate"]
    [0.5, 0.25]
    """

    @checked
    def __init__(
        self, settings: bool = False, optimizer: Optimizer | None = None, prefix: str = ""
    ) -> None:
        super().__init__()
        self.settings, self._given_optimizer, self.prefix = settings, optimizer, prefix

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._optimizer = optimizer_of(self.model, self._given_optimizer)
        self._scheduled = find(self._optimizer, ScheduledOptimizer)
        self._has_hooks = self in running.listed()
        first: dict[str, Callable[..., None]] = {}
        last = {}
        self._batches: Any = None
        with contextlib.suppress(ValueError):  # The epochs differ in length.
            self._batches = running.batches_per_epoch(self)
        readers = list(filter(running.acts_in_each_batch, running.listed()))
        if readers and self._can_foresee(readers):
            first["on_train_batch_end"], last["on_epoch_begin"] = self._log_foreseen, self._foresee
        elif readers:
            first["on_train_batch_end"] = self._log_latest
            running.end_batches_in_order()
        # Before each callback, since Keras's own overwrite it with the rate of the next update.
        running.add_hooks(self, first, {"on_epoch_end": self._log_latest}, last)
        running.keep_logged_rate_in_tensorboard()
        variables = getattr(self.model.optimizer, "variables", ())
        self._places = {id(variable): place for place, variable in enumerate(variables)}

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs is not None and not self._has_hooks:  # Called by hand, with no list.
            self._log_latest(epoch, logs)

    # Reading the optimizer

    def _log_latest(self, index: int, logs: dict[str, Any]) -> None:
        base = nest_of(self._optimizer)[-1]
        source = keras_private.rate_source(base)
        if isinstance(source, keras.optimizers.schedules.LearningRateSchedule):
            # Keras's `learning_rate` is already the next update's. Its schedules count batches.
            size = base.gradient_accumulation_steps or 1
            updates = max(int(self._read(keras_private.call_counter(base))) // size, 1)
            rate = backend.to_numpy(source(updates * size - 1))
        else:
            rate = self._read(base.learning_rate)
        logs[f"{self.prefix}learning_rate"] = float(rate)
        if self.settings and self._scheduled:
            step = self._scheduled.state.position - 1
            for name, schedule in self._scheduled.plan.settings.items():
                logs[self.prefix + name] = schedule(step)

    def _read(self, variable: Any) -> np.ndarray:
        if keras_private.is_lent_to_jax(nest_of(self._optimizer)[-1]):
            variable = keras_private.in_running_jax_step(self._model, self._places[id(variable)])
        return backend.to_numpy(variable)

    # Working the rate out, since reading it makes each batch wait for the device

    def _can_foresee(self, readers: list[Any]) -> bool:
        """Whether the batch's number tells the rate: no step is skipped, and nobody interferes."""
        are_keras_own = all(
            type(reader).__module__.startswith("keras.")
            and type(reader).__name__ != "LambdaCallback"
            for reader in readers
        )
        can_skip = find(self._optimizer, keras.optimizers.LossScaleOptimizer)
        has_plain_step = keras_private.has_plain_step(self.model)
        if not (self._scheduled and self._scheduled.schedule and self._batches):
            return False
        is_plain = not any(s._live for s in self._scheduled.plan.named().values())
        return is_plain and are_keras_own and has_plain_step and not can_skip

    def _foresee(self, epoch: int, logs: Any) -> None:
        self._foresight = Foresight(self._optimizer, self._batches, self.settings, self.prefix)

    def _log_foreseen(self, batch: int, logs: dict[str, Any]) -> None:
        logs.update(self._foresight.after(batch))
