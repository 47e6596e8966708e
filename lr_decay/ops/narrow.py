"""Arrays on a device without float64: JAX by default, and torch on Apple's GPUs."""

from typing import Any

import numpy as np

from lr_decay.ops.array_api import ArrayOps
from lr_decay.ops.python import Value, is_number


class NarrowOps(ArrayOps):
    """Computes in float32. That cannot count past 2**24, so integer steps stay integers."""

    exact_up_to = 2**31 - 1

    def lift(self, value: Value) -> Value:
        if not (is_number(value) or isinstance(value, np.ndarray)):
            return value
        host = np.asarray(value)
        whole = host.dtype.kind == "i" and np.all(abs(host) <= self.exact_up_to)
        with np.errstate(over="ignore"):
            host = host.astype(np.int32 if whole else np.float32)
        return self.xp.asarray(host, device=self.device)

    def real(self, x: Value) -> Value:
        return float(x) if is_number(x) else self.xp.astype(x, self.xp.float32)

    def enter(self, step: Value) -> Value:
        as_float = super().enter(step)
        if not self._is_whole(step):
            return as_float
        if self.xp.iinfo(step.dtype).max > self.exact_up_to:
            lowest = max(self.xp.iinfo(step.dtype).min, -self.exact_up_to)
            step = self.xp.clip(step, lowest, self.exact_up_to)
        return self.xp.astype(step, self.xp.int32)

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
        reachable = whole[whole <= self.exact_up_to].clip(-self.exact_up_to, None)
        return self.search_array(reachable.astype(np.int32), step, inclusive)

    def _is_whole(self, array: Value) -> bool:
        return self.xp.isdtype(array.dtype, "integral")
