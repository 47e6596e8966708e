"""Schedules for other frameworks and trainers. Each module needs the extra of its own name."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name not in ("lightning", "paddle", "tf_keras", "torch", "transformers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
