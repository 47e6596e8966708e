"""The `decayed_lr` closure: called at once in a graph, handed to the user in eager mode."""

from collections.abc import Callable
from typing import Any, NoReturn

import keras
import tensorflow as tf

from lr_decay.ops import Value, is_tensorflow, unconverted, unwrap
from lr_decay.ops.tensorflow import TENSORFLOW
from lr_decay.ops.tf_keras import LiveInTfKeras
from lr_decay.schedules import Schedule


@unconverted
class DecayedLR(LiveInTfKeras, keras.optimizers.schedules.LearningRateSchedule):
    """What the decay functions return in eager mode: call it for the current rate.

    It stays live in any optimizer. `schedule` is the Schedule behind it.
    """

    def __init__(self, decayed_lr: Callable[[], tf.Tensor], schedule: Schedule) -> None:
        self._decayed_lr = decayed_lr
        self.schedule = schedule

    def __call__(self, optimizer_step: Value = None) -> tf.Tensor:
        """The rate at `global_step`. An optimizer's step is ignored: ours may count epochs."""
        return self._decayed_lr()

    def get_config(self) -> NoReturn:
        raise TypeError(
            "This learning rate reads a global_step of its own, which cannot be saved with a "
            "model. Give the optimizer lr_decay.keras.KerasSchedule(learning_rate.schedule)."
        )

    def _not_a_number(self, *operands: Any) -> NoReturn:
        raise TypeError(
            "In eager mode a decay function returns a callable, not a tensor. Call it for the "
            "current rate, as in `learning_rate() * 2`."
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _not_a_number
    __truediv__ = __rtruediv__ = __pow__ = __neg__ = __float__ = _not_a_number
    __lt__ = __le__ = __gt__ = __ge__ = _not_a_number

    def __repr__(self) -> str:
        return f"<decayed_lr of {self.schedule!r}; call it for the current rate>"


def decay(schedule: Schedule, step: Value, dtype: tf.DType, scope: str) -> tf.Tensor | DecayedLR:
    """`schedule` at `step`, as a tensor in a graph and as a callable in eager mode."""

    def decayed_lr() -> tf.Tensor:
        if tf.executing_eagerly():
            return schedule(step, dtype)
        with tf.name_scope(scope) as name:
            return tf.raw_ops.Cast(x=schedule(step, tf.float64), DstT=dtype, name=name)

    return DecayedLR(decayed_lr, schedule) if tf.executing_eagerly() else decayed_lr()


def as_step(step: Value, name: str, function: str) -> Value:
    """`step` as a tensor or a Variable."""
    if step is None:
        raise ValueError(f"{name} is required for {function}.")
    value = unwrap(step)
    if value is not step and not is_tensorflow(value):
        raise TypeError(
            f"{name} is a Keras variable of the {keras.backend.backend()} back end, and {function} "
            "is for TensorFlow. Use lr_decay.keras.KerasSchedule."
        )
    return TENSORFLOW.check(value, name)
