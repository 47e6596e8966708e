"""The Schedule: an immutable value that is a pure function of the step."""

import abc
import dataclasses
import functools
import typing
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from lr_decay import schedules
from lr_decay.ops import PYTHON, Ops, Table, Value, is_number, ops_for, unconverted, unwrap
from lr_decay.schedules import arguments, live, registry
from lr_decay.schedules.advice import advice_for
from lr_decay.schedules.arguments import Factor, Offset, Rate, Steps
from lr_decay.schedules.lengths import SIZE_OF, Measure
from lr_decay.schedules.sizes import Sizes

if TYPE_CHECKING:
    from lr_decay.ops.tensor import TensorOps
    from lr_decay.schedules.ramps import Shape


class Phase(NamedTuple):
    """A stretch of a schedule, which lasts until the next one starts.

    `Schedule.phases` yields them, and `lr-decay show` lists them.

    Args:
        start: Its first step.
        name: What to call it.

    >>> from lr_decay.schedules import Cosine
    >>> list(Cosine(0.1, 90).warmup(10).phases())
    [Phase(start=0, name='warmup'), Phase(start=10, name='cosine')]
    """

    start: float
    name: str


@unconverted
class Schedule(abc.ABC):
    """A learning rate for every step, on Python numbers, NumPy, TensorFlow, JAX and torch.

    A schedule is an immutable value. Call it with a step for the rate, build on it with `warmup`,
    `then`, `cooldown`, `shift`, `clip` and `*`, and fit it to a run with `bind`.

    To make your own, write a frozen dataclass with a `formula`. Its annotations check its
    arguments, and it gets lengths with units, `repr`, equality, files and every back end from here.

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

    missing_sizes = frozenset[str]()
    """The arguments of `bind` that this schedule still needs. It gives rates once this is empty."""

    _live = False
    """Whether a parameter is a TensorFlow tensor or Variable, here or in a nested schedule."""

    _shares = dict[str, Any]()
    """The arguments that were written as shares of this schedule's own `total_steps`."""

    def __init_subclass__(cls) -> None:
        # @dataclass leaves alone the methods that it finds in the class's own namespace.
        for method in ("__eq__", "__hash__", "__repr__"):
            if method not in vars(cls):
                setattr(cls, method, getattr(cls, method))
        if own := vars(cls).get("__post_init__"):
            cls.__post_init__ = _once_bound(own)  # type: ignore[method-assign,assignment]
        registry.register(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if not dataclasses.is_dataclass(cls):
            raise TypeError(f"Decorate {cls.__name__} with @dataclasses.dataclass(frozen=True).")
        for key, value in kwargs.items():
            if advice := advice_for(cls, key, value):
                raise TypeError(advice)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        plain = True
        for name, check in arguments.checks_of(type(self)).items():
            value = check(name, getattr(self, name))
            self._set(name, value)
            if not is_number(value):
                plain = plain and not _sizes_needed(value)
                if live.holds_tensors(value):
                    self._set("_live", True)
        if not plain:
            self._take_in_units()
        self._check()
        if not self.missing_sizes:
            self._prepare()

    def _check(self) -> None:
        """Refuses arguments that do not go together. Lengths may still have their units."""
        return

    def _prepare(self) -> None:
        """Works out, once the lengths are steps, what `formula` would compute on every call."""
        return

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

    @abc.abstractmethod
    def formula(self, step: Value, ops: Ops) -> Value:
        """The rate at `step` >= 0, from arithmetic and `ops` alone, with no `if` on the step."""

    def _rate(self, step: Value, ops: Ops) -> Value:
        """The rate at any step: before step 0, the first one."""
        return self.formula(ops.maximum(step, 0), ops)

    def __call__(self, step: Value = None, dtype: Any = None) -> Value:
        """The rate at `step`. Before step 0 a schedule holds its first rate.

        Args:
            step: The number of updates made so far: a number, or an array or tensor of any shape.
            dtype: The result's type. By default a number gives a float, NumPy gives float64, and a
                tensor gives its framework's float32.

        >>> import numpy as np
        >>> from lr_decay.schedules import Linear
        >>> Linear(1.0, 0.0, 4)(np.arange(5)).tolist()
        [1.0, 0.75, 0.5, 0.25, 0.0]
        """
        if type(step) is int and step >= 0 and dtype is None and not self._live:
            return self.formula(step, PYTHON) + 0.0
        step = unwrap(step)
        ops = ops_for(step)
        if self._live:
            return live.call(self, step, dtype)
        number = ops.to_host(step)
        if number is not None:
            return ops.from_host(self._rate(number, PYTHON), dtype)
        return typing.cast("TensorOps", ops).evaluate(self, step, dtype)

    # Lengths with units

    @unconverted
    def bind(
        self,
        total_steps: Value = None,
        steps_per_epoch: Value = None,
        tokens_per_step: Value = None,
    ) -> "Schedule":
        """This schedule for a run of these sizes, with its lengths in steps.

        `FitToRun` and the trainers' adapters call this for you. A length goes to the nearest step.
        One whose size is not given keeps its unit, and a size that no length needs is ignored.

        Args:
            total_steps: The updates in the run, for shares such as "5%". It may itself be in
                epochs or tokens.
            steps_per_epoch: The updates in an epoch, for "90ep". It may be fractional.
            tokens_per_step: The tokens in one update, on all devices, for "2B tokens".

        >>> from lr_decay.schedules import Cosine
        >>> Cosine(0.1, "95%").warmup("5%").bind(total_steps="10ep", steps_per_epoch=100)
        Cosine(learning_rate=0.1, decay_steps=950).warmup(steps=50)
        """
        return self._bind(Sizes().updated(total_steps, steps_per_epoch, tokens_per_step))

    def _bind(self, sizes: Sizes) -> "Schedule":
        if not self.missing_sizes:
            return self
        schedule = self
        if (total := self._own_total()) is not None:
            schedule = type(self)(**self._written() | {"total_steps": sizes.steps(total)})
            sizes = dataclasses.replace(sizes, total_steps=None)
        return type(self)(**schedule._in_steps(sizes))

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        """The arguments, with each length in steps as far as `sizes` allow."""
        return {name: _in_steps(value, sizes) for name, value in self._written().items()}

    def _own_total(self) -> float | Measure | None:
        """The `total_steps` of a schedule that has one. Its other shares are shares of that."""
        total = self.arguments().get("total_steps")
        return total if is_number(total) or isinstance(total, Measure) else None

    def _take_in_units(self) -> None:
        given, total = self.arguments(), self._own_total()
        if is_number(total):
            for name, value in self._in_steps(Sizes(total)).items():
                if "total_steps" in _sizes_needed(given[name]):
                    self._set("_shares", self._shares | {name: given[name]})
                    self._set(name, arguments.checks_of(type(self))[name](name, value))
        missing = _sizes_needed(tuple(self.arguments().values()))
        if total is not None:
            missing = missing - {"total_steps"} | _sizes_needed(total)
        if missing:
            self._set("missing_sizes", missing)
            # In place of a test on every call of a bound schedule.
            for method in ("formula", "span", "phases"):
                self._set(method, self._refuse_unbound)

    def _refuse_unbound(self, *_: Any) -> NoReturn:
        keywords = ", ".join(f"{name}=..." for name in sorted(self.missing_sizes))
        raise ValueError(
            f"{self._why_unbound()}. In Keras, pass lr_decay.keras.FitToRun() to fit as a "
            f"callback. Elsewhere, call schedule.bind({keywords})."
        )

    def _why_unbound(self) -> str:
        """Names a length for each missing size."""
        reasons: dict[str, str] = {}
        for name, length in self._measures():
            if (size := SIZE_OF[length.unit]) in self.missing_sizes:
                reasons.setdefault(size, f"{name}={length!r} needs the run's {size}")
        return ", and ".join(reasons.values())

    def _measures(self) -> Iterator[tuple[str, Measure]]:
        for name, value in self.arguments().items():
            for item in value if isinstance(value, tuple) else [value]:
                if isinstance(item, Measure):
                    yield name, item
                elif isinstance(item, Schedule):
                    yield from item._measures()

    # Composition

    @unconverted
    def warmup(self, steps: Steps, start: Rate = 0.0) -> "Schedule":
        """A line from `start` to this schedule's first rate, and then the schedule.

        It keeps the first updates small while the optimizer's moments settle. The schedule counts
        its steps from the warmup's end, so the two lengths add up.

        Args:
            steps: The length of the rise, such as 500 or "5%".
            start: The rate at step 0.

        >>> from lr_decay.schedules import Linear
        >>> schedule = Linear(1.0, 0.0, 100).warmup(10)
        >>> schedule(5), schedule(10), schedule(60)
        (0.5, 1.0, 0.5)
        """
        warmed = schedules.Warmup(self, steps, start)
        return self if is_number(warmed.steps) and warmed.steps == 0 else warmed

    @unconverted
    def then(self, other: "Schedule", at: Steps) -> "Schedule":
        """This schedule before step `at`, and `other` from there on.

        Call it again to add more phases. Each `at` counts from the start of the whole chain.

        Args:
            other: The next schedule, which counts its own steps from `at`.
            at: The first step of `other`, such as 1000 or "2ep".

        >>> from lr_decay.schedules import Constant, Linear
        >>> schedule = Constant(1.0).then(Linear(0.5, 0.0, 10), at=100)
        >>> schedule(99), schedule(100), schedule(105)
        (1.0, 0.5, 0.25)
        """
        arguments.check("other", other, Schedule)
        chain = schedules.Chain((self, other), (arguments.check("at", at, Steps),))
        return chain if len(chain.schedules) > 1 else chain.schedules[0]

    @unconverted
    def cooldown(
        self, at: Steps, steps: Steps, shape: "Shape" = "linear", end: Rate = 0.0
    ) -> "Schedule":
        """Follows this schedule's rates until `at`, and from the rate there falls to `end`.

        Earlier rates stay as they were, so a run can branch off a checkpoint to finish early.

        Args:
            at: The step at which the fall begins.
            steps: The length of the fall. With 0 the rate jumps.
            shape: "linear", "cosine" or "1-sqrt".
            end: The last rate.

        >>> from lr_decay.schedules import Constant
        >>> schedule = Constant(1.0).cooldown(at=80, steps=20)
        >>> schedule(80), schedule(90), schedule(100)
        (1.0, 0.5, 0.0)
        """
        return schedules.Cooldown(self, at, steps, shape, end)

    @unconverted
    def shift(self, steps: Offset) -> "Schedule":
        """Moves this schedule's rates in time: step t gets the rate of step `t + steps`.

        Use it to start in the middle of a schedule, or with a negative length to delay one.

        Args:
            steps: How far to skip ahead.

        >>> from lr_decay.schedules import Linear
        >>> schedule = Linear(1.0, 0.0, 100).shift(50)
        >>> schedule(0)
        0.5
        """
        return schedules.Shift(self, steps)

    @unconverted
    def clip(self, min: Rate | None = None, max: Rate | None = None) -> "Schedule":
        """Keeps this schedule's rates between `min` and `max`.

        Use it to give a floor to a decay that has none.

        Args:
            min: The lowest rate, if any.
            max: The highest rate, if any.

        >>> from lr_decay.schedules import Linear
        >>> schedule = Linear(1.0, 0.0, 100).clip(min=0.25)
        >>> schedule(50), schedule(100)
        (0.5, 0.25)
        """
        return schedules.Clip(self, min, max)

    def __mul__(self, factor: "Factor | Schedule") -> "Schedule":
        return schedules.Product(self, factor)

    __rmul__ = __mul__

    # What a long chain asks, to keep its graph small

    def _pieces(self) -> Iterator[tuple[float, "Schedule"]]:
        """The simple schedules that this one runs through, each with its first step."""
        yield 0, self

    def _columns(self) -> tuple[str, ...]:
        """The arguments for which `formula` is as exact on an array as on a number."""
        return ()

    # What previews ask

    def span(self) -> float:
        """How many steps show the whole shape: by default, the longest length among the fields."""
        hints = arguments.hints_of(type(self))
        lengths = [v for name, v in self.arguments().items() if arguments.length_check(hints[name])]
        return max(filter(is_number, lengths), default=0)

    def phases(self) -> Iterator[Phase]:
        """The stretches that this schedule is made of, in order, the first from step 0."""
        yield Phase(0, registry.short_name(type(self)))

    def _repr_png_(self) -> bytes | None:
        return None if self._live or self.missing_sizes else schedules.drawing.notebook_png(self)

    # A schedule as a value

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build this schedule."""
        return {name: getattr(self, name) for name in arguments.hints_of(type(self))}

    def _written(self) -> dict[str, Any]:
        """`arguments`, with shares of the schedule's own `total_steps` still as shares."""
        return self.arguments() | self._shares

    def _identity(self) -> tuple[Any, ...]:
        return (type(self), *self.arguments().values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schedule):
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


def _once_bound(post_init: Callable[[Schedule], None]) -> Callable[[Schedule], None]:
    """Puts off a subclass's `__post_init__` until its lengths are steps, as it may expect."""

    @functools.wraps(post_init)
    def when_bound(self: Schedule) -> None:
        Schedule.__post_init__(self)
        if not self.missing_sizes:
            post_init(self)

    return when_bound


def _sizes_needed(value: Any) -> frozenset[str]:
    if isinstance(value, Measure):
        return frozenset([SIZE_OF[value.unit]])
    if type(value) is tuple:
        return frozenset().union(*map(_sizes_needed, value))
    return value.missing_sizes if isinstance(value, Schedule) else frozenset()


def _in_steps(value: Any, sizes: Sizes) -> Any:
    if type(value) is tuple:
        return tuple(_in_steps(item, sizes) for item in value)
    return value._bind(sizes) if isinstance(value, Schedule) else sizes.steps(value)


def _built_in(value: Any) -> Any:
    if type(value) is tuple or isinstance(value, Table):
        return tuple(map(_built_in, value))
    return str(value) if isinstance(value, Measure) else value
