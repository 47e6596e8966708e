"""Finds the back end for a value without importing any framework to ask it."""

import numbers
from collections.abc import Callable
from sys import modules
from typing import TYPE_CHECKING

import numpy as np

from lr_decay.ops.array_api import NUMPY, ArrayOps
from lr_decay.ops.python import PYTHON, Ops, Value

if TYPE_CHECKING:
    from lr_decay.ops.tensorflow import TensorFlowOps


def _is_a(value: Value, module: str, class_name: str) -> bool:
    return module in modules and isinstance(value, getattr(modules[module], class_name, ()))


def unwrap(value: Value) -> Value:
    """What a `keras.Variable` holds on its back end; anything else as it is."""
    return value.value if _is_a(value, "keras", "Variable") else value


def is_tensorflow(value: Value) -> bool:
    return _is_a(value, "tensorflow", "Tensor") or _is_a(value, "tensorflow", "Variable")


def tensorflow_ops() -> "TensorFlowOps":
    from lr_decay.ops.tensorflow import TENSORFLOW

    return TENSORFLOW


_CHOOSERS: dict[type, Callable[[Value], Ops]] = {}


def ops_for(step: Value) -> Ops:
    """The back end that computes on `step`."""
    if _is_a(step, "torch", "Tensor"):
        # Not through the table, which torch.compile would watch, and recompile when it grows.
        return _torch_ops()
    choose = _CHOOSERS.get(type(step))
    if choose is None:
        choose = _CHOOSERS[type(step)] = _chooser_for(step)
    return choose(step)


def _torch_ops() -> Ops:
    import lr_decay.ops.torch

    return lr_decay.ops.torch.TORCH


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
    if isinstance(step, np.ndarray | np.generic):
        return lambda _: NUMPY

    import array_api_compat

    if array_api_compat.is_jax_array(step):
        from lr_decay.ops import jax

        return jax.ops_for
    if array_api_compat.is_array_api_obj(step):
        namespace = array_api_compat.array_namespace(step)
        return lambda step: ArrayOps(namespace, step.device)
    raise TypeError(
        f"step must be a number, an array or a tensor, got {step!r}. "
        "For several steps, pass a NumPy array."
    )
