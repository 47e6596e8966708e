"""Schedules for other frameworks' optimizers. Each module needs the extra of its own name."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name not in ("paddle", "tf_keras", "torch"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
