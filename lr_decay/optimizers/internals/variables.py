"""Keras variables that do more than hold a number."""

import json
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import keras
import numpy as np

from lr_decay.ops import Value
from lr_decay.optimizers.internals import backend, keras_private

Route: TypeAlias = Literal["file", "checkpoint", "tree", "assignment"]
"""Keras's own files; `tf.train.Checkpoint`; Orbax and `set_state_tree`; or all else."""


def as_bytes(data: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(data).encode(), np.uint8)


def from_bytes(array: np.ndarray) -> Any:
    """From one byte or four in each element. JSON has no zero bytes of its own."""
    return json.loads(array.astype("<i4").tobytes().replace(b"\0", b"") or "{}")


class Text(keras.Variable):
    """JSON data in a variable, so that every kind of checkpoint carries it.

    `tf.train.Checkpoint` and Orbax tell an optimizer nothing when they load. This variable notices,
    calls `on_load`, and keeps `loaded_by` set until its owner has dealt with the data.
    """

    def __init__(self, name: str, size: int, on_load: Callable[[], None]) -> None:
        # Four bytes to an int, since workers cannot broadcast a uint8 variable.
        super().__init__("zeros", (size,), "int", trainable=False, name=name)
        self.loaded_by: Route | None = None
        self._on_load = on_load
        self._data: dict[str, Any] | None = {}

    @property
    def data(self) -> dict[str, Any]:
        if self._data is None:
            self._data = from_bytes(backend.to_numpy(self))
        return self._data

    def write(self, data: dict[str, Any], *shorter: dict[str, Any]) -> None:
        """The variable gets the first form that fits. Keras's own files get `data` whole."""
        padded = np.zeros(4 * self.shape[0], np.uint8)
        text = next(t for t in map(as_bytes, (data, *shorter, {})) if len(t) <= len(padded))
        padded[: len(text)] = text
        backend.assign_now(self, padded.view("<i4"))
        self._data = data

    def load(self, route: Route, data: dict[str, Any] | None = None) -> None:
        """Takes `data` or, without it, what is being assigned."""
        self._data, self.loaded_by = None, route
        if data is not None:
            self.write(data)
        self._on_load()

    def assign(self, value: Value) -> Value:
        if not keras_private.jax_step_is_over():
            self.load("tree" if keras_private.is_set_from_a_tree() else "assignment")
        return super().assign(value)

    def _restore_from_tensors(self, tensors: Any) -> Any:
        restored = super()._restore_from_tensors(tensors)
        self.load("checkpoint")
        return restored


class Dial(keras.Variable):
    """A scalar that callbacks and loads set, and no update does. Most runs leave it at `rest`.

    Each array that JAX passes through a step costs time, so until then the step holds a constant.
    """

    def __init__(self, name: str, rest: float, dtype: str) -> None:
        super().__init__(np.array(rest), dtype=dtype, trainable=False, name=name)
        self._rest, self._is_in_use = rest, False

    def put_in_use(self) -> None:
        """Before training, this saves the compilation that the first change would bring."""
        self._is_in_use = True

    def is_in_use(self) -> bool:
        # Under a distribution Keras fixes the list of a step's arrays once.
        if not self._is_in_use and (
            keras.distribution.distribution() or backend.to_number(self) != self._rest
        ):
            self.put_in_use()
        return self._is_in_use


class _StandIn(keras.Variable):
    """Passes for a Keras variable and has no storage of its own."""

    def __init__(self, like: keras.Variable) -> None:
        self.__dict__.update({name: held for name, held in vars(like).items() if name != "_value"})

    @property
    def _value(self) -> Value:
        return self.value


class View(_StandIn):
    """Takes its value from `read`, and hands what is assigned to `write`."""

    def __init__(
        self, like: keras.Variable, read: Callable[[], Value], write: Callable[[Value], None]
    ) -> None:
        super().__init__(like)
        self._read, self._write = read, write

    @property
    def value(self) -> Value:
        return self._read()

    def assign(self, value: Value) -> Value:
        self._write(value)
        return value


class NotZero(_StandIn):
    """A traced scalar for SGD and RMSprop, which ask in Python whether their momentum is 0."""

    def __init__(self, like: keras.Variable, tensor: Value) -> None:
        super().__init__(like)
        self._tensor = tensor

    @property
    def value(self) -> Value:
        return self._tensor

    def __ne__(self, zero: object) -> bool:
        return True

    def __gt__(self, zero: object) -> bool:
        return True
