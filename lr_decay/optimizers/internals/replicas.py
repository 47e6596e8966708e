"""Sums and conditions that are right on one device and on many replicas.

Throughout, the gradient of a step is the sum of what the replicas hold, as it is for Keras.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras

from lr_decay.ops import Value, unconverted, unwrap
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.backend import NAME

if NAME == "tensorflow":
    import tensorflow as tf

_are_totals = contextvars.ContextVar("are_totals", default=False)
"""Whether this replica's gradients are the sum over all replicas already."""


def _replica_context() -> Any:
    """TensorFlow's context if this code runs on one of several replicas, else None."""
    context = tf.distribute.get_replica_context() if NAME == "tensorflow" else None
    return context if context and context.num_replicas_in_sync > 1 else None


def is_replicated() -> bool:
    return _replica_context() is not None


def total(gradients: Sequence[Value]) -> list[Value]:
    """Each gradient summed over the replicas, so that all hold the same. Sparse stays sparse."""
    context = _replica_context()
    if context and not _are_totals.get():
        gradients = context.all_reduce(tf.distribute.ReduceOp.SUM, list(gradients))
    return [backend.without_repeats(g) if backend.is_sparse(g) else g for g in gradients]


@contextlib.contextmanager
def handing_on_totals(keras_optimizer: keras.optimizers.Optimizer) -> Iterator[None]:
    """Keeps inner wrappers, and Keras itself, from summing what `total` has summed."""
    if not is_replicated():
        yield
        return
    token = _are_totals.set(True)
    try:
        with keras_private.all_reduce_skipped(keras_optimizer):
            yield
    finally:
        _are_totals.reset(token)


@contextlib.contextmanager
def advising_on_accumulation(keras_optimizer: keras.optimizers.Optimizer) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if keras_optimizer.gradient_accumulation_steps and "merge_call" in str(error):
            raise ValueError(
                "Keras's gradient_accumulation_steps cannot be traced on several devices. Use "
                "build_optimizer(..., strategy=Strategy(gradient_merge_steps=...))."
            ) from error
        raise


def on_all_replicas(condition: Value) -> Value:
    """Whether `condition` holds on every replica."""
    context = _replica_context()
    if not context:
        return condition
    failures = tf.cast(tf.logical_not(condition), tf.float32)
    return context.all_reduce(tf.distribute.ReduceOp.SUM, failures) < 1


@contextlib.contextmanager
def undone_unless(condition: Value, variables: Sequence[Any]) -> Iterator[None]:
    """Puts `variables` back as they were, if `condition` is false. A Python true costs nothing."""
    before = [] if condition is True else [backend.copy_of(variable) for variable in variables]
    yield
    for variable, value in zip(variables, before):
        variable.assign(keras.ops.where(condition, unwrap(variable), value))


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
        @unconverted
        def across_replicas(
            strategy: tf.distribute.Strategy, conditions: Value, *args: Any
        ) -> None:
            def on_each() -> None:
                strategy.extended.call_for_each_replica(
                    unconverted(functools.partial(action)), args
                )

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
