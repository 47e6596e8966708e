"""The dtypes that the decay functions return and insist on, which are TensorFlow's."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lr_decay.ops import Value, is_number, is_tensorflow, unwrap


def dtype_of(value: Value) -> tf.DType:
    """The dtype that TensorFlow would convert a number, an array or a tensor to."""
    value = unwrap(value)
    if hasattr(value, "dtype"):
        return tf.as_dtype(value.dtype).base_dtype
    if isinstance(value, int):
        return tf.int32 if abs(value) < 2**31 else tf.int64
    return tf.float32


def rate_dtype(learning_rate: Value) -> tf.DType:
    dtype = dtype_of(learning_rate)
    return dtype if dtype.is_floating else tf.float32


def _dtypes_in(values: Sequence[Value]) -> set[tf.DType]:
    if hasattr(values, "dtype"):
        return {dtype_of(values)}
    return {dtype_of(value) for value in values}


def values_dtype(values: Sequence[Value]) -> tf.DType:
    """The one dtype of a piecewise function's values."""
    dtypes = _dtypes_in(values)
    if len(dtypes) > 1 and not all(dtype.is_integer for dtype in dtypes):
        names = " and ".join(sorted(dtype.name for dtype in dtypes))
        raise ValueError(f"values must all have the same dtype, got {names}. Write 1 as 1.0.")
    return max(dtypes, key=lambda dtype: dtype.size)


def boundaries_for(x: Value, given: Sequence[Value], checked: Sequence[Value]) -> Sequence[Value]:
    """The boundaries to compare with `x`, from those `given` and the same once `checked`."""
    if x.dtype.is_integer:
        if any(dtype.is_floating for dtype in _dtypes_in(given)):
            raise ValueError(
                f"boundaries must be integers when x is {x.dtype.name}, got floats: {given!r}."
            )
        return checked
    if is_tensorflow(checked):
        return checked
    # A float32 x of 0.1 is at the boundary 0.1, not just past it.
    rounded = np.dtype(x.dtype.as_numpy_dtype).type
    return [float(rounded(edge)) if is_number(edge) and edge % 1 else edge for edge in checked]
