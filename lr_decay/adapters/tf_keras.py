"""A Schedule as a tf_keras `LearningRateSchedule`."""

from lr_decay.extras import needs_extra
from lr_decay.keras.schedule import ScheduleWrapper

with needs_extra("tf-keras"):
    import tf_keras


@tf_keras.saving.register_keras_serializable("lr_decay")
class KerasSchedule(ScheduleWrapper, tf_keras.optimizers.schedules.LearningRateSchedule):
    """`lr_decay.keras.KerasSchedule` for tf_keras's default and legacy optimizers.

    >>> from lr_decay.schedules import Cosine
    >>> float(tf_keras.optimizers.SGD(KerasSchedule(Cosine(0.5, 100))).learning_rate.numpy())
    0.5
    """


# Legacy optimizers store a schedule under its bare class name.
tf_keras.saving.get_custom_objects().setdefault("KerasSchedule", KerasSchedule)
