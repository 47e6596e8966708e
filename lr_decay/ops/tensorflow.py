"""TensorFlow: eager, graphs and XLA."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from lr_decay.ops.eager_scalar import float32_scalar
from lr_decay.ops.python import PYTHON, Table, Value, is_number
from lr_decay.ops.tensor import TensorOps
from lr_decay.ops.tensorflow_term import Term, cast

# Looked up once: the eager call is short enough for each attribute to show.
_FLOAT32, _STEP_DTYPES = tf.float32, (tf.int64, tf.int32)
_Variable, _Distributed = tf.Variable, tf.distribute.DistributedValues
_executing_eagerly, _read_variable = tf.executing_eagerly, tf.raw_ops.ReadVariableOp

records_gradients = record.could_possibly_record
"""Whether a gradient tape or a forward accumulator is open, which no public function tells."""


def _tensor(value: Value) -> tf.Tensor:
    return Term.of(value).tensor


def _stack(values: Sequence[Value], as_row: bool = False) -> tf.Tensor:
    if isinstance(values, Table):
        return tf.constant(values.array[None] if as_row else values.array, tf.float64)
    stacked = tf.stack([_tensor(value) for value in values])
    return tf.reshape(stacked, [1, -1]) if as_row else stacked


class TensorFlowOps(TensorOps):
    """Computes in float64, which also holds every whole step up to 2**53 exactly."""

    def apply(self, function: str, *operands: Value) -> Value:
        return Term(getattr(tf.math, function)(*map(_tensor, operands)))

    def maximum(self, a: Value, b: Value) -> Value:
        if is_number(b) and b == 0 and not is_number(a):
            return Term.of(a).rectified()
        return super().maximum(a, b)

    def quotient(self, step: Value, length: Value) -> Value:
        if type(length) is not int or is_number(step):
            return super().quotient(step, length)
        return self.real(tf.raw_ops.FloorDiv(x=step.as_int64(), y=tf.constant(length, tf.int64)))

    def real(self, x: Value) -> Value:
        return float(x) if is_number(x) else Term.from_any_dtype(_tensor(x))

    def evaluate(self, schedule: Any, step: Value, dtype: Any) -> Value:
        number = self.to_host(step) if tf.is_tensor(step) else None
        if number is None:
            return super().evaluate(schedule, step, dtype)
        # Only parameters are tensors, so all that depends on the step alone folds on the host.
        return cast(_tensor(schedule._rate(number, self)), tf.as_dtype(dtype or tf.float32))

    def enter(self, step: Value) -> Value:
        return Term.from_any_dtype(tf.convert_to_tensor(self.check(step, "step")))

    def leave(self, rate: Value, step: Value, dtype: Any) -> Value:
        rate, step = _tensor(rate), step.tensor
        if step.shape.rank != 0 and (rate.shape.rank == 0 or rate.shape != step.shape):
            rate += tf.zeros_like(step)
        return tf.cast(rate, dtype or tf.float32)

    def to_host(self, step: Value) -> float | None:
        if not (_executing_eagerly() and self.is_cpu_scalar(step)):
            return None
        if step.dtype in _STEP_DTYPES:
            return int(self.snapshot(step))
        if step.dtype.is_floating and not records_gradients():
            number = float(self.snapshot(step))
            return number if math.isfinite(number) else None
        return None

    def is_on_host(self, step: Value) -> bool:
        return _executing_eagerly() and step.dtype in _STEP_DTYPES and self.is_cpu_scalar(step)

    def is_cpu_scalar(self, value: Value) -> bool:
        # Reading from an accelerator would stall it.
        return "CPU" in value.device and value.shape.rank == 0

    def reader(self, scalar: Value) -> Callable[[], float]:
        """A function that gives what `scalar` holds as a Python number, in eager mode."""
        number = int if scalar.dtype.is_integer else float
        if isinstance(scalar, _Distributed) or not isinstance(scalar, _Variable):
            return lambda: number(self.snapshot(scalar))
        handle, dtype = scalar.handle, scalar.dtype.as_datatype_enum
        return lambda: number(_read_variable(resource=handle, dtype=dtype))

    def snapshot(self, value: Value) -> tf.Tensor:
        """An eager tensor of what `value` holds, in a quarter of the time of `Variable.numpy()`."""
        if isinstance(value, _Distributed):
            return tf.convert_to_tensor(value)
        if isinstance(value, _Variable):
            return _read_variable(resource=value.handle, dtype=value.dtype)
        return value

    def from_host(self, rate: float, dtype: Any) -> Value:
        if dtype is None or dtype is _FLOAT32:
            return float32_scalar(rate)
        # An array, because some releases cache each Python scalar that they convert, for good.
        return tf.constant(np.array(rate, tf.as_dtype(dtype).as_numpy_dtype))

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if type(condition) is bool:
            return if_true if condition else if_false
        return Term(tf.where(_tensor(condition), _tensor(if_true), _tensor(if_false)))

    def search(self, boundaries: Sequence[Value], step: Value, inclusive: bool) -> Value:
        if isinstance(boundaries, Table) and (is_number(step) or not boundaries):
            return PYTHON.search(boundaries, step, inclusive)
        step = _tensor(step)
        # The raw ops save the reshapes that tf.searchsorted puts around them.
        bound = tf.raw_ops.UpperBound if inclusive else tf.raw_ops.LowerBound
        index = bound(
            sorted_inputs=_stack(boundaries, as_row=True), values=tf.reshape(step, [1, -1])
        )
        return Term(
            tf.squeeze(index) if step.shape.rank == 0 else tf.reshape(index, tf.shape(step))
        )

    def take(self, values: Sequence[Value], index: Value) -> Value:
        if is_number(index):
            return values[index]
        return Term(tf.raw_ops.Gather(params=_stack(values), indices=index.tensor))

    def word(self, step: Value) -> Value:
        return PYTHON.word(step) if is_number(step) else Term(cast(step.as_int64(), tf.uint32))

    def wrap(self, product: Value) -> Value:
        return PYTHON.wrap(product) if is_number(product) else product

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
        return tuple(map(Term, tf.unstack(value.tensor))) if as_sequence else value


TENSORFLOW = TensorFlowOps()
