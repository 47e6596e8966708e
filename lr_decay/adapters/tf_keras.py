"""A Schedule as a tf_keras `LearningRateSchedule`."""

from lr_decay.extras import needs_extra
from lr_decay.keras.schedule import ScheduleWrapper
from lr_decay.ops import Value

with needs_extra("tf-keras"):
    import tf_keras


@tf_keras.saving.register_keras_serializable("lr_decay")
class KerasSchedule(ScheduleWrapper, tf_keras.optimizers.schedules.LearningRateSchedule):
    """`lr_decay.keras.KerasSchedule` for tf_keras's default and legacy optimizers.

    Use it where `tf.keras` is Keras 2, as under `TF_USE_LEGACY_KERAS=1`. It survives `model.save`.

    Args:
        schedule: A Schedule whose lengths are in steps. Call `bind` first on one with units.

    >>> from lr_decay.schedules import Cosine
    >>> float(tf_keras.optimizers.SGD(KerasSchedule(Cosine(0.5, 100))).learning_rate.numpy())
    0.5
    """

    def __call__(self, step: Value) -> Value:
        # tf_keras has a floatx of its own.
        return self.schedule(step, "float64" if tf_keras.backend.floatx() == "float64" else None)


# Legacy optimizers store a schedule under its bare class name.
tf_keras.saving.get_custom_objects().setdefault("KerasSchedule", KerasSchedule)
