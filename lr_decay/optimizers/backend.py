"""Reading and writing variables and taking gradients, where Keras's back ends differ."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from lr_decay.ops import PYTHON, Value, is_number, is_tensorflow, unwrap

NAME = keras.backend.backend()
if NAME == "tensorflow":
    import tensorflow as tf

    from lr_decay.ops.tensorflow import TENSORFLOW


def in_plain_graph() -> bool:
    """Whether TensorFlow is tracing this code for a single device."""
    return NAME == "tensorflow" and not (tf.executing_eagerly() or tf.distribute.has_strategy())


def read(*scalars: Value) -> tuple[Any, list[Value]]:
    """The operations to compute with, and the values: Python's, if reading them costs little.

    In eager mode each op of Keras's costs more than a whole schedule does on the host.
    """
    values = [unwrap(scalar) for scalar in scalars]
    if NAME == "tensorflow" and TENSORFLOW.is_on_host(values[0]):
        return PYTHON, [TENSORFLOW.snapshot(value).numpy().item() for value in values]
    return keras.ops, [keras.ops.convert_to_tensor(value) for value in values]


def assign(variable: keras.Variable, value: Value) -> None:
    """Stores what was computed from `read`, for a number in a fifth of the time of `assign`."""
    held = variable.value
    if (
        NAME == "tensorflow"
        and is_number(value)
        and not isinstance(held, tf.distribute.DistributedValues)
    ):
        tensor = TENSORFLOW.from_host(value, held.dtype)
        tf.raw_ops.AssignVariableOp(resource=held.handle, value=tensor)
    else:
        variable.assign(value)


def assign_now(variable: keras.Variable, value: Value) -> None:
    """Sets every copy of `variable` at once, even while a training step is being traced."""
    value = np.asarray(value)
    if NAME != "tensorflow":
        variable.assign(value)
        return
    with tf.init_scope():
        for copy in tf.distribute.get_strategy().experimental_local_results(variable.value):
            copy.assign(tf.cast(value, copy.dtype))


def to_numpy(variable: Value) -> np.ndarray:
    """A copy, which later updates leave alone."""
    value = unwrap(variable)
    return np.array(value.numpy() if is_tensorflow(value) else keras.ops.convert_to_numpy(value))


def gradients(
    loss_fn: Callable[[], Value], scale_loss: Callable[[Value], Value], variables: Sequence[Any]
) -> tuple[Value, list[Value]]:
    """The loss, and the gradients of the scaled loss."""
    if NAME != "tensorflow":
        raise NotImplementedError(
            f"backward and minimize need the TensorFlow back end, not {NAME}."
        )
    with tf.GradientTape() as tape:
        loss = loss_fn()
        scaled = scale_loss(loss)
    return loss, tape.gradient(scaled, list(variables))


def add_to(variable: keras.Variable, value: Value) -> None:
    """In place on TensorFlow, where Keras's `assign_add` would read, add and write."""
    (variable.value if NAME == "tensorflow" else variable).assign_add(value)
