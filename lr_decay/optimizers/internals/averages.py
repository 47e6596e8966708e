"""Keeps Keras's moving average of the weights right while layers are frozen and thawed."""

from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.train.tracing import in_jax_trace


class Averages:
    """Keras averages every variable that it was built for, and starts each at the first update."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        self._trained: list[bool] | None = None

    def forget(self) -> None:
        """After a load, which may bring averages that were never started."""
        self._trained = None

    def refresh(self) -> None:
        """Leaves frozen variables out, and starts the average of each that has been thawed."""
        optimizer = self._optimizer
        if not (optimizer.use_ema and optimizer.built):
            return
        trained = [variable.trainable for variable in keras_private.built_on(optimizer)]
        if trained == self._trained:
            return
        pairs = keras_private.average_only_the_trained(optimizer)
        if in_jax_trace() or keras_private.is_lent_to_jax(optimizer):
            return
        self._trained = trained
        if backend.to_numpy(keras_private.call_counter(optimizer)):
            for variable, average in pairs:
                if average is not None and not backend.to_numpy(average).any():
                    backend.assign_now(average, backend.to_numpy(variable))
