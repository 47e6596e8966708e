"""The operations that formulas use, for Python numbers, array-API arrays and TensorFlow.

The step's type chooses the back end. A framework is imported only if the caller already has.
"""

from lr_decay.ops.autograph import unconverted
from lr_decay.ops.dispatch import is_tensorflow, ops_for, tensorflow_ops, unwrap
from lr_decay.ops.python import PYTHON, Ops, Table, Value, as_typed, is_number, tidy

__all__ = [
    "PYTHON",
    "Ops",
    "Table",
    "Value",
    "as_typed",
    "is_number",
    "is_tensorflow",
    "ops_for",
    "tensorflow_ops",
    "tidy",
    "unconverted",
    "unwrap",
]
