"""NumPy, JAX and torch, through the array API standard."""

from collections.abc import Callable, Sequence
from typing import Any

import array_api_compat
import numpy as np

from lr_decay.ops.python import PYTHON, RateInPhase, Value, is_number
from lr_decay.ops.tensor import TensorOps


class ArrayOps(TensorOps):
    """Computes in float64, which also holds every whole step up to 2**53 exactly."""

    def __init__(self, namespace: Any, device: Any = None) -> None:
        self.xp = namespace
        self.device = device

    def apply(self, function: str, *operands: Value) -> Value:
        return getattr(self.xp, function)(*map(self.lift, operands))

    def lift(self, value: Value) -> Value:
        """A Python number or a NumPy table as this framework's array."""
        if is_number(value) or isinstance(value, np.ndarray):
            return self.xp.asarray(value, dtype=self.xp.float64, device=self.device)
        return value

    def real(self, x: Value) -> Value:
        return float(x) if is_number(x) else self.xp.astype(x, self.xp.float64, copy=False)

    def enter(self, step: Value) -> Value:
        if self.xp.isdtype(step.dtype, ("bool", "complex floating")):
            raise TypeError(f"step must hold integers or floats, got dtype {step.dtype}.")
        return self.real(step)

    def leave(self, rate: Value, step: Value, dtype: Any) -> Value:
        if is_number(rate):
            rate = self.lift(float(rate)) + self.xp.zeros_like(step)
        dtype = getattr(self.xp, dtype) if isinstance(dtype, str) else dtype
        return self.xp.astype(rate, self.xp.float32 if dtype is None else dtype, copy=False)

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if type(condition) is bool:
            return if_true if condition else if_false
        return self.xp.where(condition, self.lift(if_true), self.lift(if_false))

    def search(self, boundaries: Any, step: Value, inclusive: bool) -> Value:
        if is_number(step):
            return PYTHON.search(boundaries, step, inclusive)
        side = "right" if inclusive else "left"
        return self.xp.searchsorted(self.lift(boundaries.array), step, side=side)

    def take(self, values: Any, index: Value) -> Value:
        return values[index] if is_number(index) else self.lift(values.array)[index]

    def word(self, step: Value) -> Value:
        if is_number(step):
            return PYTHON.word(step)
        return self.wrap(self.xp.astype(step, self.xp.int64))


class NumpyOps(ArrayOps):
    """NumPy is never traced, so it may look at the steps to save work."""

    def __init__(self) -> None:
        super().__init__(np)

    def lift(self, value: Value) -> Value:
        return value

    def real(self, x: Value) -> Value:
        return float(x) if is_number(x) else x.astype(np.float64, copy=False)

    def pow(self, base: Value, exponent: Value) -> Value:
        if is_number(base) and is_number(exponent):
            return PYTHON.pow(base, exponent)
        with np.errstate(over="ignore"):
            return base**exponent

    def word(self, step: Value) -> Value:
        return PYTHON.word(step) if is_number(step) else self.wrap(step.astype(np.int64))

    def to_host(self, step: Value) -> float | None:
        if step.dtype.kind not in "iuf":
            raise TypeError(f"step must hold integers or floats, got dtype {step.dtype}.")
        return None if step.ndim else PYTHON.to_host(step.item())

    def from_host(self, rate: float, dtype: Any) -> Value:
        return np.dtype(dtype).type(rate)

    def enter(self, step: Value) -> Value:
        return self.real(step)

    def leave(self, rate: Value, step: Value, dtype: Any) -> Value:
        return np.full(step.shape, rate, dtype or float)

    def switch(self, step: Value, boundaries: Sequence[Value], phase: RateInPhase) -> Value:
        if is_number(step):
            return PYTHON.switch(step, boundaries, phase)
        # Each phase sees its own steps alone, so a long chain costs little more than a short one.
        indices = np.searchsorted(boundaries, step, side="right")
        rate = np.empty(step.shape)
        for index in np.flatnonzero(np.bincount(indices.ravel())).tolist():
            inside = indices == index
            rate[inside] = phase(index, step[inside] - (index and boundaries[index - 1]), self)
        return rate


class TorchOps(ArrayOps):
    def to_host(self, step: Value) -> float | None:
        import torch

        recording = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if (
            recording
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
        import torch

        dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
        return torch.scalar_tensor(rate, dtype=dtype or torch.float32, device="cpu")


class Narrow32Ops(ArrayOps):
    """JAX without x64. float32 cannot count past 2**24, so integer steps stay integers."""

    exact_up_to = 2**31 - 1

    def lift(self, value: Value) -> Value:
        return self.xp.asarray(value)

    def real(self, x: Value) -> Value:
        return float(x) if is_number(x) else self.xp.astype(x, self.xp.float32)

    def enter(self, step: Value) -> Value:
        as_float = super().enter(step)
        return self.xp.astype(step, self.xp.int32) if self._is_whole(step) else as_float

    def add_steps(self, step: Value, offset: Value) -> Value:
        if is_number(step) or abs(offset) > self.exact_up_to:
            return step + offset
        whole = int(offset)
        if whole > 0 and self._is_whole(step):
            step = self.minimum(step, self.exact_up_to - whole)
        return step + whole if whole == offset else step + whole + (offset - whole)

    def search(self, boundaries: Any, step: Value, inclusive: bool) -> Value:
        if is_number(step) or not self._is_whole(step):
            return super().search(boundaries, step, inclusive)
        whole = (np.ceil if inclusive else np.floor)(boundaries.array)
        reachable = whole[whole <= self.exact_up_to].clip(-self.exact_up_to, None).astype(np.int32)
        # JAX's binary search is a loop, which pays only on long tables.
        method = "compare_all" if len(reachable) <= 32 else "scan"
        return self.xp.searchsorted(
            reachable, step, "right" if inclusive else "left", method=method
        )

    def word(self, step: Value) -> Value:
        return PYTHON.word(step) if is_number(step) else self.xp.astype(step, self.xp.uint32)

    def wrap(self, product: Value) -> Value:
        return PYTHON.wrap(product) if is_number(product) else product

    def _is_whole(self, array: Value) -> bool:
        return self.xp.isdtype(array.dtype, "integral")


NUMPY = NumpyOps()


def chooser_for(example: Value) -> Callable[[Value], ArrayOps]:
    """The function that gives the back end for arrays of `example`'s type."""
    namespace = array_api_compat.array_namespace(example)
    if array_api_compat.is_jax_namespace(namespace):
        # Asked on each call, since x64 can be switched at any time.
        wide, narrow = ArrayOps(namespace), Narrow32Ops(namespace)
        return lambda _: wide if namespace.result_type(float) == namespace.float64 else narrow
    kind = TorchOps if array_api_compat.is_torch_namespace(namespace) else ArrayOps
    return lambda step: kind(namespace, step.device)
