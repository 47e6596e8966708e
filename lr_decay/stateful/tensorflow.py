"""Carries a scheduler's rate into TensorFlow's graphs, and its state into checkpoints.

A plain `PythonState` is read too early by a traced save, and too late by an asynchronous one. So
this file overrides TensorFlow's inner methods for saving, and is the only one that does.
"""

import concurrent.futures
import json
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from lr_decay.ops.eager_scalar import aligned_floats

_STATE_KEY = "py_state"
# TensorFlow copies a captured tensor of up to 128 numbers into the graph, and refers to a longer.
_TOO_LONG_TO_COPY = 129


class _Scheduler(Protocol):
    _followers: tuple[Any, ...]

    @property
    def last_lr(self) -> float: ...

    def add_follower(self, follower: Any) -> None: ...

    def state_dict(self) -> dict[str, Any]: ...

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None: ...


def rate_in_graph(scheduler: _Scheduler) -> tf.Tensor:
    """A float32 tensor that holds the scheduler's rate at the time when the graph runs."""
    if not tf.compat.v1.executing_eagerly_outside_functions():
        # step() has no Session to assign a variable in, so the graph asks Python.
        rate = tf.numpy_function(lambda: np.float32(scheduler.last_lr), [], tf.float32)
        return tf.ensure_shape(rate, [])
    copy = _copy_of(scheduler)
    if copy is None:
        scheduler.add_follower(copy := _RateCopy(scheduler))
    return copy.for_export[0] if in_save_context() else copy.variable.read_value()


def _copy_of(scheduler: _Scheduler) -> "_RateCopy | None":
    return next((f for f in scheduler._followers if isinstance(f, _RateCopy)), None)


class _RateCopy:
    """The rate in a variable, and for SavedModels, which refuse a variable that nothing tracks.

    They take a tensor. Each export of a function reuses one trace, so we rewrite its memory.
    """

    def __init__(self, scheduler: _Scheduler) -> None:
        self._scheduler = scheduler
        self._memory = aligned_floats(_TOO_LONG_TO_COPY)
        # tf.function sees a variable that its own thread makes, even under tf.init_scope. It would
        # then trace twice, or refuse if this is not its first trace.
        with concurrent.futures.ThreadPoolExecutor() as thread:
            thread.submit(self._make_tensors).result()

    def _make_tensors(self) -> None:
        self._memory[:] = rate = np.float32(self._scheduler.last_lr)
        self.variable = tf.Variable(rate, trainable=False, name="rate_in_scheduler.trackable")
        self.for_export = tf.experimental.dlpack.from_dlpack(self._memory.__dlpack__())

    def before_step(self) -> None:
        pass

    def after_change(self) -> None:
        self._memory[0] = rate = np.float32(self._scheduler.last_lr)
        self.variable.assign(rate, read_value=False)


class TrackableState(tf.train.experimental.PythonState):
    """A scheduler's state dict as one JSON string, taken at the moment when a save runs."""

    def __init__(self, scheduler: _Scheduler) -> None:
        self._scheduler = scheduler

    def serialize(self) -> str:
        return json.dumps(self._scheduler.state_dict())

    def deserialize(self, string_value: str) -> None:
        self._scheduler.set_state_dict(json.loads(string_value))

    def _text(self) -> tf.Tensor:
        # A SavedModel's graph must not call back into this process.
        if tf.executing_eagerly() or in_save_context():
            return tf.constant(self.serialize())
        return tf.ensure_shape(tf.numpy_function(self.serialize, [], tf.string), [])

    def _serialize_to_tensors(self) -> dict[str, tf.Tensor]:
        with tf.device("CPU:0"):
            return {_STATE_KEY: self._text()}

    def _copy_trackable_to_cpu(self, object_map: Any) -> None:
        if self not in object_map:
            object_map[self] = _Snapshot()
        with tf.device("CPU:0"):
            object_map[self].text.assign(self._text())

    def _trackable_children(self, save_type: str = "checkpoint", **options: Any) -> dict[str, Any]:
        # For signatures that were traced before the export, and so read the variable.
        copy = _copy_of(self._scheduler)
        return {"rate": copy.variable} if copy and save_type == "savedmodel" else {}


class _Snapshot(tf.__internal__.tracking.Trackable):
    """What an asynchronous checkpoint writes while training goes on."""

    def __init__(self) -> None:
        with tf.device("CPU:0"):
            self.text = tf.Variable("", trainable=False)

    def _serialize_to_tensors(self) -> dict[str, tf.Tensor]:
        return {_STATE_KEY: self.text.read_value()}
