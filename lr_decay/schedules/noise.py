"""Normal noise as a pure function of a seed and a counter.

The frameworks' own generators differ from each other, and TensorFlow's differs under XLA.
"""

import functools
import hashlib
import math

from lr_decay.ops import Ops, Value

_TO_ANGLE = 0x2C9277B5


@functools.lru_cache
def _key(seed: int) -> int:
    """An odd multiplier of 31 bits."""
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4], "big") >> 2 | 2**30 + 1


def normal(seed: int, counter: Value, variance: Value, ops: Ops) -> Value:
    """A draw with mean 0 for each whole `counter` from 1: a middle-square hash, then Box-Muller."""
    word = ops.wrap(ops.word(counter) * _key(seed))
    word ^= word >> 15
    word = ops.wrap(word * word)
    # 24 bits, which float32 holds exactly: the logarithm would magnify any rounding.
    log_uniform = ops.log1p(ops.real(word >> 8) * -(2.0**-24))
    angle = ops.real(ops.wrap(word * _TO_ANGLE)) * (math.pi * 2.0**-32)
    return ops.sqrt(-2 * variance * log_uniform) * ops.cos(angle)
