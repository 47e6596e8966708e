"""Whole training runs, described by their peak and by lengths that fit the run."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lr_decay.ops import Ops, Value, is_number
from lr_decay.schedules.arguments import Length, Rate, Steps, known
from lr_decay.schedules.base import Phase, Schedule
from lr_decay.schedules.lengths import Measure, is_share
from lr_decay.schedules.ramps import Constant, Linear, Ramp, Shape
from lr_decay.schedules.sizes import Sizes


@dataclass(frozen=True)
class _Recipe(Schedule):
    """A name for a composition. It prints and saves under that name, and equals the composition."""

    peak: Rate
    total_steps: Length = "100%"
    warmup_steps: Steps = 0

    @abc.abstractmethod
    def _compose(self) -> Schedule: ...

    def _check(self) -> None:
        given = self._written()
        phases = {name: given[name] for name in ("warmup_steps", "decay_steps") if name in given}
        for name in ("total_steps", *phases):
            _check_length(name, given[name])
        if sum(length.amount for length in phases.values() if is_share(length)) > 100 + 1e-9 or (
            not self.missing_sizes and sum(getattr(self, n) for n in phases) > self.total_steps
        ):
            listed = " and ".join(f"{name}={length!r}" for name, length in phases.items())
            raise ValueError(f"{listed} must fit in total_steps={self.total_steps!r}.")
        peak, end = known(self.peak), known(given["end"])
        if is_number(peak) and is_number(end) and end > peak:
            hint = f" For {end:.0%} of the peak, write end={end * peak:.3g}." if end <= 1 else ""
            raise ValueError(f"end is a rate, and end={end} is above peak={peak}.{hint}")

    def _prepare(self) -> None:
        self._composition: Schedule
        self._set("_composition", self._compose())
        if self._is_ours() and not self._live:
            self._set("formula", self._composition.formula)  # The name then costs no call.

    def formula(self, step: Value, ops: Ops) -> Value:
        return self._composition.formula(step, ops)

    def _pieces(self) -> Iterator[tuple[float, Schedule]]:
        return self._composition._pieces()

    def span(self) -> float:
        return self.total_steps

    def phases(self) -> Iterator[Phase]:
        return self._composition.phases()

    def _identity(self) -> tuple[Any, ...]:
        return super()._identity() if self.missing_sizes else self._composition._identity()


def _check_length(name: str, length: Any) -> None:
    if isinstance(length, Measure):
        return
    if not is_number(length):
        # A difference taken here would keep the value that a Variable has now.
        raise TypeError(f"A recipe's {name} must be a plain number, got {length!r}.")
    if 0 < length < 1:
        raise ValueError(
            f"{name}={length} is less than one step. "
            f'For a share of the run, write "{100 * length:.6g}%".'
        )


@dataclass(frozen=True)
class _WarmupDecay(_Recipe):
    start: Rate = 0.0
    end: Rate = 0.0

    @abc.abstractmethod
    def _decay(self, steps: float) -> Schedule: ...

    def _compose(self) -> Schedule:
        if self.warmup_steps == self.total_steps:
            return Linear(self.start, self.peak, self.warmup_steps)
        decay = self._decay(self.total_steps - self.warmup_steps)
        return decay.warmup(self.warmup_steps, self.start)


@dataclass(frozen=True)
class warmup_cosine(_WarmupDecay):
    """A line from `start` up to `peak`, then half a cosine down to `end` as the run ends.

    The usual choice for training from scratch when you know how long the run will be.

    Args:
        peak: The highest rate, reached when the warmup ends.
        total_steps: The length of the run, warmup included. By default, the whole run.
        warmup_steps: The length of the rise. A share such as "5%" is a share of `total_steps`.
        start: The rate of the first update.
        end: The rate at `total_steps`. It is a rate, not a fraction of `peak`.

    >>> recipe = warmup_cosine(0.1, warmup_steps="10%")
    >>> schedule = recipe.bind(total_steps=1000)
    >>> schedule
    warmup_cosine(peak=0.1, total_steps=1000, warmup_steps=100)
    >>> schedule(50), schedule(100), schedule(1000)
    (0.05, 0.1, 0.0)
    """

    def _decay(self, steps: float) -> Schedule:
        return Ramp(self.peak, self.end, steps, "cosine")


@dataclass(frozen=True)
class warmup_linear(_WarmupDecay):
    """A line from `start` up to `peak`, then a line down to `end` as the run ends.

    The usual choice for fine-tuning, and the default of transformers' `Trainer`.

    Args:
        peak: The highest rate, reached when the warmup ends.
        total_steps: The length of the run, warmup included. By default, the whole run.
        warmup_steps: The length of the rise. A share such as "5%" is a share of `total_steps`.
        start: The rate of the first update.
        end: The rate at `total_steps`. It is a rate, not a fraction of `peak`.

    >>> schedule = warmup_linear(0.1, "10ep", "2ep").bind(steps_per_epoch=100)
    >>> schedule(100), schedule(200), schedule(600)
    (0.05, 0.1, 0.05)
    """

    def _decay(self, steps: float) -> Schedule:
        return Linear(self.peak, self.end, steps)


@dataclass(frozen=True)
class warmup_stable_decay(_Recipe):
    """A line from 0 up to `peak`, a plateau, and a fall to `end` over the last `decay_steps`.

    Pick it when the run may be extended. With a warmup that is not a share, a longer run has the
    same rates up to the decay, so it can go on from a checkpoint of the plateau. See Hu et al.,
    2024 (arXiv 2404.06395) and Hägele et al., 2024 (arXiv 2405.18392).

    Args:
        peak: The rate on the plateau.
        total_steps: The length of all three phases. By default, the whole run.
        warmup_steps: The length of the rise. A share such as "5%" is a share of `total_steps`.
        decay_steps: The length of the fall.
        shape: The fall's shape: "linear", "cosine" or "1-sqrt".
        end: The rate at `total_steps`. It is a rate, not a fraction of `peak`.

    >>> schedule = warmup_stable_decay(0.1, total_steps=1000, warmup_steps=100, decay_steps="20%")
    >>> schedule(50), schedule(800), schedule(900)
    (0.05, 0.1, 0.05)
    """

    decay_steps: Steps = "20%"
    shape: Shape = "linear"
    end: Rate = 0.0

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        given = super()._in_steps(sizes)
        total, warmup, decay = (given[f"{name}_steps"] for name in ("total", "warmup", "decay"))
        rounded = isinstance(self.decay_steps, Measure)
        if rounded and all(map(is_number, (total, warmup, decay))) and warmup + decay == total + 1:
            given["decay_steps"] -= 1  # Both were rounded up, in a run with no plateau to spare.
        return given

    def _compose(self) -> Schedule:
        schedule: Schedule = Constant(self.peak)
        if self.decay_steps:
            stable_steps = self.total_steps - (self.warmup_steps + self.decay_steps)
            schedule = schedule.cooldown(stable_steps, self.decay_steps, self.shape, self.end)
        return schedule.warmup(self.warmup_steps)
