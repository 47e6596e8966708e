"""The `decayed_lr` closure: called at once in a graph, handed to the user in eager mode."""

import functools
import sys
from typing import Any, NoReturn, Self

import keras
import tensorflow as tf

from lr_decay.ops import Value, unconverted, unwrap
from lr_decay.ops.tensorflow import TENSORFLOW
from lr_decay.schedules import Schedule
from lr_decay.train import standstill
from lr_decay.train.on_host import rate_on_host
from lr_decay.train.tf_keras import LiveInTfKeras
from lr_decay.train.tracing import in_jax_trace

_executing_eagerly = tf.executing_eagerly

_USE_THE_SCHEDULE = (
    "let the optimizer count the steps: lr_decay.optimizers.build_optimizer(name, "
    "learning_rate.schedule)"
)


@unconverted
class DecayedLR(LiveInTfKeras, keras.optimizers.schedules.LearningRateSchedule):
    """What the decay functions return in eager mode: call it for the current rate.

    It reads `global_step` anew on each call, and stays live as an optimizer's `learning_rate`. It
    is still you who advances `global_step`. If you would rather not, as in Keras's `fit`, give the
    optimizer `schedule`, the Schedule behind it.

    >>> import lr_decay
    >>> learning_rate = lr_decay.cosine_decay(1.0, tf.Variable(50), decay_steps=100)
    >>> float(learning_rate()), learning_rate.schedule(100)
    (0.5, 0.0)
    """

    def __init__(self, schedule: Schedule, step: Value, dtype: tf.DType, scope: str) -> None:
        self._schedule, self._step, self._dtype, self._scope = schedule, step, dtype, scope
        self._can_move = isinstance(step, tf.Variable)
        self._on_host = rate_on_host(schedule, step)
        self._standstill = standstill.Standstill(
            functools.partial(_present_value, step),
            "The global_step of a decay function has not moved since fit began, so the learning "
            "rate stands still. Keras never advances it. Do that in a callback, or "
            f"{_USE_THE_SCHEDULE}. If you advance it yourself, later, ignore this.",
        )

    @property
    def schedule(self) -> Schedule:
        return self._schedule

    def __call__(self, optimizer_step: Value = None) -> tf.Tensor:
        """The rate at `global_step`. An optimizer's step is ignored: ours may count epochs."""
        if optimizer_step is not None or (not self._can_move and _is_v1_optimizer_calling()):
            return self._for_optimizer(optimizer_step)
        if not _executing_eagerly():
            self._watch()
            return _in_graph(self._schedule, self._step, self._dtype, self._scope)
        if in_jax_trace():
            raise TypeError(
                "JAX would read global_step once, while tracing, and keep that rate for good. "
                f"With optax, pass learning_rate.schedule. With Keras, {_USE_THE_SCHEDULE}."
            )
        rate = self._on_host()
        if rate is None:
            return self._schedule(self._step, self._dtype)
        return TENSORFLOW.from_host(rate, self._dtype)

    def _for_optimizer(self, optimizer_step: Value) -> Value:
        if not self._can_move:
            raise TypeError(
                f"global_step is the constant {_present_value(self._step)}, so this optimizer's "
                "rate could never move. Pass a tf.Variable itself (`variable + 1` is computed only "
                f"once), or {_USE_THE_SCHEDULE}. For a fixed rate, pass float(learning_rate())."
            )
        self._watch()
        rate = self()
        # The optimizers of Keras's other back ends cannot take a TensorFlow tensor.
        return float(rate) if _is_foreign_variable(optimizer_step) else rate

    def _watch(self) -> None:
        if self._can_move and not self._standstill.settled:
            self._standstill.watch(standstill.running_callbacks())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # A copy with a step of its own would be advanced by nobody.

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
        return f"<decayed_lr of {self._schedule!r}; call it for the current rate>"


def _is_v1_optimizer_calling() -> bool:
    """Those pass no step, so only the name of the calling method tells them from a user."""
    return sys._getframe(2).f_code.co_name == "_call_if_callable"


def _is_foreign_variable(step: Value) -> bool:
    return isinstance(step, keras.Variable) and keras.backend.backend() != "tensorflow"


def _present_value(step: Value) -> Any:
    with tf.init_scope():
        return tf.distribute.get_strategy().experimental_local_results(step)[0].numpy().tolist()


def _in_graph(schedule: Schedule, step: Value, dtype: tf.DType, scope: str) -> tf.Tensor:
    with tf.name_scope(scope) as name:
        return tf.raw_ops.Cast(x=schedule(step, tf.float64), DstT=dtype, name=name)


def decay(schedule: Schedule, step: Value, dtype: tf.DType, scope: str) -> tf.Tensor | DecayedLR:
    """`schedule` at `step`, as a tensor in a graph and as a callable in eager mode."""
    if schedule.missing_sizes:
        raise ValueError(
            f"The decay functions take lengths in steps, got {schedule!r}. For lengths with units "
            "use that class of lr_decay.schedules."
        )
    return (DecayedLR if tf.executing_eagerly() else _in_graph)(schedule, step, dtype, scope)


def as_step(step: Value, name: str, function: str) -> Value:
    """`step` as a tensor or a Variable."""
    if step is None:
        raise ValueError(f"{name} is required for {function}.")
    if _is_foreign_variable(step):
        raise TypeError(
            f"{name} is a Keras variable of the {keras.backend.backend()} back end, and {function} "
            "is for TensorFlow. Use lr_decay.keras.KerasSchedule."
        )
    return TENSORFLOW.check(unwrap(step), name)
