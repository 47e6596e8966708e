"""An epoch's rates, worked out on the host from the state at its start."""

from typing import Any

import numpy as np

from lr_decay.keras.batching import Batching
from lr_decay.ops.array_api import NUMPY
from lr_decay.optimizers import nest_of
from lr_decay.optimizers.internals import backend
from lr_decay.optimizers.internals.rate_state import after_cuts

_BATCHES_AT_ONCE = 1024


class Foresight:
    """What the logger shows after each batch, if no update is skipped and nothing interferes."""

    def __init__(self, optimizer: Any, batches: int, with_settings: bool, prefix: str) -> None:
        state = optimizer.state
        self._position, self._batching = state.position, Batching.of(optimizer)
        self._cuts, self._floor, _ = state.cuts
        self._schedule = state.bound.learning_rate
        self._settings = state.bound.settings if with_settings else {}
        self._rate_before = backend.to_number(nest_of(optimizer)[-1].learning_rate)
        self._batches, self._prefix = batches, prefix
        self._logs: dict[int, dict[str, float]] = {}

    def after(self, batch: int) -> dict[str, float]:
        logs = self._logs  # Read once, since Keras ends batches on several threads.
        if batch not in logs:
            logs = self._logs = self._from(batch)
        return logs[batch]

    def _from(self, first: int) -> dict[int, dict[str, float]]:
        batches = range(first, max(first + 1, min(first + _BATCHES_AT_ONCE, self._batches)))
        taken = np.minimum(np.array(batches) + 1, self._batches)
        steps = self._position + self._batching.updates_in(taken) - 1
        rates = after_cuts(self._schedule(steps), self._cuts, self._floor, NUMPY)
        columns = {"learning_rate": np.where(steps < self._position, self._rate_before, rates)}
        columns |= {name: schedule(steps) for name, schedule in self._settings.items()}
        logs: dict[int, dict[str, float]] = {batch: {} for batch in batches}
        for name, values in columns.items():
            for row, value in zip(logs.values(), values.tolist()):
                row[self._prefix + name] = value
        return logs
