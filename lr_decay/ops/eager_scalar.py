"""Makes an eager float32 scalar through DLPack, in a quarter of the time of `tf.constant`."""

import numpy as np
import tensorflow as tf

# TensorFlow uses DLPack memory in place, and its kernels abort unless that is aligned.
_ALIGNMENT = 64
_CELLS_PER_BLOCK = 64

_unused_cells: list[np.ndarray] = []
# Freeing a cell takes the GIL, which a thread that waits for an asynchronous op may hold, so that
# op must not be the last to use it. Asking for the mode is slow: we ask once for each block, and
# keep its tensors alive until then.
_kept: list[tf.Tensor] = []
_from_dlpack = tf.experimental.dlpack.from_dlpack
_is_synchronous = tf.config.experimental.get_synchronous_execution


def float32_scalar(value: float) -> tf.Tensor:
    try:
        cell = _unused_cells.pop()
    except IndexError:
        if not _is_synchronous():
            return tf.constant(value, tf.float32)
        _kept.clear()
        cell, *others = _new_cells()
        _unused_cells.extend(others)
    cell[()] = value
    tensor = _from_dlpack(cell.__dlpack__())
    _kept.append(tensor)
    return tensor


def _new_cells() -> list[np.ndarray]:
    """Aligned 0-d views of one block. Each is written once; the block goes with its last tensor."""
    stride = _ALIGNMENT // 4
    cells = aligned_floats(stride * _CELLS_PER_BLOCK)[::stride]
    return [cells[index, ...] for index in range(_CELLS_PER_BLOCK)]


def aligned_floats(count: int) -> np.ndarray:
    """float32 memory that TensorFlow can use in place."""
    block = np.empty(4 * count + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][: 4 * count].view(np.float32)
