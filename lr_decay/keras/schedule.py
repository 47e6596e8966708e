"""A Schedule as the learning rate of a Keras optimizer."""

from typing import Any, Self

import keras

from lr_decay import config
from lr_decay.ops import Value, unconverted
from lr_decay.optimizers import ScheduledOptimizer, find
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import check


@unconverted
class ScheduleWrapper:
    """What Keras 3 and tf_keras, whose base classes differ, both ask of a schedule."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule: Schedule = check("schedule", schedule, Schedule)

    @property
    def schedule(self) -> Schedule:
        """Read-only, since a compiled step would keep the old one. See `set_schedule`."""
        return self._schedule

    def __call__(self, step: Value) -> Value:
        return self._schedule(step, "float64" if keras.config.floatx() == "float64" else None)

    def get_config(self) -> dict[str, Any]:
        return {"schedule": config.to_dict(self._schedule)}

    @classmethod
    def from_config(cls, data: dict[str, Any]) -> Self:
        return cls(config.from_dict(data["schedule"]))

    def __repr__(self) -> str:
        return f"KerasSchedule({self._schedule!r})"


@keras.saving.register_keras_serializable("lr_decay")
class KerasSchedule(ScheduleWrapper, keras.optimizers.schedules.LearningRateSchedule):
    """Any Schedule as a `LearningRateSchedule` that survives `model.save`.

    Keras passes it the batch count, also under `gradient_accumulation_steps`, and calls it once
    for each decayed variable. `ScheduledOptimizer` counts updates and calls it once.

    >>> from lr_decay.schedules import Cosine
    >>> optimizer = keras.optimizers.SGD(KerasSchedule(Cosine(0.5, 1000).warmup(100, start=0.25)))
    >>> float(optimizer.learning_rate)
    0.25
    """


def optimizer_of(model: keras.Model) -> keras.optimizers.Optimizer:
    optimizer = getattr(model, "optimizer", None)
    if optimizer is None:
        raise ValueError("The model has no optimizer. Call model.compile first.")
    if hasattr(optimizer, "optimizers"):
        raise ValueError(
            "A MultiOptimizer has no one learning rate. For per-layer rates use "
            "lr_decay.optimizers.build_optimizer(lr_multipliers=...)."
        )
    return optimizer


def set_schedule(model: keras.Model, schedule: Schedule) -> None:
    """Replaces a compiled model's schedule. The step, the moments and plateau cuts are kept.

    The new schedule is read at the run's present step, not from 0.

    >>> from lr_decay.schedules import Constant
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(keras.optimizers.SGD(KerasSchedule(Constant(0.1))), "mse")
    >>> set_schedule(model, Constant(0.1).cooldown(at=1000, steps=200))
    """
    check("schedule", schedule, Schedule)
    optimizer = optimizer_of(model)
    if scheduled := find(optimizer, ScheduledOptimizer):
        scheduled.replace_schedule(schedule)
    else:
        optimizer.learning_rate = KerasSchedule(schedule)
    retrace(model)


def retrace(model: keras.Model) -> None:
    """Drops the traced training step, which would go on with the old optimizer or schedule."""
    if keras.backend.backend() == "jax":
        import jax

        # JAX keys its traces on `model.train_step`, so a new jit of it may find the old trace.
        jax.clear_caches()
    model.make_train_function(force=True)
