"""TensorFlow: eager, graphs and XLA."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from lr_decay.ops.eager_scalar import float32_scalar
from lr_decay.ops.python import PYTHON, Table, Value, is_number
from lr_decay.ops.tensor import TensorOps

# Looked up once: the eager call is short enough for each attribute to show.
_FLOAT32, _STEP_DTYPES = tf.float32, (tf.int64, tf.int32)
_Variable, _Distributed = tf.Variable, tf.distribute.DistributedValues
_executing_eagerly, _read_variable = tf.executing_eagerly, tf.raw_ops.ReadVariableOp


class TensorFlowOps(TensorOps):
    """Computes in float64, which also holds every whole step up to 2**53 exactly."""

    math = tf.math

    def lift(self, value: Value) -> Value:
        # Not tf.cast, which would round a Python float through float32.
        return tf.constant(value, tf.float64) if is_number(value) else value

    def real(self, x: Value) -> Value:
        return float(x) if is_number(x) else tf.cast(x, tf.float64)

    def enter(self, step: Value) -> Value:
        return tf.cast(tf.convert_to_tensor(self.check(step, "step")), tf.float64)

    def leave(self, rate: Value, step: Value, dtype: Any) -> Value:
        rate = self.lift(rate)
        if step.shape.rank != 0 and (rate.shape.rank == 0 or rate.shape != step.shape):
            rate += tf.zeros_like(step)
        return tf.cast(rate, dtype or tf.float32)

    def to_host(self, step: Value) -> float | None:
        # A float step may need a gradient, and reading from an accelerator would stall it.
        dtype = step.dtype
        on_host = _executing_eagerly() and dtype in _STEP_DTYPES and "CPU" in step.device
        if not on_host or step.shape.rank != 0:
            return None
        if isinstance(step, _Distributed):
            step = tf.convert_to_tensor(step)
        elif isinstance(step, _Variable):
            # A quarter of the cost of Variable.numpy().
            step = _read_variable(resource=step.handle, dtype=dtype)
        return int(step)

    def from_host(self, rate: float, dtype: Any) -> Value:
        if dtype is None or dtype is _FLOAT32:
            return float32_scalar(rate)
        # An array, because some releases cache each Python scalar that they convert, for good.
        return tf.constant(np.array(rate, tf.as_dtype(dtype).as_numpy_dtype))

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if type(condition) is bool:
            return if_true if condition else if_false
        return tf.where(condition, self.lift(if_true), self.lift(if_false))

    def search(self, boundaries: Sequence[Value], step: Value, inclusive: bool) -> Value:
        if isinstance(boundaries, Table) and (is_number(step) or not boundaries):
            return PYTHON.search(boundaries, step, inclusive)
        step = self.lift(step)
        # The raw ops save the reshapes that tf.searchsorted puts around them.
        bound = tf.raw_ops.UpperBound if inclusive else tf.raw_ops.LowerBound
        row = self._stack(boundaries, as_row=True)
        index = bound(sorted_inputs=row, values=tf.reshape(step, [1, -1]))
        return tf.reshape(index, step.shape if step.shape.is_fully_defined() else tf.shape(step))

    def take(self, values: Sequence[Value], index: Value) -> Value:
        return values[index] if is_number(index) else tf.gather(self._stack(values), index)

    def word(self, step: Value) -> Value:
        return PYTHON.word(step) if is_number(step) else tf.cast(tf.cast(step, tf.int64), tf.uint32)

    def wrap(self, product: Value) -> Value:
        return PYTHON.wrap(product) if is_number(product) else product

    def shift_right(self, word: Value, bits: int) -> Value:
        return word >> bits if is_number(word) else tf.bitwise.right_shift(word, bits)

    def _stack(self, values: Sequence[Value], as_row: bool = False) -> tf.Tensor:
        if isinstance(values, Table):
            return tf.constant(values.array[None] if as_row else values.array, tf.float64)
        stacked = tf.stack([self.lift(value) for value in values])
        return tf.reshape(stacked, [1, -1]) if as_row else stacked

    # For the tensors that users hand in, as steps or as parameters.

    def check(self, value: Value, name: str) -> Value:
        """`value` as a tensor or Variable of integers or floats, or a TypeError."""
        if not tf.is_tensor(value):
            value = np.asarray(value)
            if value.dtype.kind in "iuf":
                return tf.constant(value)
        elif value.dtype.is_integer or value.dtype.is_floating:
            return value
        raise TypeError(f"{name} must hold integers or floats, got {value!r}.")

    def current_value(self, tensor: Value) -> np.ndarray | None:
        """What `tensor` holds now, if that can be known without running a graph."""
        if isinstance(tensor, tf.Variable):
            return np.asarray(tensor.numpy()) if tf.executing_eagerly() else None
        value = tf.get_static_value(tensor)
        return None if value is None else np.asarray(value)

    def constant_value(self, tensor: Value) -> np.ndarray | None:
        """What `tensor` always holds, if it is a constant."""
        return None if isinstance(tensor, tf.Variable) else self.current_value(tensor)

    def read(self, parameter: Value, as_sequence: bool) -> Value:
        """A tensor or Variable parameter as it stands now, in float64."""
        value = self.enter(parameter)
        return tuple(tf.unstack(value)) if as_sequence else value


TENSORFLOW = TensorFlowOps()
