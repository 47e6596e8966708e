"""The optimizer that applies a schedule."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import keras
import numpy as np

from lr_decay import config
from lr_decay.ops import PYTHON, Value
from lr_decay.optimizers import backend, internals
from lr_decay.optimizers.following import SchedulerLink
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer, find, nest_of
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import Count, check
from lr_decay.stateful import Scheduler

_NOTE_BYTES = 512


@keras.saving.register_keras_serializable("lr_decay")
class ScheduledOptimizer(MetaOptimizer):
    """Evaluates `schedule` once per update, and gives the rate to `inner_optimizer`.

    It counts updates, not micro-batches or skipped steps. The first update is step `offset`, for
    resuming with a new optimizer. `weight_decay`, if given, is a Schedule that replaces the inner
    optimizer's own. In place of a Schedule it can follow a stateful scheduler, which you step.

    `learning_rate` is the rate that the last update used; see also `next_learning_rate`.

    >>> from lr_decay.schedules import Linear
    >>> optimizer = ScheduledOptimizer(keras.optimizers.SGD(), Linear(1.0, 0.0, 4))
    >>> weight = keras.Variable(0.0)
    >>> for _ in range(2):
    ...     optimizer.apply([-keras.ops.ones(())], [weight])
    >>> float(weight.numpy()), float(optimizer.learning_rate.numpy())
    (1.75, 0.75)
    """

    white_list = (MetaOptimizer,)

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        if hasattr(optimizer, "optimizers"):
            return "a MultiOptimizer has no one rate. For per-layer rates use lr_multipliers."
        if not isinstance(internals.rate_source(optimizer), keras.Variable):
            return "the inner optimizer has a schedule of its own. Give it a plain learning_rate."
        return None

    def __init__(
        self,
        inner_optimizer: Optimizer,
        schedule: Schedule | Scheduler | None,
        offset: int = 0,
        weight_decay: Schedule | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inner_optimizer, name)
        if find(inner_optimizer, ScheduledOptimizer):
            raise ValueError(
                "inner_optimizer has a schedule already. Replace it with set_schedule."
            )
        follows = schedule is None or isinstance(schedule, Scheduler)
        self._schedule = None if follows else check("schedule", schedule, Schedule)
        self._decay_schedule = check("weight_decay", weight_decay, Schedule | None)
        self._inner_decay = self.weight_decay
        self._link: SchedulerLink | None = None

        dtype = self.learning_rate.dtype
        self._offset = self.add_variable((), dtype="int", name="offset")
        self._scale = self.add_variable((), "ones", dtype, name="scale")
        self._floor = self.add_variable((), dtype=dtype, name="floor")
        # An int for each byte, since workers cannot broadcast a uint8 variable.
        self._note = self.add_variable((_NOTE_BYTES,), dtype="int", name="note")
        self._offset.assign(int(check("offset", offset, Count)))
        if isinstance(schedule, Scheduler):
            self.follow(schedule)
        self.learning_rate.assign(self.next_learning_rate())

    @property
    def schedule(self) -> Schedule | None:
        """None if the rate comes from a stateful scheduler."""
        return self._schedule

    @schedule.setter
    def schedule(self, schedule: Any) -> NoReturn:
        raise AttributeError(
            "A compiled step would keep the old schedule. Use lr_decay.keras.set_schedule."
        )

    @property
    def learning_rate(self) -> keras.Variable:
        return self.inner_optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> NoReturn:
        raise TypeError(
            "The schedule sets this optimizer's learning_rate. To cut it on a plateau use "
            "lr_decay.keras.ReduceOnPlateau; to replace it, lr_decay.keras.set_schedule."
        )

    def next_learning_rate(self) -> Value:
        """The rate that the next update will use."""
        return keras.ops.convert_to_tensor(self._next_rates()[0], self._scale.dtype)

    def _next_rates(self) -> tuple[Value, Value]:
        """The next update's rate, and its weight decay if that has a schedule."""
        ops, (updates, offset, scale, floor) = backend.read(
            self.iterations, self._offset, self._scale, self._floor
        )
        step, dtype = updates + offset, None if ops is PYTHON else self._scale.dtype
        decay = self._decay_schedule and self._decay_schedule(step, dtype)
        if self._schedule is None:
            return scale, decay
        rate = self._schedule(step, dtype)
        # The floor stops cuts. It does not lift a warmup or a tail that is lower by itself.
        return ops.maximum(rate * scale, ops.minimum(rate, floor)), decay

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        accumulates = self.gradient_accumulation_steps
        if accumulates:
            updates, last_used = keras.ops.copy(self.iterations), keras.ops.copy(self.learning_rate)
        rate, decay = self._next_rates()
        backend.assign(self.learning_rate, rate)
        with self._lending(rate, decay):
            super().update(gradients, variables)
        if accumulates:
            self.learning_rate.assign(keras.ops.where(self.iterations > updates, rate, last_used))

    @contextlib.contextmanager
    def _lending(self, rate: Value, decay: Value) -> Iterator[None]:
        """Gives the inner optimizer tensors for one call only, so none reaches its config."""
        with contextlib.ExitStack() as loans:
            if backend.in_plain_graph():
                # Keras would read the rate's variable for each weight, all after the assignment.
                loans.enter_context(internals.rate_replaced(nest_of(self)[-1], rate))
            if decay is not None:
                self.weight_decay = decay
                loans.callback(setattr, self, "weight_decay", self._inner_decay)
            yield

    # For callbacks and schedulers, which change the rate between updates.

    def replace_schedule(self, schedule: Schedule | None) -> None:
        """Reaches only steps that are traced later. `set_schedule` does this for a model."""
        if self._link:
            self._link.close()
        if self._schedule is None and schedule is not None:
            self.steer(scale=1.0, floor=0.0, note={})
        self._schedule, self._link = schedule, None

    def follow(self, scheduler: Scheduler) -> None:
        """Takes the rate from `scheduler` from now on, and keeps its state in checkpoints."""
        if self._schedule is not None:
            raise ValueError(
                "This optimizer applies a Schedule, so it cannot follow a scheduler too. "
                "Build it as ScheduledOptimizer(optimizer, scheduler)."
            )
        if self._link is None or self._link.scheduler is not scheduler:
            resumes = self._link is None
            self.replace_schedule(None)
            self._link = SchedulerLink(self, scheduler, resumes)
        self._link.before_step()

    def steering(self) -> dict[str, Any]:
        """The arguments of the last `steer`, or what a checkpoint has restored since."""
        note = backend.to_numpy(self._note).astype(np.uint8).tobytes().rstrip(b"\0")
        scale, floor = (float(backend.to_numpy(v)) for v in (self._scale, self._floor))
        return {"scale": scale, "floor": floor, "note": json.loads(note or "{}")}

    def steer(self, scale: float, floor: float, note: dict[str, Any]) -> None:
        """Multiplies the schedule by `scale`, down to `floor`. `note` is the caller's JSON state.

        All three are optimizer variables, so they reach compiled steps and every checkpoint.
        """
        text = json.dumps(note).encode()
        if len(text) > _NOTE_BYTES:
            raise ValueError(f"The state takes {len(text)} bytes, and {_NOTE_BYTES} fit: {note}.")
        self._note.assign(np.frombuffer(text.ljust(_NOTE_BYTES, b"\0"), np.uint8).astype(np.int32))
        self._scale.assign(np.array(scale, self._scale.dtype))
        self._floor.assign(np.array(floor, self._floor.dtype))

    # Saving

    def after_load(self) -> None:
        # The scale is a factor under a Schedule, but the rate itself under a scheduler.
        saved = self.steering()["note"].get("scheduler", "Schedule")
        own = type(self._link.scheduler).__name__ if self._link else "Schedule"
        if saved != own and (self._link or self._schedule):
            raise ValueError(
                f"The saved optimizer took its rate from a {saved}, and this one takes it from a "
                f"{own}. Build it as it was saved, or load the weights before compile."
            )
        if self._link:
            self._link.before_step()

    def options(self) -> dict[str, Any]:
        schedules = {"schedule": self._schedule, "weight_decay": self._decay_schedule}
        plain = {
            name: schedule and config.to_dict(schedule) for name, schedule in schedules.items()
        }
        return {**plain, "offset": int(backend.to_numpy(self._offset))}

    @classmethod
    def from_config(cls, data: dict[str, Any], custom_objects: Any = None) -> Self:
        names = ("schedule", "weight_decay")
        schedules = {name: data[name] and config.from_dict(data[name]) for name in names}
        return super().from_config({**data, **schedules}, custom_objects)
