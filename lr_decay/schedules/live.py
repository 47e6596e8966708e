"""Schedules with TensorFlow tensors or Variables among their parameters, read on each call."""

import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from lr_decay import ops
from lr_decay.ops import Value
from lr_decay.schedules import arguments


def holds_tensors(value: Any) -> bool:
    if ops.is_number(value) or isinstance(value, ops.Table):
        return False
    if isinstance(value, tuple):
        return any(map(holds_tensors, value))
    return ops.is_tensorflow(value) or getattr(value, "_live", False)


def call(schedule: Any, step: Value, dtype: Any) -> Value:
    """The rate from the present values of the schedule's parameters."""
    if not (isinstance(step, int | float | np.ndarray | np.generic) or ops.is_tensorflow(step)):
        raise TypeError(
            "A schedule with TensorFlow tensors or Variables among its parameters cannot take "
            f"a step of type {type(step).__name__}. Build it from plain numbers."
        )
    lengths: list[tuple[str, Value, arguments.Number]] = []
    rate = ops.tensorflow_ops().evaluate(_read(schedule, "", None, lengths), step, dtype)
    for name, length, check in lengths:
        rate = _guarded(rate, name, length, check)
    return rate


def _read(value: Any, name: str, hint: Any, lengths: list[Any]) -> Any:
    """A copy with each tensor parameter read now, in float64, so formulas need not know of them.

    `lengths` collects those that nobody has checked, because only the running graph has them.
    """
    if not holds_tensors(value):
        return value
    is_list = typing.get_origin(hint) in (Sequence, list, tuple)
    if isinstance(value, tuple):
        item_hint = typing.get_args(hint)[0] if is_list else None
        return tuple(_read(item, name, item_hint, lengths) for item in value)
    if ops.is_tensorflow(value):
        check = arguments.length_check(hint)
        if check and not check.accepts(-1):
            if arguments.known(value) is None:
                lengths.append((name, value, check))
            else:
                check(name, value)  # A Variable may have changed since it was last checked.
        return ops.tensorflow_ops().read(value, as_sequence=is_list)
    kind: type = type(value)
    hints = arguments.hints_of(kind)
    return value._with(
        {key: _read(item, key, hints.get(key), lengths) for key, item in vars(value).items()}
    )


def _guarded(rate: Value, name: str, length: Value, check: arguments.Number) -> Value:
    """`rate` if the length is valid. Otherwise an error, or NaN under XLA, which drops asserts."""
    import tensorflow as tf

    length = tf.convert_to_tensor(length)
    valid = tf.reduce_all(check.accepts(length))
    message = f"{name} must be {check.wanted}. {arguments.CARDINALITY_HINT} Got:"
    with tf.control_dependencies([tf.raw_ops.Assert(condition=valid, data=[message, length])]):
        return tf.where(valid, rate, tf.constant(np.nan, rate.dtype))
