"""NumPy, and what JAX and torch share with it through the array API standard."""

from collections.abc import Sequence
from typing import Any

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
        return self.search_array(boundaries.array, step, inclusive)

    def search_array(self, boundaries: np.ndarray, step: Value, inclusive: bool) -> Value:
        side = "right" if inclusive else "left"
        return self.xp.searchsorted(self.lift(boundaries), step, side=side)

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


NUMPY = NumpyOps()
