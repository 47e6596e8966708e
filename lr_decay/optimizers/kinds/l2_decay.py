"""Weight decay through the gradient."""

from typing import Any

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.kinds.whole_gradients import WholeGradients
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.schedules.arguments import NonNegative, checked


@keras.saving.register_keras_serializable("lr_decay")
class L2Decay(WholeGradients):
    """Adds `coefficient * weight` to the gradient. It is `l2`'s wrapper.

    This coupled decay is what `weight_decay` means in Paddle's and torch's SGD and Adam. Pick it to
    repeat their recipes; Keras's own `weight_decay` is decoupled.

    Args:
        inner_optimizer: The optimizer that gets the gradients.
        coefficient: The strength of the decay.
        name: The optimizer's name.

    >>> weight = keras.Variable(1.0)
    >>> L2Decay(keras.optimizers.SGD(1.0), 0.25).apply([keras.ops.zeros(())], [weight])
    >>> float(weight.numpy())
    0.75
    """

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
