"""A Schedule as the learning rate of a Keras optimizer."""

from typing import Any, Self

import keras

from lr_decay import config
from lr_decay.config import plans
from lr_decay.ops import Value, unconverted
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
        return cls(plans.rebuilt(data["schedule"]))

    def __repr__(self) -> str:
        return f"KerasSchedule({self._schedule!r})"


@keras.saving.register_keras_serializable("lr_decay")
class KerasSchedule(ScheduleWrapper, keras.optimizers.schedules.LearningRateSchedule):
    """Any Schedule as a `LearningRateSchedule` that survives `model.save`.

    Pick it where code wants a plain Keras optimizer. Otherwise prefer `build_optimizer`, which
    counts updates, takes lengths from the run, and keeps changes in checkpoints. Keras passes this
    class the batch count, also under `gradient_accumulation_steps`.

    Args:
        schedule: A Schedule whose lengths are in steps.

    >>> from lr_decay.schedules import Cosine
    >>> optimizer = keras.optimizers.SGD(KerasSchedule(Cosine(0.5, 1000).warmup(100, start=0.25)))
    >>> float(optimizer.learning_rate)
    0.25
    """
