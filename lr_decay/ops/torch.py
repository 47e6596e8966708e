"""torch: eager, compiled, and on devices without float64."""

import functools
import weakref
from typing import Any

import array_api_compat.torch
import torch

from lr_decay.ops.array_api import ArrayOps
from lr_decay.ops.narrow import NarrowOps
from lr_decay.ops.python import Value, is_number

_COMPILER_TAKES_OBJECTS = torch.__version__ >= "2.13"
_COMPILED: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class TorchOps(ArrayOps):
    """Takes every tensor, and hands what needs the framework's ops to the form for its device."""

    def __init__(self) -> None:
        super().__init__(array_api_compat.torch)

    def to_host(self, step: Value) -> float | None:
        if (
            torch.compiler.is_compiling()
            or torch.jit.is_tracing()
            or step.ndim
            or not step.is_cpu
            or step.dtype not in (torch.int32, torch.int64)
        ):
            return None
        try:
            return step.item()
        except RuntimeError:
            return None  # Under torch.vmap a scalar stands for a whole batch.

    def from_host(self, rate: float, dtype: Any) -> Value:
        dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
        return torch.scalar_tensor(rate, dtype=dtype or torch.float32, device="cpu")

    def evaluate(self, schedule: Any, step: Value, dtype: Any) -> Value:
        if not torch.compiler.is_dynamo_compiling():
            return _evaluate(schedule, step, dtype)
        if _COMPILER_TAKES_OBJECTS and (key := _key_for(schedule)):
            return _evaluate_by_key(key, step, dtype)
        return _evaluate_between_graphs(schedule, step, dtype)


class WideTorchOps(ArrayOps):
    """For one device."""

    def take(self, values: Any, index: Value) -> Value:
        if is_number(index):
            return values[index]
        # Indexing with a scalar tensor would read it, which stalls a device and ends a trace.
        return self.lift(values.array).index_select(0, index.reshape(-1)).reshape(index.shape)


class NarrowTorchOps(WideTorchOps, NarrowOps):
    """For a device without float64."""


@functools.cache
def _ops_on(device: torch.device) -> ArrayOps:
    return (WideTorchOps if _has_float64(device) else NarrowTorchOps)(
        array_api_compat.torch, device
    )


def _has_float64(device: torch.device) -> bool:
    if device.type == "xpu":
        return torch.xpu.get_device_properties(device).has_fp64
    return device.type != "mps"


def _evaluate(schedule: Any, step: Value, dtype: Any) -> Value:
    return _ops_on(step.device).evaluate(schedule, step, dtype)


# torch.compile reads Python itself, and cannot follow the caches and fractions of our formulas. So
# it is handed one call, which it traces by running it. That call can take a number, but no object.


@torch.compiler.assume_constant_result
def _key_for(schedule: Any) -> int | None:
    if not vars(schedule):
        return None  # One that the compiled function itself builds is still an empty shell.
    _COMPILED[id(schedule)] = schedule
    return id(schedule)


@torch.compiler.allow_in_graph
def _evaluate_by_key(key: int, step: Value, dtype: Any) -> Value:
    return _evaluate(_COMPILED[key], step, dtype)


_evaluate_between_graphs = torch.compiler.disable(_evaluate)

TORCH = TorchOps()
