"""Reading and writing variables and taking gradients, where Keras's back ends differ."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from lr_decay.ops import PYTHON, Value, is_number, is_tensorflow, unwrap
from lr_decay.optimizers.internals import keras_private

NAME = keras.backend.backend()
LARGEST_STEP = 2**53 if NAME == "tensorflow" else 2**31 - 1
if NAME == "tensorflow":
    import tensorflow as tf

    from lr_decay.ops.tensorflow import TENSORFLOW
elif NAME == "torch":
    import torch

    from lr_decay.ops.torch import TORCH


def in_plain_graph() -> bool:
    """Whether TensorFlow is tracing this code for a single device."""
    return NAME == "tensorflow" and not (tf.executing_eagerly() or tf.distribute.has_strategy())


def read(*scalars: Value) -> tuple[Any, list[Value]]:
    """The operations to compute with, and the values: Python's, if reading them costs little.

    In eager mode each op of Keras's costs more than a whole schedule does on the host.
    """
    if NAME == "torch" and not keras_private.in_stateless_scope():
        first, *others = map(keras_private.own_tensor, scalars)
        if (number := TORCH.to_host(first)) is not None:
            return PYTHON, [number, *map(torch.Tensor.item, others)]
    values = [unwrap(scalar) for scalar in scalars]
    if NAME == "tensorflow" and TENSORFLOW.is_on_host(values[0]):
        return PYTHON, [TENSORFLOW.snapshot(value).numpy().item() for value in values]
    return keras.ops, [keras.ops.convert_to_tensor(value) for value in values]


def outside_traces() -> contextlib.AbstractContextManager[None]:
    """For code that must run now, though TensorFlow may be tracing its caller."""
    return tf.init_scope() if NAME == "tensorflow" else contextlib.nullcontext()


def step_after(updates: Value, offset: Value) -> Value:
    """Their sum, which in 32 bits stops at the largest step and does not wrap around."""
    if NAME == "tensorflow" or is_number(updates):
        return updates + offset
    return keras.ops.minimum(updates, LARGEST_STEP - keras.ops.maximum(offset, 0)) + offset


def assign(variable: keras.Variable, value: Value) -> None:
    """Stores what was computed from `read`, for a number in a fifth of the time of `assign`."""
    if not is_number(value):
        variable.assign(value)
    elif NAME == "torch":
        keras_private.own_tensor(variable).fill_(value)
    elif isinstance(held := variable.value, tf.distribute.DistributedValues):
        variable.assign(value)
    else:
        tensor = TENSORFLOW.from_host(value, held.dtype)
        tf.raw_ops.AssignVariableOp(resource=held.handle, value=tensor)


def assign_now(variable: keras.Variable, value: Value) -> None:
    """Sets every copy of `variable` at once, even while a training step is being traced."""
    value = np.array(value)
    if NAME != "tensorflow":
        keras.Variable.assign(variable, value)
        return
    with tf.init_scope():
        for copy in _copies(variable.value):
            copy.assign(tf.cast(value, copy.dtype))


def to_numpy(variable: Value) -> np.ndarray:
    """A copy, which later updates leave alone. A variable is read now, even during a trace."""
    value = unwrap(variable)
    if not is_tensorflow(value):
        return np.array(keras.ops.convert_to_numpy(value))
    with tf.init_scope():
        return np.array(_copies(value)[0].numpy())


def to_number(scalar: Value) -> Any:
    """`to_numpy` for an int or a float, at a fraction of its cost on JAX and torch."""
    return (to_numpy(scalar) if NAME == "tensorflow" else unwrap(scalar)).item()


def copy_of(variable: Any) -> Value:
    """The value that `variable` has at this point of a step, which may be traced."""
    return keras.ops.copy(unwrap(variable))


def _copies(value: Value) -> Sequence[Value]:
    return value.values if isinstance(value, tf.distribute.DistributedValues) else [value]


def is_sparse(gradient: Value) -> bool:
    return NAME == "tensorflow" and isinstance(gradient, tf.IndexedSlices)


def without_repeats(gradient: Value) -> Value:
    """A sparse gradient that names each row once, so that its values have its norm."""
    rows, row_of = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, row_of, tf.size(rows))
    return tf.IndexedSlices(values, rows, gradient.dense_shape)


def widened(value: Value) -> Value:
    """In float32 at least: in float16 the square of 300 is infinite."""
    is_narrow = keras.backend.standardize_dtype(value.dtype) in ("float16", "bfloat16")
    return keras.ops.cast(value, "float32") if is_narrow else value


def squared_norm(value: Value) -> Value:
    return keras.ops.sum(keras.ops.square(widened(value.values if is_sparse(value) else value)))


def clipped(gradients: list[Value], max_norm: Value) -> list[Value]:
    """Scaled down, if need be, to a joint norm of `max_norm`."""
    norm = keras.ops.sqrt(keras.ops.sum(keras.ops.stack([squared_norm(g) for g in gradients])))
    factor = keras.ops.divide(max_norm, keras.ops.maximum(norm, max_norm))
    return [scaled(gradient, factor) for gradient in gradients]


def scaled(gradient: Value, factor: Value) -> Value:
    """`gradient * factor` in the gradient's own dtype, and sparse if the gradient is."""
    if is_sparse(gradient):
        values = scaled(gradient.values, factor)
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    wide = widened(gradient)
    product = wide * (factor if factor.dtype == wide.dtype else keras.ops.cast(factor, wide.dtype))
    return product if wide is gradient else keras.ops.cast(product, gradient.dtype)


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
