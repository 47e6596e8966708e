"""Kinds for very large batches, which scale each variable's update to that variable's size."""

import inspect
from typing import Any

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers import internals
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.optimizers.transforms import WholeGradients
from lr_decay.schedules.arguments import AboveZero, NonNegative, checked


@keras.saving.register_keras_serializable("lr_decay")
class LAMB(MetaOptimizer):
    """Replaces a new Adam or AdamW by Keras's Lamb with its settings (You et al., 2020)."""

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        if not isinstance(optimizer, keras.optimizers.Adam | keras.optimizers.Lamb):
            return f"it is for Adam, not {type(optimizer).__name__}."
        return "Lamb has no amsgrad." if getattr(optimizer, "amsgrad", False) else None

    def __init__(self, inner_optimizer: Optimizer, name: str | None = None) -> None:
        super().__init__(inner_optimizer, name)
        if isinstance(inner_optimizer, MetaOptimizer) or inner_optimizer.built:
            raise ValueError(
                "LAMB replaces its inner optimizer, so that must be a new, plain Adam."
            )
        with internals.rate_replaced(inner_optimizer, None):
            settings = inner_optimizer.get_config()
        rate = internals.rate_source(inner_optimizer)
        settings["learning_rate"] = (
            float(rate.numpy()) if isinstance(rate, keras.Variable) else rate
        )
        accepted = inspect.signature(keras.optimizers.Lamb).parameters.keys() - {"name"}
        self.inner_optimizer = keras.optimizers.Lamb(
            **{k: settings[k] for k in settings.keys() & accepted}
        )


@keras.saving.register_keras_serializable("lr_decay")
class LARS(WholeGradients):
    """Layer-wise adaptive rate scaling for SGD with momentum (You et al., 2017), as Paddle runs it.

    The gradient becomes `trust * (g + decay * w)`, where
    `trust = coefficient * |w| / (|g| + decay * |w| + epsilon)`. Where `w`, `g` or `decay` is 0,
    as it is for variables excluded from weight decay, the trust is 1.
    """

    black_list = (LAMB,)

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        if not (isinstance(optimizer, keras.optimizers.SGD) and optimizer.momentum):
            kind = type(optimizer).__name__
            return f"it is for SGD with momentum, not {kind}{' without' * (kind == 'SGD')}."
        return super().cannot_apply(optimizer, strategy)

    @checked
    def __init__(
        self,
        inner_optimizer: Optimizer,
        coefficient: AboveZero = 0.001,
        decay: NonNegative = 0.0005,
        epsilon: NonNegative = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.coefficient, self.decay, self.epsilon = coefficient, decay, epsilon

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        super().update_whole(list(map(self._scaled, gradients, variables)), variables)

    def _scaled(self, gradient: Value, variable: Any) -> Value:
        if not (self.decay and self.decays(variable)):
            return gradient
        size, slope = (ops.sqrt(ops.sum(ops.square(x))) for x in (variable, gradient))
        trust = self.coefficient * size / (slope + self.decay * size + self.epsilon)
        trust = ops.where(ops.minimum(size, slope) > 0, trust, ops.ones_like(trust))
        return trust * (gradient + variable * self.decay)
