"""Layer-wise adaptive rate scaling."""

from typing import Any

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers.internals import backend
from lr_decay.optimizers.kinds.lamb import LAMB
from lr_decay.optimizers.kinds.whole_gradients import WholeGradients
from lr_decay.optimizers.meta import Optimizer
from lr_decay.schedules.arguments import AboveZero, NonNegative, checked


@keras.saving.register_keras_serializable("lr_decay")
class LARS(WholeGradients):
    """Scales each variable's gradient to that variable's norm, for SGD on very large batches.

    The gradient becomes `trust * (g + decay * w)`, where
    `trust = coefficient * |w| / (|g| + decay * |w| + epsilon)` (You et al., 2017,
    https://arxiv.org/abs/1708.03888). As in Paddle, the trust is 1 where `w`, `g` or `decay` is 0,
    and so for variables that are excluded from weight decay.

    Args:
        inner_optimizer: SGD with momentum.
        coefficient: The size of a step at rate 1, as a share of the variable's norm.
        decay: The weight decay.
        epsilon: Added to the divisor.
        name: The optimizer's name.

    >>> weight, sgd = keras.Variable(2.0), keras.optimizers.SGD(1.0, momentum=0.9)
    >>> LARS(sgd, coefficient=0.25).apply([keras.ops.array(100.0)], [weight])
    >>> round(float(weight.numpy()), 6)
    1.5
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

    def _strategy_fields(self) -> dict[str, Any]:
        return {"lars": self._switch()}

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        super().update_whole(list(map(self._scaled, gradients, variables)), variables)

    def _scaled(self, gradient: Value, variable: Any) -> Value:
        if not (self.decay and self.decays(variable)):
            return gradient
        size, slope = (ops.sqrt(backend.squared_norm(x)) for x in (variable, gradient))
        trust = self.coefficient * size / (slope + self.decay * size + self.epsilon)
        trust = ops.where(ops.minimum(size, slope) > 0, trust, ops.ones_like(trust))
        return backend.scaled(gradient + variable * self.decay, trust)
