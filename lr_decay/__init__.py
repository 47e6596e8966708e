"""Learning-rate schedules for TensorFlow and Keras.

`convert` and the nine `tf.compat.v1.train` decay functions live here. They and the subpackages are
loaded on first use, so `import lr_decay` imports no framework.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lr_decay.conversion import convert
    from lr_decay.train.functions import (
        cosine_decay,
        cosine_decay_restarts,
        exponential_decay,
        inverse_time_decay,
        linear_cosine_decay,
        natural_exp_decay,
        noisy_linear_cosine_decay,
        piecewise_constant,
        piecewise_constant_decay,
        polynomial_decay,
    )

__all__ = [
    "convert",
    "cosine_decay",
    "cosine_decay_restarts",
    "exponential_decay",
    "inverse_time_decay",
    "linear_cosine_decay",
    "natural_exp_decay",
    "noisy_linear_cosine_decay",
    "piecewise_constant",
    "piecewise_constant_decay",
    "polynomial_decay",
]
_SUBPACKAGES = ["adapters", "analysis", "config", "keras", "optimizers", "schedules", "stateful"]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"lr_decay.{name}")
    if name in __all__:
        home = "conversion" if name == "convert" else "train.functions"
        globals()[name] = getattr(importlib.import_module(f"lr_decay.{home}"), name)
        return globals()[name]
    raise AttributeError(f"module 'lr_decay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
