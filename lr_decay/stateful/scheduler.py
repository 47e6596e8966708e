"""A counter over a Schedule, with Paddle's interface."""

import warnings
from collections.abc import Mapping
from typing import Annotated, Any, Protocol, TypeAlias

import numpy as np

from lr_decay.ops import PYTHON, Value, unconverted
from lr_decay.ops.tf_keras import LiveInTfKeras
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import Number, check
from lr_decay.stateful import tracing

_POSITION = Number("a finite number, 0 or more", lambda x: x >= 0, counts_steps=True)
LastEpoch: TypeAlias = Annotated[int, Number("-1 or more", lambda x: x >= -1, counts_steps=True)]


class StateError(ValueError, RuntimeError):
    """A state dict that cannot be loaded. Code written for Paddle expects a RuntimeError."""


class Follower(Protocol):
    """Keeps a copy of a scheduler's rate or state where a compiled step can reach it."""

    def before_step(self) -> None: ...

    def after_change(self) -> None: ...


def as_number(name: str, value: Value) -> float:
    """A number, or an array or tensor of any framework that holds exactly one."""
    if not hasattr(value, "item") or isinstance(value, np.ndarray):
        value = np.asarray(value)
        if value.dtype.kind not in "iuf" or value.size != 1:
            raise TypeError(f"{name} must be one number, got {value.tolist()!r}.")
    elif any(size != 1 for size in value.shape):
        raise TypeError(f"{name} must be one number, got shape {tuple(value.shape)}.")
    return value.item()


def as_position(name: str, epoch: Value) -> float:
    if type(epoch) is int and epoch >= 0:
        return epoch
    return _POSITION(name, as_number(name, epoch))


@unconverted
class Scheduler(LiveInTfKeras):
    """Holds a position in `schedule`. `step()` moves it, and calling the object gives the rate.

    As in Paddle, it starts at `last_epoch + 1`, and an "epoch" is whatever you call `step()` for.

    >>> from lr_decay.schedules import Linear
    >>> scheduler = Scheduler(Linear(1.0, 0.0, 10))
    >>> scheduler.step()
    >>> scheduler(), scheduler.state_dict()
    (0.9, {'last_epoch': 1, 'last_lr': 0.9})
    """

    takes_metric = False
    """Whether `step` wants the monitored metric as its first argument."""

    _followers: tuple[Follower, ...] = ()

    def __init__(self, schedule: Schedule, last_epoch: int = -1, verbose: bool = False) -> None:
        self.schedule: Schedule = check("schedule", schedule, Schedule)
        if schedule._live:
            raise TypeError("A Scheduler needs a schedule of plain numbers, not of tensors.")
        self._start(last_epoch, verbose)

    def _start(self, last_epoch: int, verbose: bool) -> None:
        self.verbose = verbose
        self._move_to(check("last_epoch", last_epoch, LastEpoch) + 1)
        self._announce()

    def get_lr(self) -> float:
        """The rate at `last_epoch`. Reading it changes nothing."""
        return self.schedule.formula(self.last_epoch, PYTHON) + 0.0

    @unconverted
    def step(self, epoch: float | None = None) -> None:
        """Moves on by one, or jumps to `epoch`."""
        self._before_step()
        self._move_to(self.last_epoch + 1 if epoch is None else as_position("epoch", epoch))
        if self._followers or self.verbose:
            self._after_step()

    def _move_to(self, epoch: float) -> None:
        self.last_epoch: float = epoch
        self.last_lr: float = self.get_lr()

    def _before_step(self) -> None:
        if tracing.in_any_trace():
            raise RuntimeError(
                "step() was called in a function that is being traced, where it would run once "
                "and never again. Call it outside, between two calls of that function."
            )
        for follower in self._followers:
            follower.before_step()

    def _after_step(self) -> None:
        self._tell_followers()
        self._announce()

    def _announce(self) -> None:
        if self.verbose:
            name = type(self).__name__
            print(f"Epoch {self.last_epoch}: {name} set learning rate to {self.last_lr}.")

    def __call__(self, optimizer_step: Value = None) -> Value:
        """The current rate: a float, or in a TensorFlow graph a tensor that follows `step()`."""
        if tracing.in_tf_graph():
            from lr_decay.stateful import tensorflow

            return tensorflow.rate_in_graph(self)
        if tracing.in_jax_trace():
            raise RuntimeError(
                "JAX would keep this rate for good. Pass scheduler() into the function as an "
                "argument, or in Keras use ScheduledOptimizer(optimizer, scheduler)."
            )
        return self.last_lr

    # Followers

    def add_follower(self, follower: Follower) -> None:
        self._followers = (*self._followers, follower)

    def remove_follower(self, follower: Follower) -> None:
        self._followers = tuple(other for other in self._followers if other is not follower)

    def _tell_followers(self) -> None:
        for follower in self._followers:
            follower.after_change()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_followers": ()}

    # State

    def state_dict(self) -> dict[str, Any]:
        """The position as plain JSON data, under Paddle's keys. Settings are not part of it."""
        return {"last_epoch": self.last_epoch, "last_lr": self.last_lr}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes on from `state_dict`, ours or Paddle's. If that raises, nothing has changed."""
        before = self.state_dict()
        try:
            self._load(check("state_dict", state_dict, Mapping))
        except BaseException:
            self._load(before)
            raise
        self._tell_followers()

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Another name for `set_state_dict`."""
        self.set_state_dict(state_dict)

    def _load(self, state: Mapping[str, Any]) -> None:
        keys = self.state_dict().keys()
        if missing := [key for key in keys if key not in state]:
            raise StateError(f"The state of a {type(self).__name__} lacks the keys {missing}.")
        if extra := [key for key in state if key not in keys]:
            warnings.warn(f"A {type(self).__name__} has no use for the keys {extra}.", stacklevel=3)
        self._restore(state)

    def _restore(self, state: Mapping[str, Any]) -> None:
        # The stored rate is not trusted: Paddle's drifts, and the settings may have changed.
        self._move_to(as_position("last_epoch", state["last_epoch"]))

    def trackable(self) -> Any:
        """This scheduler's state for a checkpoint: `tf.train.Checkpoint(lr=s.trackable())`."""
        from lr_decay.stateful import tensorflow

        return tensorflow.TrackableState(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.last_epoch}, rate {self.last_lr!r}>"
