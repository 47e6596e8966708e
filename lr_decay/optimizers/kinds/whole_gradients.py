"""The base of kinds that change the gradient, which they must see summed over the replicas."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.internals import keras_private, replicas, settings
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer, nest_of, with_gradients


class WholeGradients(MetaOptimizer):
    """A base for kinds that need the true gradient of the whole batch, on any number of devices.

    Override `update_whole`. Its gradients are never None, and dense unless `takes_sparse` is set.

    >>> class Sign(WholeGradients):
    ...     def update_whole(self, gradients, variables):
    ...         super().update_whole(list(map(keras.ops.sign, gradients)), variables)
    >>> weight = keras.Variable(0.0)
    >>> Sign(keras.optimizers.SGD(0.5)).apply([keras.ops.array(-8.0)], [weight])
    >>> float(weight.numpy())
    0.5
    """

    takes_sparse: ClassVar[bool] = False

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        return settings.why_not_whole(optimizer)

    def create_variables(self, variables: Sequence[Any]) -> None:
        if any(getattr(variable, "overwrite_with_gradient", False) for variable in variables):
            raise ValueError(
                f"{type(self).__name__} cannot train a float8 model's scale variables."
            )

    def decays(self, variable: Any) -> bool:
        """Whether `variable` was left in by `exclude_from_weight_decay`."""
        return keras_private.position_of(self, variable) not in self._wrappers[-1]._spared

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        gradients, variables = with_gradients(gradients, variables)
        if not self.takes_sparse:
            gradients = [keras.ops.convert_to_tensor(g, sparse=False) for g in gradients]
        self.update_whole(replicas.total(gradients), variables)

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        """Hands on gradients that are equal on all replicas. A kind changes them first."""
        with replicas.handing_on_totals(nest_of(self)[-1]):
            super().update(gradients, variables)
