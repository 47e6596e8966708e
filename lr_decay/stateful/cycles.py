"""Paddle's schedulers that rise and fall. Each maps its arguments onto a Schedule."""

import dataclasses
from collections.abc import Callable
from typing import Literal

from lr_decay import schedules
from lr_decay.ops import PYTHON
from lr_decay.schedules.arguments import AboveZero, NonNegative, PositiveCount, Share
from lr_decay.stateful.scheduler import Scheduler
from lr_decay.stateful.settings import with_settings


@with_settings()
class CosineAnnealingDecay(Scheduler):
    """Half a cosine from `learning_rate` down to `eta_min` at `T_max`.

    It is a good default when you know the run's length (Loshchilov and Hutter, 2017, arXiv
    1608.03983). As in Paddle and torch, the rate rises again after `T_max`. For one that stays
    down, use `Scheduler(schedules.Cosine(...))`. At position e:

        eta_min + (learning_rate - eta_min) * (1 + cos(pi * e / T_max)) / 2

    Args:
        learning_rate: The rate at position 0.
        T_max: The position of the lowest rate, usually the length of the run.
        eta_min: The lowest rate.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> round(CosineAnnealingDecay(1.0, T_max=10, last_epoch=4)(), 12)
    0.5
    """

    def __init__(
        self,
        learning_rate: NonNegative,
        T_max: PositiveCount,
        eta_min: NonNegative = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        wave = schedules.Cyclic(eta_min, learning_rate, T_max, shape="cosine")
        super().__init__(wave.shift(T_max), last_epoch, verbose)


@with_settings()
class CosineAnnealingWarmRestarts(Scheduler):
    """Half a cosine down to `eta_min`, over and over, each time from the top.

    Pick it when you want a usable model at the end of every period, or snapshots for an ensemble.
    It is SGDR (Loshchilov and Hutter, 2017, arXiv 1608.03983). At t steps into a period of T:

        eta_min + (learning_rate - eta_min) * (1 + cos(pi * t / T)) / 2

    Args:
        learning_rate: The rate at each restart.
        T_0: The length of the first period.
        T_mult: How many times longer each period is than the one before.
        eta_min: The rate that each period falls towards.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> CosineAnnealingWarmRestarts(0.1, T_0=10, T_mult=3, last_epoch=1209)()
    0.1
    """

    def __init__(
        self,
        learning_rate: AboveZero,
        T_0: PositiveCount,
        T_mult: PositiveCount = 1,
        eta_min: NonNegative = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        alpha = eta_min / learning_rate
        schedule = schedules.CosineRestarts(learning_rate, T_0, T_mult, alpha=alpha)
        super().__init__(schedule, last_epoch, verbose)


@with_settings()
class OneCycleLR(Scheduler):
    """One rise to a high rate, then one fall to nearly 0 at the run's last step.

    Pick it for short runs of a known length, and step it after each batch. From "Super-Convergence"
    (Smith and Topin, 2019, arXiv 1708.07120).

    Args:
        max_learning_rate: The peak.
        total_steps: The length of the run.
        divide_factor: The first rate is the peak divided by this.
        end_learning_rate: The last rate.
        phase_pct: The share of the run that the rise takes.
        anneal_strategy: The shape of each phase, "cos" or "linear".
        three_phase: If true, the rate first falls back to where it began, as fast as it rose.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> OneCycleLR(1.0, total_steps=100, last_epoch=28)()
    1.0
    """

    def __init__(
        self,
        max_learning_rate: NonNegative,
        total_steps: PositiveCount,
        divide_factor: AboveZero = 25.0,
        end_learning_rate: NonNegative = 0.0001,
        phase_pct: Share = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if three_phase and phase_pct >= 0.5:
            raise ValueError(f"With three_phase, phase_pct must be below 0.5, got {phase_pct}.")
        self.base_lr = max_learning_rate / divide_factor
        # Paddle ends each phase a step early, so a very short rise ends before step 0.
        rise = phase_pct * total_steps - 1
        head_start = max(-rise, 0) * (2 if three_phase else 1)
        schedule = schedules.OneCycle(
            peak=max_learning_rate,
            total_steps=total_steps - 1 + head_start,
            warmup_steps=max(rise, 0),
            start=self.base_lr,
            end=end_learning_rate,
            shape="cosine" if anneal_strategy == "cos" else "linear",
            three_phase=three_phase,
        )
        super().__init__(
            schedule.shift(head_start) if head_start else schedule, last_epoch, verbose
        )


@with_settings("max_lr", "gamma")
class CyclicLR(Scheduler):
    """Goes up and down between two rates in straight lines, for ever.

    Pick it when you know a range of good rates but not the best one, and step it after each batch.
    From "Cyclical Learning Rates" (Smith, 2017, arXiv 1506.01186).

    Args:
        base_learning_rate: The rate at the start and the end of each cycle.
        max_learning_rate: The peak of the first cycle.
        step_size_up: The length of a rise.
        step_size_down: The length of a fall; by default that of a rise.
        mode: "triangular" keeps the height above the base, "triangular2" halves it with each cycle,
            and "exp_range" multiplies it by `exp_gamma` at each step.
        exp_gamma: The factor of "exp_range".
        scale_fn: A function that gives a factor on the height. It replaces `mode`.
        scale_mode: What `scale_fn` is passed: the "cycle", from 1, or the position ("iterations").
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> CyclicLR(0.0, 1.0, step_size_up=10, mode="triangular2", last_epoch=29)()
    0.5
    """

    def __init__(
        self,
        base_learning_rate: NonNegative,
        max_learning_rate: NonNegative,
        step_size_up: PositiveCount,
        step_size_down: PositiveCount | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        exp_gamma: AboveZero = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.base_lr, self.max_lr, self.gamma = base_learning_rate, max_learning_rate, exp_gamma
        up, down = step_size_up, step_size_down or step_size_up
        triangles = schedules.Cyclic(base_learning_rate, max_learning_rate, up, down)
        self._scale_fn, self._cycle_steps = scale_fn, up + down if scale_mode == "cycle" else None
        if scale_fn is not None:
            self._triangles = triangles
        elif mode == "exp_range":
            self.schedule = dataclasses.replace(triangles, mode="exponential", gamma=exp_gamma)
        elif mode == "triangular2":
            self.schedule = dataclasses.replace(triangles, mode="halving")
        else:
            self.schedule = triangles
        self._start(last_epoch, verbose)

    def get_lr(self) -> float:
        epoch = self._epoch
        if self._scale_fn is None:
            return self.schedule.formula(epoch, PYTHON) + 0.0
        scale = self._scale_fn(epoch // self._cycle_steps + 1 if self._cycle_steps else epoch)
        base = self._triangles.base
        return base + (self._triangles(epoch) - base) * float(scale)
