"""Schedules made of schedules. The methods of `Schedule` build these."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lr_decay.ops import Ops, Value, is_number, tidy
from lr_decay.schedules.arguments import Factor, Offset, Rate, Steps, check_intervals, known
from lr_decay.schedules.base import Phase, Schedule
from lr_decay.schedules.ramps import Shape, ramp
from lr_decay.schedules.sizes import Sizes


def _phases_between(schedule: Schedule, start: float, stop: float = math.inf) -> Iterator[Phase]:
    moved = (Phase(start + phase.start, phase.name) for phase in schedule.phases())
    return itertools.takewhile(lambda phase: phase.start < stop, moved)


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
    """A line from `start` to the schedule's first rate over `steps`, then the schedule."""

    steps: Steps
    start: Rate = 0.0

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        steps, later = sizes.split(self.steps)
        return self.arguments() | {"schedule": self.schedule._bind(later), "steps": steps}

    def formula(self, step: Value, ops: Ops) -> Value:
        return ops.switch(step, (self.steps,), self._phase)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        if index:
            return self.schedule.formula(step, ops)
        return ramp(self.start, self.schedule.formula(0, ops), self.steps, "linear", step, ops)

    def span(self) -> float:
        return self.steps + (self.schedule.span() or 4 * self.steps)

    def phases(self) -> Iterator[Phase]:
        yield Phase(0, "warmup")
        yield from _phases_between(self.schedule, self.steps)


@dataclass(frozen=True)
class Cooldown(_Modified):
    """The schedule before step `at`, then from its rate there to `end` over `steps`."""

    at: Steps
    steps: Steps
    shape: Shape = "linear"
    end: Rate = 0.0

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        at, later = sizes.split(self.at)
        return super()._in_steps(sizes) | {"at": at, "steps": later.steps(self.steps)}

    def formula(self, step: Value, ops: Ops) -> Value:
        return ops.switch(step, (self.at,), self._phase)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        if not index:
            return self.schedule.formula(step, ops)
        branch = self.schedule.formula(self.at, ops)
        return ramp(branch, self.end, self.steps, self.shape, step, ops)

    def span(self) -> float:
        return self.at + self.steps

    def phases(self) -> Iterator[Phase]:
        yield from _phases_between(self.schedule, 0, self.at)
        yield Phase(self.at, "cooldown")


@dataclass(frozen=True)
class Shift(_Modified):
    """The schedule at `step + steps`."""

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
    """The schedule, kept between `min` and `max`."""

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
    """The schedule times a number or another schedule."""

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
    """One schedule after another. Each later one starts, from its own step 0, at a boundary."""

    schedules: Sequence[Schedule]
    boundaries: Sequence[Steps]

    def _check(self) -> None:
        check_intervals(self.boundaries, "schedules", self.schedules)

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
        return ops.switch(step, self.boundaries, self._phase)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        return self.schedules[index].formula(step, ops)

    def span(self) -> float:
        last_start = max((0, *self.boundaries))
        return last_start + (self.schedules[-1].span() or last_start / 4)

    def phases(self) -> Iterator[Phase]:
        for stretch in self._stretches():
            yield from _phases_between(*stretch)

    def __repr__(self) -> str:
        as_calls = self._has_plain_boundaries() or (
            isinstance(self.boundaries, tuple) and len(self.boundaries) == 1
        )
        if not as_calls or not self.boundaries:
            return super().__repr__()
        first, *later = self.schedules
        calls = (f".then({other!r}, at={at!r})" for other, at in zip(later, self.boundaries))
        return _operand(first) + "".join(calls)
