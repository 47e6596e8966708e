"""The Schedule: an immutable value that is a pure function of the step."""

import abc
import typing
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from lr_decay import schedules
from lr_decay.ops import PYTHON, Ops, Value, is_number, ops_for, unconverted, unwrap
from lr_decay.schedules import arguments, live, registry
from lr_decay.schedules.arguments import Factor, Offset, Rate, Steps
from lr_decay.schedules.binding import Bindable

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
class Schedule(Bindable):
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

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        registry.register(cls)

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

    def _is_ours(self) -> bool:
        """A user's subclass may have changed the formula that our shortcuts stand for."""
        return type(self).__module__.startswith("lr_decay.")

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
