"""A counter over a Schedule, with Paddle's interface."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Protocol, TypeAlias

import numpy as np

from lr_decay.ops import PYTHON, Value, unconverted
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import Number, check
from lr_decay.schedules.ramps import Shape
from lr_decay.stateful.cooldowns import Cooldowns, plain
from lr_decay.train import standstill
from lr_decay.train.tf_keras import LiveInTfKeras
from lr_decay.train.tracing import in_any_trace, in_jax_trace, in_tf_graph

_POSITION = Number("a finite number, 0 or more", lambda x: x >= 0, counts_steps=True)
LastEpoch: TypeAlias = Annotated[int, Number("-1 or more", lambda x: x >= -1, counts_steps=True)]

_COOLDOWNS_KEY = "cooldowns"
# What ties a scheduler to this process. Copies and pickles go without.
_TIES = ("_followers", "_may_catch_up", "_standstill")


class StateError(ValueError, RuntimeError):
    """A state dict that cannot be loaded. Code written for Paddle expects a RuntimeError.

    >>> from lr_decay.stateful import StepDecay
    >>> StepDecay(0.1, 30).set_state_dict({"last_lr": 0.1})  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    StateError: The state of a StepDecay lacks the keys ['last_epoch'].
    """


class Follower(Protocol):
    """Keeps a copy of a scheduler's rate or state where a compiled step can reach it.

    While either method runs, the scheduler can be read and changed with no further `before_step`.
    """

    def before_step(self) -> None:
        """The scheduler is about to be read or changed: the chance to bring it up to date."""

    def after_change(self) -> None:
        """The scheduler has been stepped, cooled down or restored."""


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
    """Holds a position in a Schedule. `step()` moves it, and calling the object gives the rate.

    Pick a scheduler when your own code decides when the rate moves on, as in a hand-written loop
    or a script ported from Paddle or torch. For Keras's `fit` a plain Schedule is simpler. This is
    also the base of Paddle's 17 classes. An "epoch" is whatever you call `step()` for.

    Args:
        schedule: The rate at each position. Its lengths are in steps and its parameters numbers.
        last_epoch: As in Paddle, the scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> from lr_decay.schedules import Linear
    >>> scheduler = Scheduler(Linear(1.0, 0.0, 10))
    >>> scheduler.step()
    >>> scheduler(), scheduler.state_dict()
    (0.9, {'last_epoch': 1, 'last_lr': 0.9})
    """

    takes_metric = False
    """Whether `step` wants the monitored metric as its first argument."""

    every: Literal["epoch", "batch"] | None = None
    """How often this scheduler is meant to be stepped, if it knows. `StepScheduler` asks."""

    _epoch: float
    _rate: float
    _cooldowns: Cooldowns | None = None
    _followers: tuple[Follower, ...] = ()
    _may_catch_up = True
    _standstill: standstill.Standstill | None = None

    def __init__(self, schedule: Schedule, last_epoch: int = -1, verbose: bool = False) -> None:
        self.schedule: Schedule = plain(check("schedule", schedule, Schedule))
        self._start(last_epoch, verbose)

    def _start(self, last_epoch: int, verbose: bool) -> None:
        self.verbose = verbose
        self._move_to(check("last_epoch", last_epoch, LastEpoch) + 1)
        if verbose:
            self._announce()

    # Reading

    @property
    def last_epoch(self) -> float:
        """The position. Setting it is a jump."""
        if self._followers:
            self._catch_up()
        return self._epoch

    @last_epoch.setter
    def last_epoch(self, epoch: float) -> None:
        epoch = check("last_epoch", as_number("last_epoch", epoch), LastEpoch)
        with self._changing("The setter of last_epoch"):
            self._move_to(max(epoch, 0))
            self._epoch = epoch  # Paddle's scripts rewind to -1 and then step.

    @property
    def last_lr(self) -> float:
        """The current rate, always as a float."""
        if self._followers:
            self._catch_up()
        return self._rate

    @last_lr.setter
    def last_lr(self, rate: float) -> None:
        self._set_rate(rate)

    def _set_rate(self, rate: float) -> None:
        raise AttributeError(
            f"The last_lr of a {type(self).__name__} follows from its position, so the next step "
            "would undo this. Build a new scheduler, or call cool_down."
        )

    def __call__(self, optimizer_step: Value = None) -> Value:
        """The current rate: a float, or in a TensorFlow graph a tensor that follows `step()`."""
        if in_jax_trace():
            raise RuntimeError(
                "JAX would keep this rate for good. Pass scheduler() into the function as an "
                "argument, or in Keras use ScheduledOptimizer(optimizer, scheduler)."
            )
        if in_tf_graph():
            from lr_decay.stateful import tensorflow

            self._report_if_never_stepped()
            return tensorflow.rate_in_graph(self)
        if not self._followers:  # An optimizer that follows the scheduler reports for itself.
            self._report_if_never_stepped()
        return self.last_lr

    def get_lr(self) -> float:
        """Computes the rate at `last_epoch`. As in Paddle, this is what a subclass overrides.

        To read the rate in force, which includes any cooldown, call the scheduler.
        """
        return self.schedule.formula(self._epoch, PYTHON) + 0.0

    def _report_if_never_stepped(self) -> None:
        """Called during a Keras `fit`, this has it warn once if an epoch passes with no `step`."""
        if self._standstill is None:
            self._standstill = standstill.Standstill(
                lambda: self._epoch,
                f"This {type(self).__name__} has not been stepped since fit began, so its rate "
                "stands still. Add callbacks=[lr_decay.keras.StepScheduler(scheduler)]. If you "
                "step it yourself, later, ignore this.",
            )
        callbacks = None if self._standstill.settled else standstill.running_callbacks()
        if callbacks and all(getattr(c, "scheduler", 0) is not self for c in callbacks.callbacks):
            self._standstill.watch(callbacks)

    # Moving

    @unconverted
    def step(self, epoch: float | None = None) -> None:
        """Moves on by one, or jumps to `epoch`."""
        if self._followers or in_any_trace():
            with self._changing("step()"):
                self._move_to(self._epoch + 1 if epoch is None else as_position("epoch", epoch))
        else:
            self._move_to(self._epoch + 1 if epoch is None else as_position("epoch", epoch))
        if self.verbose:
            self._announce()

    def _move_to(self, epoch: float) -> None:
        self._epoch = epoch
        cooldowns = self._cooldowns
        if cooldowns is None or epoch < cooldowns.first:
            self._rate = self.get_lr()
        else:
            self._rate = cooldowns.rate(epoch)

    @unconverted
    def cool_down(self, steps: float, shape: Shape = "linear", end: float = 0.0) -> None:
        """From the current rate, falls to `end` over the next `steps` steps, and stays there.

        Call it when you decide to end a run. The cooldown is part of `state_dict()`, so it goes on
        after a resume. A second call starts a new cooldown from the rate then in force.

        Args:
            steps: How many calls of `step()` the fall takes.
            shape: "linear", "cosine" or "1-sqrt".
            end: The final rate.

        >>> from lr_decay.stateful import ExponentialDecay
        >>> scheduler = ExponentialDecay(1.0, gamma=0.5, last_epoch=0)
        >>> scheduler.cool_down(4)
        >>> scheduler.step()
        >>> scheduler()
        0.375
        """
        with self._changing("cool_down()"):
            cooldowns = self._cooldowns or self._no_cooldowns()
            self._cool(cooldowns.adding(self._epoch, self._rate, end, steps, shape))

    def _no_cooldowns(self) -> Cooldowns:
        own = self._cooldowns.own if self._cooldowns else getattr(self, "schedule", None)
        return Cooldowns(own)

    def _cool(self, cooldowns: Cooldowns) -> None:
        self._cooldowns = cooldowns if cooldowns.ramps else None
        if cooldowns.own is not None:
            self.schedule = cooldowns.after(cooldowns.own)

    def _announce(self) -> None:
        print(f"Epoch {self._epoch}: {type(self).__name__} set learning rate to {self._rate}.")

    # Followers

    def add_follower(self, follower: Follower) -> None:
        self._followers = (*self._followers, follower)

    def remove_follower(self, follower: Follower) -> None:
        self._followers = tuple(other for other in self._followers if other is not follower)

    @contextlib.contextmanager
    def _changing(self, method: str) -> Iterator[None]:
        self._before_change(method)
        with self._no_catching_up():
            yield
        self._after_change()

    def _before_change(self, method: str) -> None:
        if in_any_trace():
            raise RuntimeError(
                f"{method} was called in a function that is being traced, where it would run once "
                "and never again. Call it outside, between two calls of that function."
            )
        self._catch_up()

    def _after_change(self) -> None:
        with self._no_catching_up():
            for follower in self._followers:
                follower.after_change()

    def _catch_up(self) -> None:
        # While a function is being traced, a follower's variables have no values to look at.
        if self._followers and self._may_catch_up and not in_any_trace():
            with self._no_catching_up():
                for follower in self._followers:
                    follower.before_step()

    @contextlib.contextmanager
    def _no_catching_up(self) -> Iterator[None]:
        allowed, self._may_catch_up = self._may_catch_up, False
        try:
            yield
        finally:
            self._may_catch_up = allowed

    # State

    def state_dict(self) -> dict[str, Any]:
        """The position as plain JSON data, under Paddle's keys, and any cooldown.

        The constructor's settings are not part of it.
        """
        self._catch_up()
        state = {"last_epoch": self._epoch, "last_lr": self._rate}
        return {**state, _COOLDOWNS_KEY: self._cooldowns.to_data()} if self._cooldowns else state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes on from `state_dict`, ours or Paddle's. If that raises, nothing has changed."""
        with self._changing("set_state_dict()"):
            before = self.state_dict()
            try:
                self._load(check("state_dict", state_dict, Mapping))
            except BaseException:
                self._load(before)
                raise

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Another name for `set_state_dict`."""
        self.set_state_dict(state_dict)

    def _load(self, state: Mapping[str, Any]) -> None:
        keys = [key for key in self.state_dict() if key != _COOLDOWNS_KEY]
        if missing := [key for key in keys if key not in state]:
            raise StateError(f"The state of a {type(self).__name__} lacks the keys {missing}.")
        if extra := [key for key in state if key not in (*keys, _COOLDOWNS_KEY)]:
            warnings.warn(f"A {type(self).__name__} has no use for the keys {extra}.", stacklevel=3)
        try:
            self._cool(self._no_cooldowns().with_data(state.get(_COOLDOWNS_KEY, [])))
        except (TypeError, ValueError) as error:
            raise StateError(f"The state's {_COOLDOWNS_KEY} are damaged: {error}") from error
        self._restore(state)

    def _restore(self, state: Mapping[str, Any]) -> None:
        # The stored rate is not trusted: Paddle's drifts, and the settings may have changed.
        self._move_to(as_position("last_epoch", state["last_epoch"]))

    def trackable(self) -> Any:
        """This scheduler's state for TensorFlow: `tf.train.Checkpoint(lr=scheduler.trackable())`.

        A save takes the state as it is when that save runs, and a restore sets it.
        """
        from lr_decay.stateful import tensorflow

        return tensorflow.TrackableState(self)

    def __getstate__(self) -> dict[str, Any]:
        self._catch_up()
        state = {name: value for name, value in vars(self).items() if name not in _TIES}
        state["last_epoch"], state["last_lr"] = state.pop("_epoch"), state.pop("_rate")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = vars(self)
        own.update(state)
        self._epoch, self._rate = own.pop("last_epoch"), own.pop("last_lr")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.last_epoch}, rate {self._rate!r}>"
