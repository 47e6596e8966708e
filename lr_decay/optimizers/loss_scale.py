"""Keras's dynamic loss scaling, made safe on several replicas."""

from typing import Any

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers import backend, internals, replicas
from lr_decay.optimizers.gradient_merge import GradientMerge
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.schedules.arguments import AboveZero, PositiveCount, checked


@keras.saving.register_keras_serializable("lr_decay")
class LossScale(MetaOptimizer, keras.optimizers.LossScaleOptimizer):
    """A `LossScaleOptimizer` that skips a step on every replica if any one of them overflows."""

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

    def scale_loss(self, loss: Value) -> Value:
        return ops.multiply(loss, self.dynamic_scale)

    def check_finite(self, grads: list[Value]) -> Value:
        return replicas.on_all_replicas(super().check_finite(grads))

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        if backend.NAME != "jax":
            keras.optimizers.LossScaleOptimizer.apply(self, gradients, variables)
            return
        # On JAX only Keras's stateless form works: the other assigns inside a cond.
        weights, own = internals.built_on(self), self.variables
        given = {internals.position_of(self, v): g for g, v in zip(gradients, variables)}
        new_weights, new_own = self.stateless_apply(
            [variable.value for variable in own],
            [given.get(position) for position in range(len(weights))],
            [weight.value for weight in weights],
        )
        for variable, value in zip(weights + own, [*new_weights, *new_own]):
            variable.assign(value)
