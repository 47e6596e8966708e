"""Keeps compiled training steps from outliving the Python state that was frozen into them."""

import weakref
from typing import Any

import keras

from lr_decay.optimizers.internals import keras_private
from lr_decay.optimizers.internals.backend import NAME

if NAME == "tensorflow":
    import tensorflow as tf


def retrace(model: keras.Model) -> None:
    """Drops the traced training step, which would go on with the old optimizer or schedule."""
    _clear_jax_caches()
    model.make_train_function(force=True)


def _clear_jax_caches() -> None:
    if NAME == "jax":
        import jax

        # JAX keys its traces on `model.train_step`, so even a new jit of it may find the old one.
        jax.clear_caches()


class Traces:
    """The compiled steps that hold one nest of optimizers."""

    def __init__(self) -> None:
        self._functions: weakref.WeakSet[Any] = weakref.WeakSet()
        self._jax_models: weakref.WeakSet[keras.Model] = weakref.WeakSet()
        self._jax_has_traced = False

    def note_update(self) -> None:
        """Remembers the steps that an update is being traced into."""
        if NAME == "tensorflow" and tf.inside_function():
            self._functions.update(keras_private.callers(tf.types.experimental.PolymorphicFunction))
        self._jax_has_traced = NAME == "jax"

    def note_jax_model(self, model: keras.Model) -> None:
        """Remembers the model whose `fit` is about to take the variables."""
        self._jax_models.add(model)

    def outdate(self) -> None:
        """What the steps hold has changed, so each is traced again at its next call."""
        self.ask_before_next_update()
        if self._jax_has_traced:
            self._jax_has_traced = False
            _clear_jax_caches()

    def ask_before_next_update(self) -> None:
        """Has the next step run the optimizer's Python code. On JAX, `fit` does so anyway."""
        while self._functions:
            keras_private.forget_traces(self._functions.pop())

    def fetch_variables(self) -> None:
        """During an epoch on JAX, takes the variables back from the running step."""
        for model in self._jax_models:
            model.jax_state_sync()
