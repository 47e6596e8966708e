"""The kinds of argument that schedules take. Annotating a field with one gets it checked."""

import dataclasses
import functools
import inspect
import itertools
import math
import numbers
import sys
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np

from lr_decay import ops
from lr_decay.ops import Value
from lr_decay.schedules import lengths

Check: TypeAlias = Callable[[str, Any], Any]
"""Given an argument's name and value, returns the value in its stored form or raises."""

CARDINALITY_HINT = "tf.data reports -1 and -2 for an infinite and an unknown size."
_LARGEST = sys.float_info.max


class NotANumberError(TypeError, ValueError):
    """A string where a number belongs is as much a wrong value as a wrong type."""


@dataclasses.dataclass(frozen=True)
class Number:
    """A finite number that `accepts` passes; if `live`, also a TensorFlow tensor or Variable."""

    wanted: str
    accepts: Callable[[float], bool]
    counts_steps: bool = False
    live: bool = False

    def __call__(self, name: str, value: Any) -> Value:
        if not ops.is_number(value):
            value = ops.unwrap(value)
            if self.live and ops.is_tensorflow(value):
                return self._check_tensor(name, value)
            value = self._to_number(name, value)
        if not (abs(value) <= _LARGEST and self.accepts(value)):
            raise ValueError(f"{name} must be {self.wanted}, got {value!r}.{self._hint(value)}")
        return ops.tidy(value) if self.counts_steps else float(value)

    def _to_number(self, name: str, value: Any) -> float:
        if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            found = "no value" if value is None else f"{value!r} of type {type(value).__name__}"
            raise NotANumberError(f"{name} must be {self.wanted}, got {found}.")
        return int(value) if isinstance(value, numbers.Integral) else float(value)

    def _check_tensor(self, name: str, tensor: Value) -> Value:
        tensorflow = ops.tensorflow_ops()
        known = tensorflow.current_value(tensorflow.check(tensor, name))
        for number in () if known is None else known.flat:
            self(name, number)
        return tensor

    def _hint(self, value: float) -> str:
        return f" {CARDINALITY_HINT}" if self.counts_steps and value in (-1, -2) else ""


@dataclasses.dataclass(frozen=True)
class _Length(Number):
    """A number of steps, or text with a unit, which is kept until the run's sizes are known."""

    counts_steps: bool = True
    live: bool = True

    def __call__(self, name: str, value: Any) -> Value:
        if not isinstance(value, str):
            return Number.__call__(self, name, value)
        length = lengths.parse(value)
        if length is None:
            raise NotANumberError(
                f"{name} must be a length such as {lengths.EXAMPLES}, got {value!r:.60}."
            )
        if not isinstance(length, lengths.Measure):
            return Number.__call__(self, name, length)
        if not self.accepts(length.amount):
            raise ValueError(f"{name} must be {self.wanted}, got {value!r}.")
        return length


_live = functools.partial(Number, live=True)
_plain_steps = functools.partial(Number, counts_steps=True)

# For the fields of schedules: a number, or a TensorFlow tensor or Variable. The last three may
# also be text with a unit.
Rate: TypeAlias = Annotated[Value, _live("a finite number, 0 or more", lambda x: x >= 0)]
Factor: TypeAlias = Rate
Positive: TypeAlias = Annotated[Value, _live("a finite number above 0", lambda x: x > 0)]
Length: TypeAlias = Annotated[Value, _Length("a number of steps above 0", lambda x: x > 0)]
Steps: TypeAlias = Annotated[Value, _Length("a number of steps, 0 or more", lambda x: x >= 0)]
Offset: TypeAlias = Annotated[Value, _Length("a finite number of steps", math.isfinite)]

# For settings that only Python reads.
NonNegative: TypeAlias = Annotated[float, Number("a finite number, 0 or more", lambda x: x >= 0)]
AboveZero: TypeAlias = Annotated[float, Number("a finite number above 0", lambda x: x > 0)]
BelowOne: TypeAlias = Annotated[float, Number("at least 0 and below 1", lambda x: 0 <= x < 1)]
Share: TypeAlias = Annotated[float, Number("between 0 and 1", lambda x: 0 <= x <= 1)]
Count: TypeAlias = Annotated[
    int, _plain_steps("a whole number, 0 or more", lambda x: x >= 0 and x % 1 == 0)
]
PositiveCount: TypeAlias = Annotated[
    int, _plain_steps("a whole number above 0", lambda x: x > 0 and x % 1 == 0)
]


def _check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be true or false, got {value!r}.")
    return bool(value)


def _check_int(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    return int(value)


def _check_callable(name: str, value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"{name} must be callable, got {value!r}.")
    return value


def _check_choice(choices: tuple[str, ...], name: str, value: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")
    return value


def _check_instance(kind: type, name: str, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, got {value!r}.")
    return value


def _check_sequence(check_item: Check, name: str, values: Any) -> Any:
    values = ops.unwrap(values)
    if ops.is_tensorflow(values) and values.shape.rank and values.shape[0] is not None:
        return check_item(name, values)
    listed = isinstance(values, Iterable) and getattr(values, "shape", None) != ()
    if not listed or isinstance(values, str | dict | set) or ops.is_tensorflow(values):
        raise TypeError(f"{name} must be a list, got {values!r}.")
    items = tuple([check_item(f"{name}[{index}]", value) for index, value in enumerate(values)])
    return ops.Table(items) if all(map(ops.is_number, items)) else items


def _check_union(options: tuple[Any, ...]) -> Check:
    """The first option checks whatever is not `None` or of a class among the other options."""
    classes = tuple(option for option in options[1:] if isinstance(option, type))
    first, names = check_for(options[0]), [k.__name__ for k in classes if k is not types.NoneType]
    if isinstance(first, Number) and names:
        first = dataclasses.replace(first, wanted=f"{first.wanted}, or a {' or '.join(names)}")
    return lambda name, value: value if isinstance(value, classes) else first(name, value)


def check_for(hint: Any) -> Check:
    """The check that a type annotation stands for."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated and isinstance(parts[-1], Number):
        return parts[-1]
    if origin is Literal:
        return functools.partial(_check_choice, parts)
    if origin in (Sequence, list) or (origin is tuple and parts[1:] == (...,)):
        return functools.partial(_check_sequence, check_for(parts[0]))
    if origin in (typing.Union, types.UnionType):
        return _check_union(parts)
    if origin is Callable:
        return _check_callable
    if hint in _PLAIN_TYPES:
        return _PLAIN_TYPES[hint]
    if isinstance(hint, type) and hint is not Any:
        return functools.partial(_check_instance, hint)
    return lambda name, value: value


_PLAIN_TYPES: dict[Any, Check] = {
    bool: _check_flag,
    int: _check_int,
    float: Number("a finite number", math.isfinite),
}


def check(name: str, value: Any, hint: Any) -> Any:
    """`value` in its stored form, or an error that names it."""
    return check_for(hint)(name, value)


def hint_parts(hint: Any) -> list[Any]:
    """An annotation and all that it is made of, at any depth."""
    return [hint, *(part for inner in typing.get_args(hint) for part in hint_parts(inner))]


def length_check(hint: Any) -> Number | None:
    """The check of the length that an annotation stands for, alone or in a list, if it does."""
    return next((part for part in hint_parts(hint) if isinstance(part, _Length)), None)


@functools.cache
def hints_of(builder: Callable[..., Any]) -> dict[str, Any]:
    """The annotation of each argument of a dataclass or a function."""
    hints = typing.get_type_hints(builder, include_extras=True)
    return {name: hints.get(name, Any) for name in inspect.signature(builder).parameters}


@functools.cache
def required_by(builder: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(builder).parameters.values()
    return [parameter.name for parameter in parameters if parameter.default is parameter.empty]


@functools.cache
def checks_of(builder: Callable[..., Any]) -> dict[str, Check]:
    return {name: check_for(hint) for name, hint in hints_of(builder).items()}


P = ParamSpec("P")
R = TypeVar("R")


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Checks a function's arguments against their annotations, as a Schedule's are."""
    signature = inspect.signature(function)

    @ops.unconverted
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        given, checks = signature.bind(*args, **kwargs), checks_of(function)
        for name, value in given.arguments.items():
            given.arguments[name] = checks[name](name, value)
        return function(*given.args, **given.kwargs)

    return call


def known(value: Value) -> Any:
    """A parameter's present value in plain Python, or None if only a running graph has it."""
    if not ops.is_tensorflow(value):
        return value
    array = ops.tensorflow_ops().current_value(value)
    return None if array is None else array.tolist()


def check_intervals(boundaries: Any, name: str, items: Any) -> None:
    """Raises unless `boundaries` are sorted and have one of `items` on each side."""
    edges, count = (x.shape[0] if ops.is_tensorflow(x) else len(x) for x in (boundaries, items))
    if count != edges + 1:
        raise ValueError(
            f"{name} must be one longer than boundaries, got {count} {name} and {edges} boundaries."
        )
    values = boundaries
    if not isinstance(boundaries, ops.Table):
        values = list(filter(ops.is_number, map(known, known(boundaries) or ())))
    for earlier, later in itertools.pairwise(values):
        if later < earlier:
            raise ValueError(f"boundaries must be in rising order, got {earlier} before {later}.")
