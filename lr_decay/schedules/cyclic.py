"""Schedules that rise and fall."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from lr_decay.ops import Ops, Value, is_number, tidy
from lr_decay.schedules.arguments import Length, Positive, Rate, Steps, known
from lr_decay.schedules.base import Phase, Schedule
from lr_decay.schedules.ramps import Shape, half_cosine, ramp


@dataclass(frozen=True)
class Cyclic(Schedule):
    """Up from `base` to `peak` and down again, over and over.

    Pick it when you know a range of good rates but not the best one (Smith, 2017, arXiv
    1506.01186).

    Args:
        base: The lowest rate, at the start of each cycle.
        peak: The highest rate of the first cycle.
        up_steps: The length of each rise.
        down_steps: The length of each fall. By default, that of the rise.
        mode: The height above `base` stays ("triangular"), halves with each cycle ("halving"), or
            is multiplied by `gamma` at each step ("exponential").
        gamma: The factor of the exponential mode.
        shape: "linear", or "cosine" for rounded turns.

    >>> schedule = Cyclic(0.0, 1.0, 10, mode="halving")
    >>> schedule(10), schedule(20), schedule(30)
    (1.0, 0.0, 0.5)
    """

    base: Rate
    peak: Rate
    up_steps: Length
    down_steps: Length | None = None
    mode: Literal["triangular", "halving", "exponential"] = "triangular"
    gamma: Positive = 1.0
    shape: Literal["linear", "cosine"] = "linear"

    def _check(self) -> None:
        if self.mode != "exponential" and known(self.gamma) != 1:
            raise ValueError(f"gamma={self.gamma!r} needs mode='exponential', got {self.mode!r}.")

    def formula(self, step: Value, ops: Ops) -> Value:
        up = self.up_steps
        down = up if self.down_steps is None else self.down_steps
        period = tidy(up + down)
        done = ops.remainder(step, period)
        height = ops.minimum(done / up, (down - (done - up)) / down)
        if self.shape == "cosine":
            height = half_cosine(height, ops)
        height = (self.peak - self.base) * height
        if self.mode == "halving":
            height = ops.geometric(height, 0.5, ops.quotient(step, period))
        elif self.mode == "exponential":
            height = ops.geometric(height, self.gamma, step)
        return self.base + height

    def span(self) -> float:
        return 4 * (self.up_steps + (self.down_steps or self.up_steps))


@dataclass(frozen=True)
class OneCycle(Schedule):
    """One long rise from `start` to `peak`, then a fall to `end` as the run ends.

    Pick it for a short run at a high rate (Smith and Topin, 2019, arXiv 1708.07120). With `peak`
    below `start` and `end`, it is also the matching schedule for momentum.

    Args:
        peak: The rate when the rise ends.
        total_steps: The length of the cycle. By default, the whole run.
        warmup_steps: The length of the rise. By default, 30% of `total_steps`.
        start: The first rate. By default, `peak / 25`.
        end: The last rate. By default, `start / 1e4`.
        shape: The shape of each phase: "cosine", "linear" or "1-sqrt".
        three_phase: If true, the rate first returns to `start`, as fast as it rose.

    >>> schedule = OneCycle(1.0, 100)
    >>> schedule(0), schedule(30), schedule(100)
    (0.04, 1.0, 4e-06)
    """

    peak: Rate
    total_steps: Length = "100%"
    warmup_steps: Steps | None = None
    start: Rate | None = None
    end: Rate | None = None
    shape: Shape = "cosine"
    three_phase: bool = False

    def _check(self) -> None:
        warmup, total = known(self.warmup_steps), known(self.total_steps)
        rises = 2 if self.three_phase else 1
        if is_number(warmup) and is_number(total) and rises * warmup > total:
            twice = "With three_phase, twice " if self.three_phase else ""
            raise ValueError(f"{twice}warmup_steps={warmup} must fit in total_steps={total}.")

    @functools.cached_property
    def _boundaries(self) -> tuple[Value, ...]:
        rise = tidy(self.total_steps * 3 / 10) if self.warmup_steps is None else self.warmup_steps
        return (rise, tidy(2 * rise)) if self.three_phase else (rise,)

    @functools.cached_property
    def _ramps(self) -> list[tuple[Rate, Rate, Steps]]:
        start = self.peak / 25 if self.start is None else self.start
        end = start / 1e4 if self.end is None else self.end
        rise, rest = self._boundaries[0], self.total_steps - self._boundaries[-1]
        ramps = [(start, self.peak, rise), *[(self.peak, start, rise)] * self.three_phase]
        reached = ramps[-1][1]
        return [
            *ramps,
            (reached, reached, 0) if is_number(rest) and not rest else (reached, end, rest),
        ]

    def formula(self, step: Value, ops: Ops) -> Value:
        return ops.switch(step, self._boundaries, self._phase)

    def _phase(self, index: int, step: Value, ops: Ops) -> Value:
        start, end, steps = self._ramps[index]
        return ramp(start, end, steps, self.shape, step, ops)

    def phases(self) -> Iterator[Phase]:
        return map(Phase, (0, *self._boundaries), ("warmup", "decay", "final decay"))
