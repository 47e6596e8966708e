"""Kinds that change the gradient, which they must see whole: dense, and summed over replicas."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers import internals, replicas
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.schedules.arguments import AboveZero, NonNegative, checked


class WholeGradients(MetaOptimizer):
    """The base of kinds that work on the true gradient of the whole batch."""

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        if optimizer.gradient_accumulation_steps:
            return "it would come before gradient_accumulation_steps. Use gradient merge instead."
        if optimizer.loss_scale_factor:
            return "it would see gradients times loss_scale_factor. Use LossScale instead."
        return None

    def create_variables(self, variables: Sequence[Any]) -> None:
        if any(getattr(variable, "overwrite_with_gradient", False) for variable in variables):
            raise ValueError(
                f"{type(self).__name__} cannot train a float8 model's scale variables."
            )
        self._spared = frozenset(self._innermost_wrapper()._excluded.resolve(variables))

    def decays(self, variable: Any) -> bool:
        """Whether `variable` was left in by `exclude_from_weight_decay`."""
        return internals.position_of(self, variable) not in self._spared

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        present = [index for index, gradient in enumerate(gradients) if gradient is not None]
        if not present:
            raise ValueError("No gradients provided for any variable.")
        whole = replicas.total([gradients[index] for index in present])
        self.update_whole(whole, [variables[index] for index in present])

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        """Hands on gradients that are equal on all replicas. A kind changes them first."""
        if isinstance(self.inner_optimizer, WholeGradients):
            self.inner_optimizer.update_whole(gradients, variables)
        else:
            super().update(replicas.on_first_replica(gradients), variables)


@keras.saving.register_keras_serializable("lr_decay")
class ClipByGlobalNorm(WholeGradients):
    """Scales the gradients down to a joint norm of `max_norm`, before `L2Decay` or `LARS` act."""

    white_list = (MetaOptimizer,)

    @checked
    def __init__(
        self, inner_optimizer: Optimizer, max_norm: AboveZero, name: str | None = None
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.max_norm = max_norm

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        norm = ops.sqrt(ops.sum(ops.stack([ops.sum(ops.square(g)) for g in gradients])))
        factor = self.max_norm / ops.maximum(norm, self.max_norm)
        super().update_whole([g * ops.cast(factor, g.dtype) for g in gradients], variables)


@keras.saving.register_keras_serializable("lr_decay")
class L2Decay(WholeGradients):
    """Adds `coefficient * weight` to the gradient: the coupled decay that Paddle recipes mean."""

    white_list = (MetaOptimizer,)

    @checked
    def __init__(
        self, inner_optimizer: Optimizer, coefficient: NonNegative, name: str | None = None
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.coefficient = coefficient

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        decayed = [
            gradient + variable * self.coefficient if self.decays(variable) else gradient
            for gradient, variable in zip(gradients, variables)
        ]
        super().update_whole(decayed, variables)
