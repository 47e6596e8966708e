"""Finds the back end for a value without importing any framework to ask it."""

import functools
import numbers
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lr_decay.ops.python import PYTHON, Ops, Value

if TYPE_CHECKING:
    from lr_decay.ops.tensorflow import TensorFlowOps


def _is_a(kind: type, module: str, *class_names: str) -> bool:
    framework = sys.modules.get(module)
    return bool(framework) and issubclass(kind, tuple(getattr(framework, n) for n in class_names))


@functools.cache
def _is_keras_variable(kind: type) -> bool:
    return _is_a(kind, "keras", "Variable")


def unwrap(value: Value) -> Value:
    """What a `keras.Variable` holds on its back end; anything else as it is."""
    kind: type = type(value)
    return value.value if _is_keras_variable(kind) else value


def is_tensorflow(value: Value) -> bool:
    return _is_a(type(value), "tensorflow", "Tensor", "Variable")


def tensorflow_ops() -> "TensorFlowOps":
    from lr_decay.ops.tensorflow import TENSORFLOW

    return TENSORFLOW


_CHOOSERS: dict[type, Callable[[Value], Ops]] = {}


def ops_for(step: Value) -> Ops:
    """The back end that computes on `step`."""
    try:
        choose = _CHOOSERS[type(step)]
    except KeyError:
        choose = _CHOOSERS[type(step)] = _chooser_for(step)
    return choose(step)


def _chooser_for(step: Value) -> Callable[[Value], Ops]:
    if step is None:
        raise TypeError(
            "step must be given. A Keras optimizer passes one only to its own kind of schedule: "
            "wrap this one in lr_decay.keras.KerasSchedule, or use a ScheduledOptimizer."
        )
    if is_tensorflow(step):
        tensorflow = tensorflow_ops()
        return lambda _: tensorflow
    if isinstance(step, numbers.Real) and not isinstance(step, bool | np.generic):
        return lambda _: PYTHON

    from lr_decay.ops import array_api

    if isinstance(step, np.ndarray | np.generic):
        return lambda _: array_api.NUMPY
    if array_api.array_api_compat.is_array_api_obj(step):
        return array_api.chooser_for(step)
    raise TypeError(
        f"step must be a number, an array or a tensor, got {step!r}. "
        "For several steps, pass a NumPy array."
    )
