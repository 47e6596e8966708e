"""Dynamic loss scaling that is right on several replicas."""

from typing import Any

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers.internals import replicas
from lr_decay.optimizers.kinds.gradient_merge import GradientMerge
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.schedules.arguments import AboveZero, PositiveCount, checked


@keras.saving.register_keras_serializable("lr_decay")
class LossScale(MetaOptimizer, keras.optimizers.LossScaleOptimizer):
    """Scales the loss up so that float16 gradients do not vanish, and skips a batch that overflows.

    An overflow on any replica halves the scale. Under `mixed_float16`, `compile` puts this around
    any of our wrappers by itself. Ask for it, with `Strategy(loss_scale=True)`, in your own loop.

    Args:
        inner_optimizer: The optimizer that gets the gradients, scaled back.
        initial_scale: The first factor on the loss.
        dynamic_growth_steps: After so many batches without an overflow, the scale doubles.
        name: The optimizer's name.

    >>> optimizer, weight = LossScale(keras.optimizers.SGD(1.0), 8.0), keras.Variable(0.0)
    >>> optimizer.apply([ops.array(float("inf"))], [weight])
    >>> float(weight.numpy()), float(optimizer.dynamic_scale.numpy())
    (0.0, 4.0)
    """

    white_list = (GradientMerge, MetaOptimizer)

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        return "the optimizer has a loss_scale_factor." if optimizer.loss_scale_factor else None

    @checked
    def __init__(
        self,
        inner_optimizer: Optimizer,
        initial_scale: AboveZero = 2.0**15,
        dynamic_growth_steps: PositiveCount = 2000,
        name: str | None = None,
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.initial_scale, self.dynamic_growth_steps = initial_scale, dynamic_growth_steps
        # Keras creates these in build, so a loss traced before that keeps the initial scale.
        self.step_counter = self.add_variable((), dtype="int", name="step_counter")
        initial = keras.initializers.Constant(initial_scale)
        self.dynamic_scale = self.add_variable((), initial, "float32", name="dynamic_scale")

    def _strategy_fields(self) -> dict[str, Any]:
        return {"loss_scale": self._switch()}

    def scale_loss(self, loss: Value) -> Value:
        return ops.multiply(loss, self.dynamic_scale)

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        def unscale_and_apply(own: list[Value]) -> None:
            # The gradient of a float8 layer's scale is its new value.
            unscaled = [
                gradient
                if gradient is None or getattr(variable, "overwrite_with_gradient", False)
                else ops.divide(gradient, self.dynamic_scale)
                for gradient, variable in zip(own, variables)
            ]
            MetaOptimizer.update(self, unscaled, variables)

        finite = replicas.on_all_replicas(self.check_finite(gradients))
        replicas.run_if(finite, unscale_and_apply, self.changed_by_update(variables), gradients)

        good_steps = (self.step_counter.value + 1) * ops.cast(finite, self.step_counter.dtype)
        grows = good_steps >= self.dynamic_growth_steps
        factor = ops.where(finite, ops.where(grows, 2.0, 1.0), 0.5)
        self.dynamic_scale.assign(self.dynamic_scale.value * ops.cast(factor, "float32"))
        self.step_counter.assign(ops.where(grows, ops.zeros_like(good_steps), good_steps))
