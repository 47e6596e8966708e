"""Every private member of a Keras optimizer that this library touches. None has a public twin."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras


def rate_source(optimizer: keras.optimizers.Optimizer) -> Any:
    """The variable, schedule or callable that `optimizer.learning_rate` evaluates."""
    return optimizer._learning_rate


@contextlib.contextmanager
def rate_replaced(optimizer: keras.optimizers.Optimizer, rate: Any) -> Iterator[None]:
    """Lends a tensor as the rate; or None, for which `get_config` reports a plain number."""
    source, vars(optimizer)["_learning_rate"] = optimizer._learning_rate, rate
    try:
        yield
    finally:
        vars(optimizer)["_learning_rate"] = source


def built_on(optimizer: keras.optimizers.Optimizer) -> list[Any]:
    """The model's variables that `optimizer` was built for."""
    return list(optimizer._trainable_variables)


def own_variables(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    """Its variables without those of any optimizer inside it."""
    return list(optimizer._variables)


def is_lent_to_jax(optimizer: keras.optimizers.Optimizer) -> bool:
    """Whether `fit` has emptied the variables. Reading one would quietly give its initial value."""
    return optimizer._iterations._value is None


def position_of(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    """The index in `built_on` of `variable`, or of the mirrored variable that it is a copy of."""
    optimizer._check_variables_are_known([variable])
    return optimizer._get_variable_index(variable)


class SharesMovingAverages:
    """`SwapEMAWeights` looks for the averages only one wrapper deep, under this name."""

    inner_optimizer: keras.optimizers.Optimizer

    @property
    def _model_variables_moving_average(self) -> list[keras.Variable]:
        return self.inner_optimizer._model_variables_moving_average
