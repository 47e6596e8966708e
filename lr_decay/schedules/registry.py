"""The names that schedules and recipes go by in files and on the command line."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

Builder = TypeVar("Builder", bound=Callable[..., Any])

_BUILDERS: dict[str, dict[str, Callable[..., Any]]] = {}
"""By short name, then by module. Ours are defined first, so they keep their short names."""

_WATCHERS: list[Callable[[Any], object]] = []


def short_name(builder: Callable[..., Any]) -> str:
    return _snake_case(builder.__name__)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[- ]", "_", name).lower()


def register(builder: Builder) -> Builder:
    if not builder.__name__.startswith("_"):
        _BUILDERS.setdefault(short_name(builder), {})[builder.__module__] = builder
        for watcher in _WATCHERS:
            watcher(builder)
    return builder


def for_each(watcher: Callable[[Any], object]) -> None:
    """Calls `watcher` with every kind of schedule, now and whenever another is defined."""
    _WATCHERS.append(watcher)
    for by_module in _BUILDERS.values():
        for builder in by_module.values():
            watcher(builder)


def builders() -> dict[str, Callable[..., Any]]:
    """Each name that means exactly one builder. Users' namesakes are told apart by module."""
    names = {}
    for name, by_module in _BUILDERS.items():
        for module, builder in by_module.items():
            if len(by_module) == 1 or module.startswith("lr_decay."):
                names[name] = builder
            if not module.startswith("lr_decay."):
                names[f"{module}.{name}"] = builder
    return names


def find(name: str) -> Callable[..., Any] | None:
    """The builder with this name in files, this class name, or this name as a decay function."""
    known, snake = builders(), _snake_case(name)
    return known.get(name) or known.get(snake) or known.get(snake.replace("_decay", ""))


def name_of(builder: Callable[..., Any]) -> str:
    name = short_name(builder)
    if len(_BUILDERS.get(name, ())) == 1 or builder.__module__.startswith("lr_decay."):
        return name
    return f"{builder.__module__}.{name}"
