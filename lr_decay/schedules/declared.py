"""What a schedule gets from declaring its fields: checks, equality, `repr` and pickling."""

import abc
import dataclasses
import functools
import typing
from typing import Any, Self

from lr_decay.ops import Table, is_number
from lr_decay.schedules import arguments, live
from lr_decay.schedules.advice import advice_for
from lr_decay.schedules.lengths import Measure


class Declared(abc.ABC):  # noqa: B024 (Schedule adds the abstract method.)
    """The base of frozen dataclasses that are nothing but their checked arguments."""

    _live = False
    """Whether a parameter is a TensorFlow tensor or Variable, here or in a nested schedule."""

    def __init_subclass__(cls) -> None:
        # @dataclass leaves alone the methods that it finds in the class's own namespace.
        for method in ("__eq__", "__hash__", "__repr__"):
            if method not in vars(cls):
                setattr(cls, method, getattr(cls, method))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if not dataclasses.is_dataclass(cls):
            raise TypeError(f"Decorate {cls.__name__} with @dataclasses.dataclass(frozen=True).")
        for key, value in kwargs.items():
            if advice := advice_for(cls, key, value):
                raise TypeError(advice)
        return super().__new__(cls)

    def _check_arguments(self) -> list[Any]:
        """Checks each against its annotation. Returns those that are not plain numbers."""
        others = []
        for name, check in arguments.checks_of(type(self)).items():
            value = check(name, getattr(self, name))
            self._set(name, value)
            if not is_number(value):
                others.append(value)
                if live.holds_tensors(value):
                    self._set("_live", True)
        return others

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _with(self, attributes: dict[str, Any]) -> Self:
        """A copy with unchecked values, such as tensors, on which to run `formula`."""
        copy = object.__new__(type(self))
        for name, value in (vars(self) | attributes).items():
            # What was derived from the old values is derived again.
            if not isinstance(getattr(type(self), name, None), functools.cached_property):
                copy._set(name, value)
        return copy

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build this schedule."""
        return {name: getattr(self, name) for name in arguments.hints_of(type(self))}

    def _written(self) -> dict[str, Any]:
        """The arguments to store, which may say more than `arguments`."""
        return self.arguments()

    def _identity(self) -> tuple[Any, ...]:
        return (type(self), *self.arguments().values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Declared):
            return NotImplemented
        if self._live or other._live:
            return self is other
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return id(self) if self._live else hash(self._identity())

    def __getstate__(self) -> dict[str, Any]:
        """Only the arguments, in built-in types, which a restricted unpickler accepts."""
        return {name: _built_in(value) for name, value in self._written().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = arguments.hints_of(type(self))
        type(self).__init__(self, **{name: state[name] for name in names if name in state})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._format_arguments()})"

    def _format_arguments(self, skip: int = 0) -> str:
        """The arguments as code, without the first `skip` and those left at their defaults."""
        return ", ".join(
            f"{field.name}={value!r}"
            for field in dataclasses.fields(typing.cast(Any, self))[skip:]
            if field.init
            and (live.holds_tensors(value := getattr(self, field.name)) or value != field.default)
        )


def _built_in(value: Any) -> Any:
    if type(value) is tuple or isinstance(value, Table):
        return tuple(map(_built_in, value))
    return str(value) if isinstance(value, Measure) else value
