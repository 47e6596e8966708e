"""Schedules made of schedules. The methods of `Schedule` build these."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lr_decay.ops import PYTHON, Ops, Value, is_number, tidy
from lr_decay.schedules.arguments import Factor, Offset, Rate, Steps, check_intervals, known
from lr_decay.schedules.base import Phase, Schedule
from lr_decay.schedules.lengths import Measure
from lr_decay.schedules.phase_table import PhaseTable
from lr_decay.schedules.ramps import Constant, Linear, Ramp, Shape, ramp
from lr_decay.schedules.sizes import Sizes

_LONG_CHAIN = 5
"""From this many phases on, a table makes a smaller graph than a `where` for each."""
_ON_HOST = (int, float, np.ndarray)


def _phases_between(schedule: Schedule, start: float, stop: float = math.inf) -> Iterator[Phase]:
    moved = (Phase(start + phase.start, phase.name) for phase in schedule.phases())
    return itertools.takewhile(lambda phase: phase.start < stop, moved)


def _pieces_between(
    schedule: Schedule, start: float, stop: float = math.inf
) -> Iterator[tuple[float, Schedule]]:
    pieces = schedule._pieces() if schedule._is_ours() else [(0, schedule)]
    moved = ((tidy(start + offset), piece) for offset, piece in pieces)
    return itertools.takewhile(lambda piece: piece[0] < stop, moved)


def _rise(boundaries: tuple[Any, ...]) -> bool:
    """Whether there are boundaries, and they are in rising order whatever the run's sizes."""
    units = {b.unit if isinstance(b, Measure) else is_number(b) or id(b) for b in boundaries}
    amounts = [getattr(boundary, "amount", boundary) for boundary in boundaries]
    return len(units) == 1 and all(a is b or a <= b for a, b in itertools.pairwise(amounts))


def _operand(value: object) -> str:
    return f"({value!r})" if isinstance(value, Product) else repr(value)


@dataclass(frozen=True)
class _Modified(Schedule):
    """What the `Schedule` method of the same name, in lower case, returns."""

    schedule: Schedule

    def span(self) -> float:
        return self.schedule.span()

    def phases(self) -> Iterator[Phase]:
        return self.schedule.phases()

    def __repr__(self) -> str:
        method = type(self).__name__.lower()
        return f"{_operand(self.schedule)}.{method}({self._format_arguments(skip=1)})"


@dataclass(frozen=True)
class Warmup(_Modified):
    """A line from `start` to a schedule's first rate, and then the schedule.

    `Schedule.warmup` builds it, and is the usual way to write it. In a file it is `type: warmup`.

    Args:
        schedule: Any Schedule.
        steps: The length of the rise, such as 500 or "5%".
        start: The rate at step 0.

    >>> schedule = Warmup(Linear(1.0, 0.0, 100), 10)
    >>> schedule(5), schedule(10), schedule(60)
    (0.5, 1.0, 0.5)
    """

    steps: Steps
    start: Rate = 0.0

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        steps, later = sizes.split(self.steps)
        return self.arguments() | {"schedule": self.schedule._bind(later), "steps": steps}

    def _prepare(self) -> None:
        self._target: float
        if not self._live:
            self._set("_target", self.schedule.formula(0, PYTHON))

    def formula(self, step: Value, ops: Ops) -> Value:
        if ops is PYTHON:  # What `switch` does, in half the time.
            if step >= self.steps:
                return self.schedule.formula(step - self.steps, ops)
            return ramp(self.start, self._target, self.steps, "linear", step, ops)
        if not self._live:
            return ops.switch(step, (self.steps,), self._phase)
        # One call serves both phases. With two, the graph would double at each level of nesting.
        rate = self.schedule.formula(ops.maximum(step - self.steps, 0), ops)
        rising = ramp(self.start, rate, self.steps, "linear", step, ops)
        return ops.where(step < self.steps, rising, rate)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        if index:
            return self.schedule.formula(step, ops)
        return ramp(self.start, self._target, self.steps, "linear", step, ops)

    def _pieces(self) -> Iterator[tuple[float, Schedule]]:
        if self.steps:
            yield 0, Linear(self.start, 0, self.steps)._with({"end": self._target})
        yield from _pieces_between(self.schedule, self.steps)

    def span(self) -> float:
        return self.steps + (self.schedule.span() or 4 * self.steps)

    def phases(self) -> Iterator[Phase]:
        yield Phase(0, "warmup")
        yield from _phases_between(self.schedule, self.steps)


@dataclass(frozen=True)
class Cooldown(_Modified):
    """Follows a schedule's rates until `at`, and from the rate there falls to `end`.

    `Schedule.cooldown` builds it, and is the usual way to write it. In a file it is `type:
    cooldown`.

    Args:
        schedule: Any Schedule.
        at: The step at which the fall begins.
        steps: The length of the fall. With 0 the rate jumps.
        shape: "linear", "cosine" or "1-sqrt".
        end: The last rate.

    >>> schedule = Cooldown(Constant(1.0), at=80, steps=20)
    >>> schedule(80), schedule(90), schedule(100)
    (1.0, 0.5, 0.0)
    """

    at: Steps
    steps: Steps
    shape: Shape = "linear"
    end: Rate = 0.0

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        at, later = sizes.split(self.at)
        return super()._in_steps(sizes) | {"at": at, "steps": later.steps(self.steps)}

    def _prepare(self) -> None:
        self._branch: float
        if not self._live:
            self._set("_branch", self.schedule.formula(self.at, PYTHON))

    def formula(self, step: Value, ops: Ops) -> Value:
        if not self._live:
            return ops.switch(step, (self.at,), self._phase)
        rate = self.schedule.formula(ops.minimum(step, self.at), ops)  # Once, as in Warmup.
        since = ops.maximum(step - self.at, 0)
        falling = ramp(rate, self.end, self.steps, self.shape, since, ops)
        falling = ops.where(since < self.steps, falling, self.end)  # A tensor's steps may be 0.
        return ops.where(step < self.at, rate, falling)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        if not index:
            return self.schedule.formula(step, ops)
        return ramp(self._branch, self.end, self.steps, self.shape, step, ops)

    def _pieces(self) -> Iterator[tuple[float, Schedule]]:
        yield from _pieces_between(self.schedule, 0, self.at)
        if self.steps:
            yield self.at, Ramp(0, self.end, self.steps, self.shape)._with({"start": self._branch})
        else:
            yield self.at, Constant(self.end)

    def span(self) -> float:
        return self.at + self.steps

    def phases(self) -> Iterator[Phase]:
        yield from _phases_between(self.schedule, 0, self.at)
        yield Phase(self.at, "cooldown")


@dataclass(frozen=True)
class Shift(_Modified):
    """Moves a schedule's rates in time: step t gets the rate of step `t + steps`.

    `Schedule.shift` builds it, and is the usual way to write it. In a file it is `type: shift`.

    Args:
        schedule: Any Schedule.
        steps: How far to skip ahead.

    >>> schedule = Shift(Linear(1.0, 0.0, 100), 50)
    >>> schedule(0)
    0.5
    """

    steps: Offset

    def formula(self, step: Value, ops: Ops) -> Value:
        return self.schedule._rate(ops.add_steps(step, self.steps), ops)

    def span(self) -> float:
        return max(self.schedule.span() - self.steps, 0)

    def phases(self) -> Iterator[Phase]:
        yield Phase(0, "constant")
        for phase in _phases_between(self.schedule, -self.steps):
            yield Phase(max(phase.start, 0), phase.name)


@dataclass(frozen=True)
class Clip(_Modified):
    """Keeps a schedule's rates between `min` and `max`.

    `Schedule.clip` builds it, and is the usual way to write it. In a file it is `type: clip`.

    Args:
        schedule: Any Schedule.
        min: The lowest rate, if any.
        max: The highest rate, if any.

    >>> schedule = Clip(Linear(1.0, 0.0, 100), min=0.25)
    >>> schedule(50), schedule(100)
    (0.5, 0.25)
    """

    min: Rate | None = None
    max: Rate | None = None

    def _check(self) -> None:
        low, high = known(self.min), known(self.max)
        if is_number(low) and is_number(high) and low > high:
            raise ValueError(f"min must not be above max, got min={low} and max={high}.")

    def formula(self, step: Value, ops: Ops) -> Value:
        rate = self.schedule.formula(step, ops)
        if self.min is not None:
            rate = ops.maximum(rate, self.min)
        return rate if self.max is None else ops.minimum(rate, self.max)


@dataclass(frozen=True)
class Product(_Modified):
    """A schedule times a number or another schedule.

    `schedule * factor` builds it. Use it to scale a recipe for another batch size, or to put cycles
    under a falling envelope.

    Args:
        schedule: Any Schedule.
        factor: A number, or a Schedule that is read at the same step.

    >>> (Linear(1.0, 0.0, 100) * 4)(50)
    2.0
    """

    factor: Factor | Schedule

    def formula(self, step: Value, ops: Ops) -> Value:
        factor = self.factor
        if not is_number(factor) and isinstance(factor, Schedule):
            factor = factor.formula(step, ops)
        return self.schedule.formula(step, ops) * factor

    def _schedules(self) -> list[Schedule]:
        return [side for side in (self.schedule, self.factor) if isinstance(side, Schedule)]

    def span(self) -> float:
        return max(schedule.span() for schedule in self._schedules())

    def phases(self) -> Iterator[Phase]:
        sides = [dict(schedule.phases()) for schedule in self._schedules()]
        names = [side[0] for side in sides]
        for start in sorted(set().union(*sides)):
            names = [side.get(start, name) for side, name in zip(sides, names)]
            yield Phase(start, " * ".join(names))

    def __repr__(self) -> str:
        return f"{self.schedule!r} * {_operand(self.factor)}"


@dataclass(frozen=True)
class Chain(Schedule):
    """One schedule after another.

    `Schedule.then` builds it. Use the class itself when you have the phases in a list.

    Args:
        schedules: The phases. Each counts its own steps from its start.
        boundaries: The first step of each phase but the first, in rising order.

    >>> schedule = Chain([Constant(1.0), Linear(0.5, 0.0, 10)], [100])
    >>> schedule(99), schedule(105)
    (1.0, 0.25)
    """

    schedules: Sequence[Schedule]
    boundaries: Sequence[Steps]

    def _check(self) -> None:
        check_intervals(self.boundaries, "schedules", self.schedules)
        first = self.schedules[0]
        if self.missing_sizes and isinstance(first, Chain) and not self._live:
            # `then` after `then` stays flat in units too, or a long chain would nest too deeply.
            boundaries = (*first.boundaries, *self.boundaries)
            if _rise(boundaries):
                self._set("schedules", (*first.schedules, *self.schedules[1:]))
                self._set("boundaries", boundaries)

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        if not isinstance(self.boundaries, tuple):
            return super()._in_steps(sizes)
        starts = [sizes.split(start) for start in (0, *self.boundaries)]
        return {
            "schedules": [s._bind(later) for s, (_, later) in zip(self.schedules, starts)],
            "boundaries": [start for start, _ in starts[1:]],
        }

    def _prepare(self) -> None:
        if self._has_plain_boundaries():
            # Flat and without empty phases: one search finds any phase, and equal chains are equal.
            starts, schedules = zip(*self._flatten())
            self._set("schedules", schedules)
            self._set("boundaries", starts[1:])

    def _has_plain_boundaries(self) -> bool:
        return isinstance(self.boundaries, tuple) and all(map(is_number, self.boundaries))

    def _stretches(self) -> Iterator[tuple[Schedule, float, float]]:
        return zip(self.schedules, (0, *self.boundaries), (*self.boundaries, math.inf))

    def _flatten(self) -> Iterator[tuple[float, Schedule]]:
        for schedule, start, stop in self._stretches():
            inner = [(schedule, 0.0, math.inf)]
            if isinstance(schedule, Chain) and schedule._has_plain_boundaries():
                inner = list(schedule._stretches())
            for part, offset, _ in inner:
                if start + offset < stop:
                    yield tidy(start + offset), part

    def formula(self, step: Value, ops: Ops) -> Value:
        if (
            len(self.schedules) >= _LONG_CHAIN
            and not (self._live or isinstance(step, _ON_HOST))
            and self._table.is_exact_on(ops)
        ):
            return self._table.rate(step, ops)
        return ops.switch(step, self.boundaries, self._phase)

    @functools.cached_property
    def _table(self) -> PhaseTable:
        return PhaseTable(self._pieces())

    def _pieces(self) -> Iterator[tuple[float, Schedule]]:
        for stretch in self._stretches():
            yield from _pieces_between(*stretch)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        return self.schedules[index].formula(step, ops)

    def span(self) -> float:
        last_start = max((0, *self.boundaries))
        return last_start + (self.schedules[-1].span() or last_start / 4)

    def phases(self) -> Iterator[Phase]:
        for stretch in self._stretches():
            yield from _phases_between(*stretch)

    def __repr__(self) -> str:
        if not isinstance(self.boundaries, tuple) or not _rise(self.boundaries):
            return super().__repr__()
        first, *later = self.schedules
        calls = (f".then({other!r}, at={at!r})" for other, at in zip(later, self.boundaries))
        return _operand(first) + "".join(calls)
