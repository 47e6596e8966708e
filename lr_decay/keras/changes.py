"""Changing the schedule of a run that is under way."""

from typing import Any

import keras

from lr_decay.keras import running
from lr_decay.keras.choice import optimizer_of, scheduled_in
from lr_decay.keras.schedule import KerasSchedule
from lr_decay.optimizers import ScheduledOptimizer, find, nest_of
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.traces import retrace
from lr_decay.optimizers.scheduled import as_schedule
from lr_decay.schedules import Ramp, Schedule, Steps
from lr_decay.schedules.ramps import Shape


def set_schedule(model: keras.Model, schedule: Any, optimizer: Optimizer | None = None) -> None:
    """Replaces a compiled model's schedule, between two fits or from a callback.

    The step, the moments and plateau cuts are kept, so the new schedule is read from the run's
    present step on. With our optimizers the change is in every later checkpoint.

    Args:
        model: The compiled model.
        schedule: A Schedule, or anything that `ScheduledOptimizer` takes in place of one.
        optimizer: Which optimizer, for a model such as a GAN that keeps several.

    >>> from lr_decay.optimizers import build_optimizer
    >>> from lr_decay.schedules import Constant
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(build_optimizer("sgd", 0.1), "mse")
    >>> set_schedule(model, Constant(0.1).cooldown(at=1000, steps=200))
    >>> model.optimizer.schedule(1100)
    0.05
    """
    schedule, optimizer = as_schedule("schedule", schedule), optimizer_of(model, optimizer)
    if running.listed(keras.callbacks.BackupAndRestore):
        scheduled_in(optimizer, "Beside BackupAndRestore, a change of schedule")
    if scheduled := find(optimizer, ScheduledOptimizer):
        scheduled.state.set_schedule(schedule)
    else:
        optimizer.learning_rate = KerasSchedule(schedule)
        retrace(model)


def cool_down(
    model: keras.Model,
    steps: Steps,
    shape: Shape = "linear",
    end: float = 0.0,
    optimizer: Optimizer | None = None,
) -> None:
    """From the present rate, falls to `end` over the next `steps` updates, and stays there.

    Call it when you decide to finish a run, or to branch a finished model off a long one (Hägele
    et al., 2024, https://arxiv.org/abs/2405.18392). It is kept in checkpoints as `set_schedule` is.

    Args:
        model: The compiled model.
        steps: The length of the fall. After `FitToRun` it may have a unit, such as "2ep".
        shape: "linear", "cosine" or "1-sqrt".
        end: The schedule's last value.
        optimizer: Which optimizer, for a model such as a GAN that keeps several.

    >>> from lr_decay.optimizers import build_optimizer
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(build_optimizer("sgd", 0.1, offset=1000), "mse")
    >>> cool_down(model, 200)
    >>> model.optimizer.schedule(1100)
    0.05
    """
    optimizer = optimizer_of(model, optimizer)
    scheduled = find(optimizer, ScheduledOptimizer)
    if scheduled and scheduled.scheduler:
        scheduled.scheduler.cool_down(steps, shape, end)
        return
    schedule, step, sizes = _present(optimizer, scheduled)
    cooled = schedule.cooldown(step, steps, shape, end).bind(**sizes)
    cooled(step)  # A length with a unit says here if its size is missing.
    if "steps_per_epoch" in sizes and not cooled._live and (length := cooled.span() - step):
        # In epochs, so that it keeps its place if the run is resumed at another batch size.
        at, epochs = (f"{n / sizes['steps_per_epoch']:.12f}ep" for n in (step, length))
        fall = Ramp(schedule(step), end, epochs if isinstance(steps, str) else steps, shape)
        cooled = schedule.then(fall, at)
    set_schedule(model, cooled, optimizer)


def _present(
    optimizer: Optimizer, scheduled: ScheduledOptimizer | None
) -> tuple[Schedule, int, dict[str, float]]:
    """The schedule in force, its next step, and what is known of the run's sizes."""
    if scheduled is None:
        base = nest_of(optimizer)[-1]
        rate = keras_private.rate_source(base)
        rate = backend.to_number(rate) if isinstance(rate, keras.Variable) else rate
        step = backend.to_number(keras_private.call_counter(base))
        return as_schedule("The optimizer's learning_rate", rate), step, {}
    state = scheduled.state
    state.require_a_certain_step()
    if scheduled.schedule is None:
        raise ValueError("This optimizer followed a scheduler. First call optimizer.follow(it).")
    return scheduled.schedule, state.position, state.run.get("sizes", {})
