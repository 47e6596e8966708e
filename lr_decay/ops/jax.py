"""JAX, in 32 bits unless x64 is on."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lr_decay.ops.array_api import ArrayOps
from lr_decay.ops.narrow import NarrowOps
from lr_decay.ops.python import PYTHON, Value, is_number


class JaxOps(ArrayOps):
    def evaluate(self, schedule: Any, step: Value, dtype: Any) -> Value:
        evaluate = functools.partial(super().evaluate, schedule, dtype=dtype)
        sharding = getattr(jax.typeof(step), "sharding", None) if hasattr(jax, "typeof") else None
        if sharding is None or not any(sharding.spec):
            return evaluate(step)
        # Under explicit sharding JAX will not guess how a lookup in a table is to be split.
        return jax.sharding.auto_axes(evaluate, out_sharding=sharding)(step)

    def search_array(self, boundaries: np.ndarray, step: Value, inclusive: bool) -> Value:
        # JAX's binary search is a loop, which pays only on long tables.
        method = "compare_all" if len(boundaries) <= 32 else "scan"
        side = "right" if inclusive else "left"
        return jnp.searchsorted(self.lift(boundaries), step, side, method=method)


class NarrowJaxOps(JaxOps, NarrowOps):
    """There is no int64 either, so words are uint32, which wraps by itself."""

    def word(self, step: Value) -> Value:
        return PYTHON.word(step) if is_number(step) else jnp.astype(step, jnp.uint32)

    def wrap(self, product: Value) -> Value:
        return PYTHON.wrap(product) if is_number(product) else product


_WIDE, _NARROW = JaxOps(jnp), NarrowJaxOps(jnp)


def ops_for(step: Value) -> ArrayOps:
    # Asked on each call, since x64 can be switched at any time.
    return _WIDE if jnp.result_type(float) == jnp.float64 else _NARROW
