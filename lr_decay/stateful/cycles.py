"""Paddle's schedulers that rise and fall. Each maps its arguments onto a Schedule."""

import dataclasses
from collections.abc import Callable
from typing import Literal

from lr_decay import schedules
from lr_decay.schedules.arguments import AboveZero, NonNegative, PositiveCount, Share, checked
from lr_decay.stateful.scheduler import Scheduler


class CosineAnnealingDecay(Scheduler):
    """A cosine that falls to `eta_min` at `T_max` and, as in Paddle, then rises again.

    >>> round(CosineAnnealingDecay(1.0, T_max=10, last_epoch=4)(), 12)
    0.5
    """

    @checked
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


class CosineAnnealingWarmRestarts(Scheduler):
    """A cosine down to `eta_min` that restarts after `T_0` epochs, then `T_0 * T_mult`, and so on.

    >>> CosineAnnealingWarmRestarts(0.1, T_0=10, T_mult=3, last_epoch=1209)()
    0.1
    """

    @checked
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


class OneCycleLR(Scheduler):
    """Up for `phase_pct` of the run, then down to `end_learning_rate` at its last step.

    >>> OneCycleLR(1.0, total_steps=100, last_epoch=28)()
    1.0
    """

    @checked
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
        # Paddle ends each phase a step early, so a very short rise ends before step 0.
        rise = phase_pct * total_steps - 1
        head_start = max(-rise, 0) * (2 if three_phase else 1)
        schedule = schedules.OneCycle(
            peak=max_learning_rate,
            total_steps=total_steps - 1 + head_start,
            warmup_steps=max(rise, 0),
            start=max_learning_rate / divide_factor,
            end=end_learning_rate,
            shape="cosine" if anneal_strategy == "cos" else "linear",
            three_phase=three_phase,
        )
        super().__init__(
            schedule.shift(head_start) if head_start else schedule, last_epoch, verbose
        )


class CyclicLR(Scheduler):
    """Triangles between two rates. `scale_fn`, of the cycle or the step, replaces `mode`.

    >>> CyclicLR(0.0, 1.0, step_size_up=10, mode="triangular2", last_epoch=29)()
    0.5
    """

    @checked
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
        epoch = self.last_epoch
        if self._scale_fn is None:
            return self.schedule(epoch)
        scale = self._scale_fn(epoch // self._cycle_steps + 1 if self._cycle_steps else epoch)
        base = self._triangles.base
        return base + (self._triangles(epoch) - base) * float(scale)
