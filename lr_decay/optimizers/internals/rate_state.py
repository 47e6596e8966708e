"""All that a ScheduledOptimizer knows about its rate, which is `source(position) * cuts`."""

import abc
import dataclasses
import warnings
from typing import Any

import keras

from lr_decay.ops import PYTHON, Value, is_number, unwrap
from lr_decay.optimizers.internals import backend, files, keras_private, resuming
from lr_decay.optimizers.internals.resuming import Offset, Source
from lr_decay.optimizers.internals.selection import shapes_checksum
from lr_decay.optimizers.internals.traces import Traces
from lr_decay.optimizers.internals.variables import Dial, Text
from lr_decay.schedules import Constant, Schedule
from lr_decay.schedules.plan import Plan
from lr_decay.stateful import Scheduler
from lr_decay.stateful.scheduler import as_number
from lr_decay.train.tracing import in_any_trace

TOO_LARGE = (
    "The {} cannot be restored from this checkpoint. Import the modules of any schedules of your "
    "own. If it is very large, only .keras and .weights.h5 files hold it."
)


class RateState(abc.ABC):
    """The variables behind the rate, and the schedules that Python holds for them.

    Every change goes through here. It is written to the variables, so that checkpoints have it, and
    steps that were traced before it are traced again. A load works the other way: see `loading`.
    """

    def __init__(
        self,
        optimizer: keras.optimizers.Optimizer,
        plan: Plan,
        scheduler: Scheduler | None,
        offset: Offset,
        traces: Traces,
    ) -> None:
        self.optimizer, self._traces = optimizer, traces
        self.dtype = optimizer.learning_rate.dtype
        # Orbax finds variables by these names, so they are part of the format.
        self._offset = Dial("offset", 0, "int")
        self._cuts = Dial("scale", 1.0, self.dtype)
        self._cut_floor = Dial("floor", 0.0, self.dtype)
        self._plateau = Text("note", 512, self._on_load)
        self._held_rate = Dial("held_rate", 0.0, self.dtype)
        self._scheduler_state = Text("scheduler_state", 2048, self._on_load)
        self._record = Text("record", 1024, self._on_load)
        if isinstance(offset, int):
            backend.assign_now(self._offset, offset)

        self.built_offset, self._built_schedule = offset, plan.learning_rate
        self.built_with = resuming.describe(scheduler or plan.learning_rate)
        self.plan = self.bound = plan
        """The schedules in force: as they were written, and bound to the run's sizes."""
        self.run: dict[str, Any] = {}
        """What `FitToRun` has found."""
        self.scheduler = scheduler
        self.takes_numbers = False
        """Whether the rate was given as a number, which may then be set as in plain Keras."""
        self.loads = 0

        self._doubt: str | None = None
        """Why the loaded step cannot be trusted."""
        self._loss: str | None = None
        """What the checkpoint could not bring back."""
        self._is_loaded = self._was_built_at_load = False
        self.idle_at = 0
        """The position after the last load or `fit`. A JAX trace could not read it."""
        if scheduler:
            scheduler.add_follower(self)
        self._put_in_force(plan.learning_rate, {})

    @property
    def variables(self) -> list[keras.Variable]:
        numbers = [self._offset, self._cuts, self._cut_floor, self._held_rate]
        return [*numbers, self._plateau, self._scheduler_state, self._record]

    # The rate

    def next_step(self) -> tuple[Any, Value, Value]:
        """For the next update: the operations to compute with, its step, and its rate."""
        scalars = self.optimizer.iterations, self._cuts, self._cut_floor, self._offset
        if schedule := _formula_of(self.bound):
            ops, (updates, cuts, floor, offset) = backend.read(*scalars)
            step = backend.step_after(updates, offset)
            rate = self.value_of(schedule, step, ops)
        elif self.bound.settings or self.bound.multipliers:
            ops, (updates, cuts, floor, offset, rate) = backend.read(*scalars, self._held_rate)
            step = backend.step_after(updates, offset)
        else:  # Nothing needs the step, so the offset is not read.
            ops, (step, cuts, floor, rate) = backend.read(*scalars[:3], self._held_rate)
        return ops, step, after_cuts(rate, cuts, floor, ops)

    def value_of(self, value: Any, step: Value, ops: Any) -> Value:
        """A number, or a Schedule's value at `step`."""
        return value if is_number(value) else value(step, None if ops is PYTHON else self.dtype)

    # What callbacks read and change, between updates

    def ready(self) -> "RateState":
        """Itself, with any load dealt with and the variables at hand."""
        if keras_private.is_lent_to_jax(self.optimizer):
            self._traces.fetch_variables()
        self.settle()
        return self

    @property
    def updates(self) -> int:
        calls = backend.to_number(keras_private.call_counter(self.optimizer))
        return calls // (self.optimizer.gradient_accumulation_steps or 1)

    @property
    def position(self) -> int:
        """The step of the next update."""
        return self.updates + backend.to_number(self._offset)

    @property
    def cuts(self) -> tuple[float, float, dict[str, Any]]:
        """The product of all cuts, the rate that they stop at, and the callback's memory."""
        cuts, floor = (backend.to_number(v) for v in (self._cuts, self._cut_floor))
        return cuts, floor, self._plateau.data

    def expect_cuts(self) -> None:
        self._cuts.put_in_use()

    def set_cuts(self, cuts: float, floor: float, memory: dict[str, Any]) -> None:
        backend.assign_now(self._cuts, cuts)
        backend.assign_now(self._cut_floor, floor)
        self._plateau.write(memory)

    def move_to(self, step: int) -> None:
        """Makes `step` the next update's, which also settles any doubt about a loaded one."""
        if step != self.position:
            backend.assign_now(self._offset, step - self.updates)
        self._doubt, self.idle_at = None, step

    def require_a_certain_step(self) -> None:
        if self._refusal:
            raise ValueError(self._refusal)

    def set_run(self, run: dict[str, Any]) -> None:
        if run.get("sizes") == self.run.get("sizes") and self.plan.learning_rate:
            self.run = run
            self.write_record()
        else:
            self._put_in_force(self.plan.learning_rate, run)

    def set_schedule(self, schedule: Schedule) -> None:
        self._doubt = self._loss = None
        self._put_in_force(schedule, self.run)

    def set_rate(self, rate: Value) -> None:
        """As a plain Keras optimizer takes a new `learning_rate`."""
        if in_any_trace():
            raise RuntimeError("A traced step cannot set learning_rate. Use a Schedule.")
        self.ready().set_schedule(Constant(as_number("learning_rate", unwrap(rate))))
        backend.assign_now(self._cuts, 1.0)

    def is_spent(self) -> bool:
        """Whether every update from `idle_at` on would be at the rate 0."""
        if self.bound.learning_rate or not self.scheduler:
            return resuming.is_spent(self.bound.learning_rate, self.idle_at)
        return resuming.is_spent(resuming.schedule_of(self.scheduler), self.scheduler.last_epoch)

    def why_spent(self, step: int) -> str:
        return (
            f"From step {step:,} on, the rate of {self.source!r:.200} is 0. To train further, "
            "call lr_decay.keras.set_schedule. For a new run, compile with another schedule and "
            "offset=0, or load the weights before compile."
        )

    def show_next_rate(self) -> None:
        """Puts it into the Keras optimizer's variable, which else holds that of the last update."""
        if not self.bound.missing_sizes:
            with backend.outside_traces():
                rate = backend.to_numpy(self.next_step()[2])
            backend.assign_now(self.optimizer.learning_rate, rate)

    def _put_in_force(self, schedule: Schedule | None, run: dict[str, Any]) -> None:
        before = _traced_part(self.bound)
        plan = dataclasses.replace(self.plan, learning_rate=schedule)
        self.bound, self.plan, self.run = plan.bind(**run.get("sizes", {})), plan, run
        self._in_force = self.source and resuming.describe(self.source)
        if _traced_part(self.bound) != before:
            self._traces.outdate()
        if _formula_of(self.bound) is None:
            self._held_rate.put_in_use()
            if schedule is None:
                self.after_change()
            else:
                backend.assign_now(self._held_rate, schedule(0))
        self.write_record()

    @property
    def source(self) -> Source:
        return self.plan.learning_rate or self.scheduler

    @property
    def _refusal(self) -> str | None:
        return self._doubt or self._loss

    def write_record(self) -> None:
        if self._refusal:
            return  # Saving again must not make a doubtful step look certain.
        in_force = self._in_force or self._record.data.get("in_force") or resuming.describe(None)
        record: dict[str, Any] = {
            "offset": self.built_offset,
            "run": self.run,
            "traits": self._traits(),
        }
        record["name"] = self.optimizer.name
        short = resuming.without_text
        self._record.write(
            record | {"built_with": self.built_with, "in_force": in_force},
            record | {"built_with": short(self.built_with), "in_force": in_force},
            record | {"built_with": short(self.built_with), "in_force": short(in_force)},
        )

    def _traits(self) -> dict[str, Any]:
        if not self.optimizer.built:
            return {}
        checksum = shapes_checksum(keras_private.built_on(self.optimizer))
        return files.traits(self.optimizer) | {"checksum of the trained variables": checksum}

    # A stateful scheduler

    def follow(self, scheduler: Scheduler) -> None:
        """Takes the rate from `scheduler`. If none was given before, it gets the saved state."""
        if scheduler is self.scheduler:
            return
        if self.plan.learning_rate is not None:
            if self.built_with["scheduler"] == type(scheduler).__name__:
                return  # `set_schedule` has taken over from it, in the run that was loaded.
            raise ValueError(
                "This optimizer applies a Schedule, so it cannot follow a scheduler too. "
                "Build it as ScheduledOptimizer(optimizer, scheduler)."
            )
        former, self.scheduler = self.scheduler, scheduler
        if former:
            former.remove_follower(self)
        elif self.scheduler_state.get("scheduler") in (None, type(scheduler).__name__):
            self._restore_scheduler()
        else:
            saved, kind = self.scheduler_state["scheduler"], type(scheduler).__name__
            warnings.warn(
                f"The run was saved under a {saved}. This {kind} starts anew.", stacklevel=2
            )
        scheduler.add_follower(self)
        self.set_run(self.run)

    @property
    def scheduler_state(self) -> dict[str, Any]:
        return self._scheduler_state.data

    def before_step(self) -> None:
        self.settle()

    def after_change(self) -> None:
        if self.scheduler and self.plan.learning_rate is None and not self._refusal:
            self.ready()
            kind = {"scheduler": type(self.scheduler).__name__}
            self._scheduler_state.write(kind | {"state": self.scheduler.state_dict()}, kind)
            backend.assign_now(self._held_rate, self.scheduler.last_lr)

    def _restore_scheduler(self) -> None:
        saved = self._scheduler_state.data
        if self.scheduler is None or saved.get("scheduler") != type(self.scheduler).__name__:
            return
        if "state" in saved:
            self.scheduler.set_state_dict(saved["state"])
        else:
            self._loss = TOO_LARGE.format("scheduler's state")

    # Loading

    def _on_load(self) -> None:
        self._is_loaded, self._was_built_at_load = True, self.optimizer.built
        self._traces.ask_before_next_update()

    @abc.abstractmethod
    def settle(self) -> None:
        """If a checkpoint has been loaded into the variables, decides how the run goes on."""


def after_cuts(rate: Value, cuts: Value, floor: Value, ops: Any) -> Value:
    """The floor stops cuts. It does not lift a warmup or a tail that is lower by itself."""
    return ops.maximum(rate * cuts, ops.minimum(rate, floor))


def _formula_of(plan: Plan) -> Schedule | None:
    """None for a constant or a scheduler: that rate is in a variable, and needs no new trace."""
    schedule = plan.learning_rate
    return None if type(schedule) is Constant and not schedule._live else schedule


def _traced_part(plan: Plan) -> tuple[Any, ...]:
    return _formula_of(plan), plan.settings, plan.multipliers
