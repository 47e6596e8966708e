"""Makes an eager float32 scalar through DLPack, in a quarter of the time of `tf.constant`."""

import numpy as np
import tensorflow as tf

# TensorFlow uses DLPack memory in place, and its kernels abort unless that is aligned.
_ALIGNMENT = 64
_CELLS_PER_BLOCK = 64

_unused_cells: list[np.ndarray] = []
_from_dlpack = tf.experimental.dlpack.from_dlpack
_is_synchronous = tf.config.experimental.get_synchronous_execution


def float32_scalar(value: float) -> tf.Tensor:
    if not _is_synchronous():
        # Freeing a cell takes the GIL, which a thread that waits for an asynchronous op may hold.
        return tf.constant(value, tf.float32)
    try:
        cell = _unused_cells.pop()
    except IndexError:
        cell, *others = _new_cells()
        _unused_cells.extend(others)
    cell[()] = value
    return _from_dlpack(cell.__dlpack__())


def _new_cells() -> list[np.ndarray]:
    """Aligned 0-d views of one block. Each is written once; the block goes with its last tensor."""
    block = np.empty(_ALIGNMENT * (_CELLS_PER_BLOCK + 1), np.uint8)
    aligned = block[-block.ctypes.data % _ALIGNMENT :][: _ALIGNMENT * _CELLS_PER_BLOCK]
    cells = aligned.view(np.float32)[:: _ALIGNMENT // 4]
    return [cells[index, ...] for index in range(_CELLS_PER_BLOCK)]
