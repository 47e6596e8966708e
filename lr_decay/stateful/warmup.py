"""A warmup in front of another scheduler."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from lr_decay.ops import PYTHON, Value, unconverted
from lr_decay.schedules import Constant, Linear, Schedule
from lr_decay.schedules.arguments import Count, NonNegative, check
from lr_decay.stateful.scheduler import Scheduler, as_position
from lr_decay.stateful.settings import with_settings

_INNER_KEY = "LinearWarmup_LR"


@with_settings()
class LinearWarmup(Scheduler):
    """A line from `start_lr` to `end_lr`, and then a constant rate or another scheduler.

    A warmup keeps the first updates small, which large batches and Adam often need (Goyal et al.,
    2017, arXiv 1706.02677). The inner scheduler counts from the end of the warmup. Step only the
    warmup: it steps the inner one, and passes a `ReduceOnPlateau` its metric.

    Args:
        learning_rate: What follows the warmup: a number or a scheduler.
        warmup_steps: The length of the line.
        start_lr: The rate at position 0.
        end_lr: The rate that the line rises towards, usually the first rate of what follows.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> from lr_decay.stateful import ExponentialDecay
    >>> scheduler = LinearWarmup(ExponentialDecay(1.0, 0.5), 4, start_lr=0.0, end_lr=1.0)
    >>> scheduler.step(5)
    >>> scheduler()
    0.5
    """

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
        self.learning_rate, self.warmup_steps, self.base_lr = learning_rate, warmup_steps, start_lr
        self._inner = (
            learning_rate
            if isinstance(learning_rate, Scheduler)
            else Scheduler(Constant(learning_rate))
        )
        self._ramp: Schedule = Linear(start_lr, end_lr, warmup_steps or 1)
        self.takes_metric, self.every = self._inner.takes_metric, self._inner.every
        if hasattr(self._inner, "schedule"):
            self.schedule = self._ramp.then(self._inner.schedule, at=warmup_steps)
        self._start(last_epoch, verbose)

    def get_lr(self) -> float:
        if self._epoch < self.warmup_steps:
            return self._ramp.formula(self._epoch, PYTHON)
        return self._inner._rate

    @unconverted
    def step(self, *args: Any, **kwargs: Any) -> None:
        """Takes what the inner scheduler's `step` takes: `epoch`, or `metrics` and `epoch`."""
        if self.takes_metric:
            self._step_with_metric(*args, **kwargs)
        else:
            Scheduler.step(self, *args, **kwargs)

    def _step_with_metric(self, metrics: Value, epoch: float | None = None) -> None:
        with self._changing("step()"):
            epoch = self._epoch + 1 if epoch is None else as_position("epoch", epoch)
            if epoch >= self.warmup_steps:
                self._inner.step(metrics, epoch - self.warmup_steps)  # type: ignore[call-arg]
            self._move_to(epoch)
        if self.verbose:
            self._announce()

    def _move_to(self, epoch: float) -> None:
        since = epoch - self.warmup_steps
        if since >= 0 or self._inner._epoch:
            self._inner._move_to(max(since, 0))
        Scheduler._move_to(self, epoch)

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if self._inner is self.learning_rate:
            state[_INNER_KEY] = self._inner.state_dict()
        return state

    def _restore(self, state: Mapping[str, Any]) -> None:
        if self._inner is self.learning_rate:
            self._inner._load(check(_INNER_KEY, state[_INNER_KEY], Mapping))
        super()._restore(state)

    def __copy__(self) -> Self:
        """The inner scheduler is part of the state, so even a shallow copy gets its own."""
        inner, twin = copy.copy(self._inner), object.__new__(type(self))
        state = self.__getstate__()
        twin.__setstate__({name: inner if v is self._inner else v for name, v in state.items()})
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of version 0.1 hold a bound `step`, which a copy would share with the original.
        super().__setstate__({name: value for name, value in state.items() if name != "step"})
