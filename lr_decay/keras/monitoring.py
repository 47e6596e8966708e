"""The base of callbacks that change the rate at the end of an epoch or a batch."""

import abc
import warnings
from typing import Any, Literal

import keras

from lr_decay.keras import ordering
from lr_decay.stateful.scheduler import as_number


class Decision(keras.callbacks.Callback, abc.ABC):
    """Decides once for `every` epoch or batch, before any checkpoint of it is written.

    It decides as soon as the logs hold `monitor`, or at once if that is None. If a later callback
    changes the metric, the decision is undone and taken again.
    """

    monitor: str | None
    every: Literal["epoch", "batch"] = "epoch"

    @abc.abstractmethod
    def _snapshot(self) -> Any:
        """All that `_decide` may change."""

    @abc.abstractmethod
    def _undo(self, snapshot: Any) -> None: ...

    @abc.abstractmethod
    def _decide(self, metric: float) -> None: ...

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._decided: tuple[Any, Any] | None = None
        ordering.go_before_saving(self, self._review, self.every)

    def _review(self, logs: dict[str, Any]) -> None:
        metric = 0.0 if self.monitor is None else logs.get(self.monitor)
        if metric is None or (self._decided and self._decided[0] is metric):
            return
        if self._decided:
            self._undo(self._decided[1])
        self._decided = metric, self._snapshot()
        self._decide(as_number(f"The metric {self.monitor}", metric))

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if self.every == "epoch":
            self._conclude(logs or {})

    def _conclude(self, logs: dict[str, Any]) -> None:
        self._review(logs)
        if not self._decided:
            warnings.warn(
                f"{type(self).__name__} monitors {self.monitor!r}, which the logs lack. "
                f"They hold: {', '.join(logs)}.",
                stacklevel=2,
            )
        self._decided = None
