"""The base of callbacks that change the rate at the end of an epoch or a batch."""

import abc
import warnings
from typing import Any, Literal

import keras

from lr_decay.keras import running
from lr_decay.keras.choice import optimizer_of
from lr_decay.optimizers import nest_of
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.stateful.scheduler import as_number


class Decision(keras.callbacks.Callback, abc.ABC):
    """Decides once for `every` epoch or batch, before any checkpoint of it is written.

    It looks at the logs ahead of each other callback, and decides as soon as they hold `monitor`,
    or at once if that is None. If a callback then changes the metric, it decides again.
    """

    monitor: str | None
    every: Literal["epoch", "batch"] = "epoch"

    def __init__(self, optimizer: Optimizer | None) -> None:
        super().__init__()
        self._given_optimizer = optimizer

    @abc.abstractmethod
    def _snapshot(self) -> Any:
        """All that `_decide` may change."""

    @abc.abstractmethod
    def _undo(self, snapshot: Any) -> None: ...

    @abc.abstractmethod
    def _decide(self, metric: float) -> None: ...

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._optimizer = optimizer_of(self.model, self._given_optimizer)
        self._has_hooks = self in running.listed()
        end = {"epoch": "on_epoch_end", "batch": "on_train_batch_end"}[self.every]
        running.add_hooks(self, {end: self._open}, {end: self._review}, {end: self._conclude})
        if self.every == "batch":
            running.end_batches_in_order()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if self.every == "epoch" and not self._has_hooks:  # Called by hand, with no list.
            self._open(epoch, logs)
            self._conclude(epoch, logs or {})

    def _open(self, index: int, logs: Any) -> None:
        self._decided: tuple[str, Any] | None = None
        self._saves_before = self._saves()

    def _saves(self) -> int:
        return sum(getattr(member, "_saves", 0) for member in nest_of(self._optimizer))

    def _review(self, index: int, logs: dict[str, Any]) -> None:
        if self.monitor is not None and logs.get(self.monitor) is None:
            return
        metric = as_number(f"The metric {self.monitor}", logs[self.monitor]) if self.monitor else 0
        seen = repr(float(metric))  # As text, NaN equals itself.
        if self._decided and self._decided[0] == seen:
            return
        if self._saves() != self._saves_before:
            raise ValueError(
                f"{type(self).__name__} monitors {self.monitor!r}, which is only made after a "
                "checkpoint is written. A resume would lose the decision. List the callback that "
                "makes the metric before the one that saves."
            )
        if self._decided:
            self._undo(self._decided[1])
        self._decided = seen, self._snapshot()
        self._decide(metric)

    def _conclude(self, index: int, logs: dict[str, Any]) -> None:
        self._review(index, logs)
        if not self._decided:
            warnings.warn(
                f"{type(self).__name__} monitors {self.monitor!r}, which the logs lack. "
                f"They hold: {', '.join(logs)}.",
                stacklevel=2,
            )
