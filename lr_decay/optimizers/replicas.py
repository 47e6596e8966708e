"""Sums and conditions that are right on one device and on many replicas.

Throughout, the gradient of a step is the sum of what the replicas hold, as it is for Keras.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.backend import NAME

if NAME == "tensorflow":
    import tensorflow as tf


def _replica_context() -> Any:
    """TensorFlow's context if this code runs on one of several replicas, else None."""
    context = tf.distribute.get_replica_context() if NAME == "tensorflow" else None
    return context if context and context.num_replicas_in_sync > 1 else None


def is_replicated() -> bool:
    return _replica_context() is not None


def total(values: Sequence[Value]) -> list[Value]:
    """Each value made dense and summed over the replicas, so that all hold the same."""
    values = [keras.ops.convert_to_tensor(value, sparse=False) for value in values]
    context = _replica_context()
    return context.all_reduce(tf.distribute.ReduceOp.SUM, values) if context else values


def on_all_replicas(condition: Value) -> Value:
    """Whether `condition` holds on every replica."""
    if not is_replicated():
        return condition
    return total([tf.cast(tf.logical_not(condition), tf.float32)])[0] < 1


def on_first_replica(totals: Sequence[Value]) -> list[Value]:
    """Undoes `total`: zeros on all replicas but one, so a later sum or clip sees the whole."""
    context = _replica_context()
    if not context:
        return list(totals)
    is_first = tf.equal(context.replica_id_in_sync_group, 0)
    return [value * tf.cast(is_first, value.dtype) for value in totals]


def run_if(
    condition: Value, action: Callable[..., None], changed: Sequence[Any], *args: Any
) -> None:
    """Runs `action(*args)` if `condition`, on which all replicas agree.

    It may assign only to `changed`. What differs between replicas must come in `args`.
    """
    if NAME == "jax":
        _run_if_on_jax(condition, lambda: action(*args), changed)
    elif NAME != "tensorflow" or tf.executing_eagerly():
        if condition:
            action(*args)
    elif not tf.distribute.has_strategy():
        tf.cond(condition, lambda: action(*args), lambda: None)
    else:
        # Replicas cannot meet inside a cond of their own, so one cond re-enters them all.
        def across_replicas(
            strategy: tf.distribute.Strategy, conditions: Value, *args: Any
        ) -> None:
            def on_each() -> None:
                strategy.extended.call_for_each_replica(action, args)

            tf.cond(strategy.experimental_local_results(conditions)[0], on_each, lambda: None)

        tf.distribute.get_replica_context().merge_call(across_replicas, (condition, *args))


def _run_if_on_jax(condition: Value, action: Callable[[], None], changed: Sequence[Any]) -> None:
    before = [variable.value for variable in changed]

    def after() -> list[Value]:
        with keras.StatelessScope(state_mapping=list(zip(changed, before))) as scope:
            action()
        return [scope.get_current_value(variable) for variable in changed]

    for variable, value in zip(changed, keras.ops.cond(condition, after, lambda: before)):
        variable.assign(value)
