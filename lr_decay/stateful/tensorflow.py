"""Carries a scheduler's rate into TensorFlow's graphs, and its state into checkpoints."""

import concurrent.futures
import json
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

if TYPE_CHECKING:
    from lr_decay.stateful.scheduler import Scheduler


def rate_in_graph(scheduler: "Scheduler") -> tf.Tensor:
    """A float32 tensor that holds the scheduler's rate at the time when the graph runs."""
    if not tf.compat.v1.executing_eagerly_outside_functions():
        # step() has no Session to assign a variable in, so the graph asks Python.
        rate = tf.numpy_function(lambda: np.float32(scheduler.last_lr), [], tf.float32)
        return tf.ensure_shape(rate, [])
    for follower in scheduler._followers:
        if isinstance(follower, _RateVariable):
            return follower.variable.read_value()
    follower = _RateVariable(scheduler)
    scheduler.add_follower(follower)
    return follower.variable.read_value()


class _RateVariable:
    def __init__(self, scheduler: "Scheduler") -> None:
        self._scheduler = scheduler
        # tf.function sees a variable that its own thread makes, even under tf.init_scope. It would
        # then trace twice, or refuse if this is not its first trace.
        with concurrent.futures.ThreadPoolExecutor() as thread:
            making = thread.submit(tf.Variable, np.float32(scheduler.last_lr), trainable=False)
        self.variable = making.result()

    def before_step(self) -> None:
        pass

    def after_change(self) -> None:
        self.variable.assign(np.float32(self._scheduler.last_lr), read_value=False)


class TrackableState(tf.train.experimental.PythonState):
    def __init__(self, scheduler: "Scheduler") -> None:
        self._scheduler = scheduler

    def serialize(self) -> str:
        return json.dumps(self._scheduler.state_dict())

    def deserialize(self, string_value: str) -> None:
        self._scheduler.set_state_dict(json.loads(string_value))
