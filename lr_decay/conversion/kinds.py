"""Tells whose an object is without importing that library."""

from typing import Any


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def defined_in(thing: Any, *packages: str) -> bool:
    """Whether the object's own class is from one of `packages`. A user's subclass may differ."""
    return _package(type(thing)) in packages


def derives_from(thing: Any, *packages: str) -> bool:
    return any(_package(kind) in packages for kind in type(thing).__mro__)
