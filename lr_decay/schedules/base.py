"""The Schedule: an immutable value that is a pure function of the step."""

import abc
import dataclasses
import functools
import typing
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from lr_decay import ops as backends
from lr_decay import schedules
from lr_decay.ops import PYTHON, Ops, Value, ops_for, unconverted, unwrap
from lr_decay.schedules import arguments, registry
from lr_decay.schedules.arguments import Factor, Offset, Rate, Steps

if TYPE_CHECKING:
    from lr_decay.ops.tensor import TensorOps
    from lr_decay.schedules.ramps import Shape


class Phase(NamedTuple):
    """A stretch of a schedule, which lasts until the next one starts."""

    start: float
    name: str


@unconverted
class Schedule(abc.ABC):
    """A learning rate for every step, on Python numbers, NumPy, TensorFlow, JAX and torch.

    A subclass is a frozen dataclass with a `formula`. Its annotations check its arguments, and it
    gets `repr`, equality, composition, files and every back end from here.

    >>> import dataclasses
    >>> from lr_decay.schedules import Length, Rate, Schedule
    >>> @dataclasses.dataclass(frozen=True)
    ... class HalfLife(Schedule):
    ...     learning_rate: Rate
    ...     steps: Length
    ...
    ...     def formula(self, step, ops):
    ...         return self.learning_rate * ops.pow(0.5, step / self.steps)
    >>> HalfLife(0.1, 100).warmup(10)(210)
    0.025
    """

    _live = False
    """Whether a parameter is a TensorFlow tensor or Variable, here or in a nested schedule."""

    def __init_subclass__(cls) -> None:
        # @dataclass leaves alone the methods that it finds in the class's own namespace.
        for method in ("__eq__", "__hash__", "__repr__"):
            if method not in vars(cls):
                setattr(cls, method, getattr(cls, method))
        registry.register(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if not dataclasses.is_dataclass(cls):
            raise TypeError(f"Decorate {cls.__name__} with @dataclasses.dataclass(frozen=True).")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, check in arguments.checks_of(type(self)).items():
            value = check(name, getattr(self, name))
            self._set(name, value)
            if _holds_tensors(value):
                self._set("_live", True)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    @abc.abstractmethod
    def formula(self, step: Value, ops: Ops) -> Value:
        """The rate at `step` >= 0, from arithmetic and `ops` alone, with no `if` on the step."""

    def _rate(self, step: Value, ops: Ops) -> Value:
        """The rate at any step: before step 0, the first one."""
        return self.formula(ops.maximum(step, 0), ops)

    def __call__(self, step: Value = None, dtype: Any = None) -> Value:
        """The rate at `step`, which may be a vector.

        A number gives a float, NumPy gives float64, and a tensor gives its framework's float32,
        unless `dtype` says otherwise.
        """
        if type(step) is int and step >= 0 and dtype is None and not self._live:
            return self.formula(step, PYTHON) + 0.0
        step = unwrap(step)
        ops = ops_for(step)
        if self._live:
            return self._call_live(step, dtype)
        number = ops.to_host(step)
        if number is not None:
            return ops.from_host(self._rate(number, PYTHON), dtype)
        return self._call_on_tensor(step, dtype, typing.cast("TensorOps", ops))

    def _call_on_tensor(self, step: Value, dtype: Any, ops: "TensorOps") -> Value:
        step = ops.enter(step)
        return ops.leave(self._rate(step, ops), step, dtype)

    def _call_live(self, step: Value, dtype: Any) -> Value:
        if not (isinstance(step, int | float | np.ndarray | np.generic) or _holds_tensors(step)):
            raise TypeError(
                "A schedule with TensorFlow tensors or Variables among its parameters cannot take "
                f"a step of type {type(step).__name__}. Build it from plain numbers."
            )
        return _read(self)._call_on_tensor(step, dtype, backends.tensorflow_ops())

    # Composition

    @unconverted
    def warmup(self, steps: Steps, start: Rate = 0.0) -> "Schedule":
        """A line from `start` to this schedule's first rate over `steps`, then this schedule."""
        warmed = schedules.Warmup(self, steps, start)
        return self if backends.is_number(warmed.steps) and warmed.steps == 0 else warmed

    @unconverted
    def then(self, other: "Schedule", at: Steps) -> "Schedule":
        """This schedule before step `at`, then `other`, which counts its steps from there."""
        arguments.check("other", other, Schedule)
        chain = schedules.Chain((self, other), (arguments.check("at", at, Steps),))
        return chain if len(chain.schedules) > 1 else chain.schedules[0]

    @unconverted
    def cooldown(
        self, at: Steps, steps: Steps, shape: "Shape" = "linear", end: Rate = 0.0
    ) -> "Schedule":
        """This schedule before step `at`, then from its rate there to `end` over `steps`."""
        return schedules.Cooldown(self, at, steps, shape, end)

    @unconverted
    def shift(self, steps: Offset) -> "Schedule":
        """This schedule as seen from `steps` later: step t gets the rate of step t + steps."""
        return schedules.Shift(self, steps)

    @unconverted
    def clip(self, min: Rate | None = None, max: Rate | None = None) -> "Schedule":
        """This schedule, kept between `min` and `max`."""
        return schedules.Clip(self, min, max)

    def __mul__(self, factor: "Factor | Schedule") -> "Schedule":
        return schedules.Product(self, factor)

    __rmul__ = __mul__

    # What previews ask

    def span(self) -> float:
        """How many steps show the whole shape: by default, the longest length among the fields."""
        hints = arguments.hints_of(type(self))
        lengths = [v for name, v in self.arguments().items() if arguments.counts_steps(hints[name])]
        return max(filter(backends.is_number, lengths), default=0)

    def phases(self) -> Iterator[Phase]:
        """The stretches that this schedule is made of, in order, the first from step 0."""
        yield Phase(0, registry.short_name(type(self)))

    def _repr_png_(self) -> bytes | None:
        return None if self._live else schedules.drawing.notebook_png(self)

    # A schedule as a value

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build this schedule."""
        return {name: getattr(self, name) for name in arguments.hints_of(type(self))}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schedule) or type(other) is not type(self):
            return NotImplemented
        if self._live or other._live:
            return self is other
        return self.arguments() == other.arguments()

    def __hash__(self) -> int:
        return id(self) if self._live else hash((type(self), *self.arguments().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._format_arguments()})"

    def _format_arguments(self, skip: int = 0) -> str:
        """The arguments as code, without the first `skip` and those left at their defaults."""
        return ", ".join(
            f"{field.name}={value!r}"
            for field in dataclasses.fields(typing.cast(Any, self))[skip:]
            if field.init
            and (_holds_tensors(value := getattr(self, field.name)) or value != field.default)
        )


def _holds_tensors(value: Any) -> bool:
    if backends.is_number(value) or isinstance(value, backends.Table):
        return False
    if isinstance(value, tuple):
        return any(map(_holds_tensors, value))
    return value._live if isinstance(value, Schedule) else backends.is_tensorflow(value)


def _read(value: Any, hint: Any = None) -> Any:
    """A copy with each tensor parameter read now, in float64, so formulas need not know of them."""
    if not _holds_tensors(value):
        return value
    if isinstance(value, tuple):
        return tuple(map(_read, value))
    if not isinstance(value, Schedule):
        is_list = typing.get_origin(hint) in (Sequence, list, tuple)
        return backends.tensorflow_ops().read(value, as_sequence=is_list)
    copy = object.__new__(type(value))
    for name, attribute in vars(value).items():
        # What was derived from the parameters is derived again, from their present values.
        if not isinstance(getattr(type(value), name, None), functools.cached_property):
            copy._set(name, attribute)
    for name, field_hint in arguments.hints_of(type(value)).items():
        copy._set(name, _read(getattr(value, name), field_hint))
    return copy
