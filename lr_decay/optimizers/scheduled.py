"""The optimizer that applies schedules."""

import contextlib
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NoReturn, Self

import keras

import lr_decay
from lr_decay import config
from lr_decay.config import plans
from lr_decay.config.errors import located
from lr_decay.ops import Value
from lr_decay.optimizers import summary
from lr_decay.optimizers.internals import backend, format_1, keras_private, replicas, settings
from lr_decay.optimizers.internals.alarms import Alarms
from lr_decay.optimizers.internals.groups import Groups
from lr_decay.optimizers.internals.loading import LoadableRateState
from lr_decay.optimizers.internals.rate_state import RateState
from lr_decay.optimizers.internals.selection import Selection
from lr_decay.optimizers.internals.variables import View
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer, find, nest_of, with_gradients
from lr_decay.schedules import Constant, Schedule
from lr_decay.schedules.arguments import Count, NonNegative, check
from lr_decay.schedules.plan import Plan
from lr_decay.stateful import Scheduler

NO_ONE_RATE = "a MultiOptimizer has no one rate. For per-layer rates use lr_multipliers."


def as_schedule(name: str, value: Any) -> Schedule:
    """A Schedule from one, from a number or a config dict, or from whatever converts exactly."""
    if isinstance(value, Schedule):
        return value
    if isinstance(value, Mapping):
        with located(name):
            return config.from_dict(value)
    if isinstance(value, numbers.Number | str) or value is None:
        return Constant(check(name, value, NonNegative | Schedule))
    if type(value).__name__ == "DecayedLR":
        raise TypeError(
            f"{name} is a decay function's result, which reads a global_step of its own. The "
            "optimizer counts the steps here, so pass that result's .schedule."
        )
    return lr_decay.convert(value)


@keras.saving.register_keras_serializable("lr_decay")
class ScheduledOptimizer(MetaOptimizer):
    """Applies a schedule to an optimizer that you have built. `build_optimizer` adds one for you.

    It evaluates each schedule once per update. It counts updates, not merged batches or skipped
    steps. Its checkpoints record the schedule, so a resume is exact or refused.

    Args:
        inner_optimizer: A Keras optimizer with a plain `learning_rate`, which is not used.
        schedule: A Schedule, a config dict, or anything that `lr_decay.convert` takes exactly. A
            stateful scheduler is followed as you step it. A number may be set again later.
        offset: The schedule's step at the first update, also after loading another run's weights.
            "saved" goes on from the loaded step under a new schedule. A scheduler has its own.
        weight_decay: A schedule for that setting.
        name: The optimizer's name.
        lr_multipliers: A factor on the rate of the variables that each pattern is found in: a
            number or a schedule. At 0 they neither move nor decay. See also `layer_decay`.
        **scheduled_settings: Schedules for other settings, such as `momentum` or `max_grad_norm`.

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
            return NO_ONE_RATE
        if not isinstance(keras_private.rate_source(optimizer), keras.Variable):
            return "the inner optimizer has a schedule of its own. Give it a plain learning_rate."
        return None

    def __init__(
        self,
        inner_optimizer: Optimizer,
        schedule: Any,
        offset: int | Literal["saved"] | None = None,
        weight_decay: Schedule | Mapping[str, Any] | None = None,
        name: str | None = None,
        *,
        lr_multipliers: Mapping[str, Any] | None = None,
        **scheduled_settings: Schedule | Mapping[str, Any] | None,
    ) -> None:
        super().__init__(inner_optimizer, name)
        if find(inner_optimizer, ScheduledOptimizer):
            raise ValueError(
                "inner_optimizer has a schedule already. Replace it with set_schedule."
            )
        base = nest_of(self)[-1]
        scheduler = schedule if isinstance(schedule, Scheduler) else None
        given = {"weight_decay": weight_decay, **scheduled_settings}
        plan = Plan(
            None if scheduler or schedule is None else as_schedule("schedule", schedule),
            {key: as_schedule(key, value) for key, value in given.items() if value is not None},
            {
                key: factor if isinstance(factor, float | int) else as_schedule(key, factor)
                for key, factor in check("lr_multipliers", lr_multipliers or {}, Mapping).items()
            },
        )
        for setting in plan.settings:
            settings.prepare_for_schedule(base, setting)
        self._clips = "max_grad_norm" in plan.settings
        self._groups = Groups(base, list(plan.multipliers))
        with keras.name_scope(self.name):
            self._state = LoadableRateState(base, plan, scheduler, _checked(offset), self._traces)
        self._alarms = Alarms(self._state, self._traces)
        self._state.takes_numbers = isinstance(schedule, numbers.Number)
        self._state.show_next_rate()

    # What the nest answers with

    @property
    def state(self) -> RateState:
        """For the callbacks, which change the rate between updates."""
        return self._state.ready()

    @property
    def plan(self) -> Plan:
        """Every schedule in force, in steps as far as the run's sizes are known."""
        self.settle()
        return self._state.bound

    @property
    def schedule(self) -> Schedule | None:
        """The schedule in force, or None if the rate comes from a stateful scheduler."""
        return self.plan.learning_rate

    @property
    def scheduler(self) -> Scheduler | None:
        """The stateful scheduler that the rate comes from, if it does."""
        return None if self.schedule else self._state.scheduler

    @property
    def learning_rate(self) -> keras.Variable:
        """The rate of the last update.

        A rate that was given as a number is as in plain Keras: it is the next one, and can be set.
        """
        return View(keras_private.rate_source(nest_of(self)[-1]), self._read_rate, self._set_rate)

    def _read_rate(self) -> Value:
        if self._is_a_number():
            return self.next_learning_rate()
        return self.inner_optimizer.learning_rate.value

    def _is_a_number(self) -> bool:
        return self.state.takes_numbers and type(self.schedule) is Constant

    def next_learning_rate(self) -> Value:
        """The rate that the next update will use."""
        return keras.ops.convert_to_tensor(self.state.next_step()[2], self._state.dtype)

    def summary(self, model: Any = None, print_fn: Callable[[str], Any] = print) -> None:
        """Prints each group's variables, parameter count, rate factor and weight decay.

        Args:
            model: The model or a list of its variables, if the optimizer is not built yet.
            print_fn: Takes the text.
        """
        if model is None and not self.built:
            raise ValueError("The optimizer is not built yet, so call summary(model).")
        given = getattr(model, "trainable_variables", model)
        variables = keras_private.built_on(self) if self.built else list(given)
        keys = self._groups.assign(self._state.plan.multipliers, variables)
        print_fn(
            summary.table(nest_of(self)[-1], self.plan, variables, keys, self.spared(variables))
        )

    def follow(self, scheduler: Scheduler) -> None:
        """Takes the rate from `scheduler`, as a model loaded from a `.keras` file must be told."""
        self.state.follow(scheduler)

    def __getattr__(self, name: str) -> Any:
        if "_state" in vars(self) and name in self._state.plan.settings:
            return self.plan.settings[name]
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_setting_up or name.startswith("_"):
            super().__setattr__(name, value)
        elif name == "learning_rate":
            self._set_rate(value)
        elif name in ("schedule", "offset", "lr_multipliers", *self._state.plan.settings):
            self._refuse_write(name)
        elif name == "weight_decay":
            self._set_inner(name, value)
        else:
            super().__setattr__(name, value)

    def _set_rate(self, rate: Value) -> None:
        if callable(rate) or not self._is_a_number():
            raise TypeError(
                "A schedule sets this optimizer's learning_rate. To cut it on a plateau use "
                "lr_decay.keras.ReduceOnPlateau; to replace it, lr_decay.keras.set_schedule."
            )
        self._state.set_rate(rate)

    def _refuse_write(self, name: str) -> NoReturn:
        if name == "schedule":
            raise AttributeError("To replace the schedule, use lr_decay.keras.set_schedule.")
        raise AttributeError(f"{name} is scheduled, or fixed when the optimizer is made.")

    def _settable(self) -> list[str]:
        return [*super()._settable(), *self._state.plan.settings]

    # Updating

    def own_variables(self) -> list[keras.Variable]:
        return self._state.variables + super().own_variables()

    def build(self, variables: Sequence[Any]) -> None:
        if not (self.built or nest_of(self)[-1].built):
            # A wrong pattern raises before anything is built, so that another `build` can work.
            self._groups.assign(self._state.plan.multipliers, list(variables))
        super().build(variables)

    def create_variables(self, variables: Sequence[Any]) -> None:
        self._groups.build(self._state.plan.multipliers, variables)
        with backend.outside_traces():
            self.state.write_record()

    def hand_over_clipping(self) -> None:
        """For a wrapper further out that clips to `next_max_grad_norm`."""
        self._clips = False

    def next_max_grad_norm(self) -> Value:
        ops, step, _ = self._state.next_step()
        return self._state.value_of(self._state.bound.settings["max_grad_norm"], step, ops)

    def _before_update(self) -> None:
        super()._before_update()
        self._alarms.before_update()

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        state = self._state
        base, shown = state.optimizer, keras_private.rate_source(state.optimizer)
        accumulates = base.gradient_accumulation_steps
        if accumulates:
            updates, last_used = backend.copy_of(base.iterations), backend.copy_of(shown)
        ops, step, rate = state.next_step()
        backend.assign(shown, rate)
        if state.bound.settings or self._groups.are_needed or backend.in_plain_graph():
            self._update_with_loans(gradients, variables, ops, step, rate)
        else:
            super().update(gradients, variables)
        if accumulates:
            shown.assign(keras.ops.where(base.iterations > updates, rate, last_used))

    def _update_with_loans(
        self, gradients: list[Value], variables: list[Any], ops: Any, step: Value, rate: Value
    ) -> None:
        """Lends the Keras optimizer this step's settings and rates."""
        state = self._state
        base, plan = state.optimizer, state.bound
        with contextlib.ExitStack() as loans:
            values = {name: state.value_of(s, step, ops) for name, s in plan.settings.items()}
            max_norm = values.pop("max_grad_norm", None)
            if self._clips:
                gradients, variables = with_gradients(gradients, variables)
                gradients = backend.clipped(replicas.total(gradients), max_norm)
                loans.enter_context(replicas.handing_on_totals(base))
            if values:
                loans.enter_context(settings.lent(base, values, keras_private.rate_source(base)))
            if self._groups.are_needed:
                factors = {key: state.value_of(m, step, ops) for key, m in plan.multipliers.items()}
                loans.enter_context(self._groups.at_their_rates(rate, plan.multipliers, factors))
            elif backend.in_plain_graph():
                # Keras would read the rate's variable for each weight, all after the assignment.
                loans.enter_context(keras_private.rate_replaced(base, rate))
            super().update(gradients, variables)

    def finalize_variable_values(self, var_list: Sequence[Any]) -> None:
        super().finalize_variable_values(var_list)
        # Keras calls this at the end of every fit: on JAX, also after its first step has raised.
        if not keras_private.is_lent_to_jax(nest_of(self)[-1]):
            self._alarms.after_fit()

    # Saving

    def settle(self) -> None:
        self._state.settle()

    def _restart_without_moments(self) -> bool:
        return self._state.restart_without_moments()

    def options(self) -> dict[str, Any]:
        state = self.state
        return plans.to_dict(state.plan) | {
            "selections": [selection.get_config() for selection in self._groups.selections],
            "offset": state.built_offset,
            "built_with": state.built_with,
            "takes_numbers": state.takes_numbers,
            "run": state.run,
        }

    @classmethod
    def _from_options(cls, inner: Optimizer, options: dict[str, Any]) -> Self:
        options = format_1.scheduled_config(options)
        plan = plans.from_dict(options)
        arguments = {"offset": options["offset"], "name": options["name"], **plan.settings}
        optimizer = cls(inner, plan.learning_rate, lr_multipliers=plan.multipliers, **arguments)
        optimizer._state.takes_numbers = options["takes_numbers"]
        optimizer._groups.selections = list(map(Selection.from_config, options["selections"]))
        optimizer._state.built_with = options["built_with"] or optimizer._state.built_with
        optimizer._state.set_run(options["run"])
        return optimizer


def _checked(offset: Any) -> int | Literal["saved"] | None:
    if offset is None or isinstance(offset, str):
        return check("offset", offset, Literal["saved"] | None)
    step = int(check("offset", offset, Count))
    if step > backend.LARGEST_STEP:
        raise ValueError(f"offset must be at most {backend.LARGEST_STEP:,} here, got {step:,}.")
    return step
