"""A warmup in front of another scheduler."""

from collections.abc import Mapping
from typing import Any

from lr_decay.ops import PYTHON, unconverted
from lr_decay.schedules import Constant, Linear, Schedule
from lr_decay.schedules.arguments import Count, NonNegative, check, checked
from lr_decay.stateful.scheduler import Scheduler, as_position

_INNER_KEY = "LinearWarmup_LR"


class LinearWarmup(Scheduler):
    """A line from `start_lr` to `end_lr`, then `learning_rate`: a number or a scheduler.

    That scheduler counts from the end of the warmup. If it is a `ReduceOnPlateau`, `step` takes
    its metric.

    >>> from lr_decay.stateful import ExponentialDecay
    >>> scheduler = LinearWarmup(ExponentialDecay(1.0, 0.5), 4, start_lr=0.0, end_lr=1.0)
    >>> scheduler.step(5)
    >>> scheduler()
    0.5
    """

    @checked
    def __init__(
        self,
        learning_rate: NonNegative | Scheduler,
        warmup_steps: Count,
        start_lr: NonNegative,
        end_lr: NonNegative,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if end_lr < start_lr:
            raise ValueError(f"end_lr must not be below start_lr, got {end_lr} and {start_lr}.")
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self._inner = (
            learning_rate
            if isinstance(learning_rate, Scheduler)
            else Scheduler(Constant(learning_rate))
        )
        self._ramp: Schedule = Linear(start_lr, end_lr, warmup_steps or 1)
        self.takes_metric = self._inner.takes_metric
        if self.takes_metric:
            self.step = self._step_with_metric  # type: ignore[method-assign, assignment]
        if hasattr(self._inner, "schedule"):
            self.schedule = self._ramp.then(self._inner.schedule, at=warmup_steps)
        self._start(last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return self._ramp.formula(self.last_epoch, PYTHON)
        return self._inner.last_lr

    @unconverted
    def _step_with_metric(self, metrics: Any, epoch: float | None = None) -> None:
        self._before_step()
        epoch = self.last_epoch + 1 if epoch is None else as_position("epoch", epoch)
        if epoch >= self.warmup_steps:
            self._inner.step(metrics, epoch - self.warmup_steps)  # type: ignore[call-arg]
        self._move_to(epoch)
        self._after_step()

    def _move_to(self, epoch: float) -> None:
        if epoch >= self.warmup_steps or self._inner.last_epoch:
            self._inner._move_to(max(epoch - self.warmup_steps, 0))
        self.last_epoch = epoch
        self.last_lr = self.get_lr()

    def state_dict(self) -> dict[str, Any]:
        nested = {_INNER_KEY: self._inner.state_dict()} if self._inner is self.learning_rate else {}
        return {**super().state_dict(), **nested}

    def _restore(self, state: Mapping[str, Any]) -> None:
        if self._inner is self.learning_rate:
            self._inner._load(check(_INNER_KEY, state[_INNER_KEY], Mapping))
        super()._restore(state)
