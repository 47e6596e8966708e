"""Normal noise as a pure function of a seed and a step.

The frameworks' own generators differ from each other, and TensorFlow's differs under XLA.
"""

import functools
import hashlib
import math

from lr_decay.ops import Ops, Value

# Odd, so that each round is a bijection on words, and below 2**31, so that int64 cannot overflow.
_ROUNDS = ((0x21F0AAAD, 15), (0x735A2D97, 15))
_TO_RADIUS, _TO_ANGLE = 0x2C9277B5, 0x7FEB352D


@functools.lru_cache
def _key(seed: int) -> int:
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4], "big") >> 1


def normal(seed: int, step: Value, variance: Value, ops: Ops) -> Value:
    """One draw with mean 0 for each whole step: a counter hash, then the Box-Muller transform."""
    word = ops.word(step) ^ _key(seed)
    for multiplier, bits in _ROUNDS:
        word = ops.wrap(word * multiplier)
        word ^= ops.shift_right(word, bits)
    # 24 bits, which float32 holds exactly: the logarithm would magnify any rounding near 1.
    uniform = (ops.real(ops.shift_right(ops.wrap(word * _TO_RADIUS), 8)) + 1) * 2.0**-24
    angle = ops.real(ops.wrap(word * _TO_ANGLE)) * (math.pi * 2.0**-32)
    return ops.sqrt(-2 * variance * ops.log(uniform)) * ops.cos(angle)
