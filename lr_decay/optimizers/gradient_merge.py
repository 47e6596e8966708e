"""Many micro-batches, one update."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers import backend, internals, replicas
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.optimizers.transforms import WholeGradients
from lr_decay.schedules.arguments import PositiveCount, checked


@keras.saving.register_keras_serializable("lr_decay")
class GradientMerge(WholeGradients):
    """Updates once every `steps` calls, with the mean or the sum of their gradients.

    >>> optimizer, weight = GradientMerge(keras.optimizers.SGD(1.0), steps=2), keras.Variable(0.0)
    >>> for gradient in (1.0, 2.0):
    ...     optimizer.apply([ops.array(gradient)], [weight])
    >>> float(weight.numpy()), int(optimizer.iterations.numpy())
    (-1.5, 1)
    """

    white_list = (MetaOptimizer,)

    @checked
    def __init__(
        self,
        inner_optimizer: Optimizer,
        steps: PositiveCount,
        mode: Literal["mean", "sum"] = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.steps, self.mode = steps, mode
        self._merged_count = self.add_variable((), dtype="int", name="merged_count")
        self._in_use: frozenset[int] = frozenset()

    def create_variables(self, variables: Sequence[Any]) -> None:
        super().create_variables(variables)
        self._sums = self.add_optimizer_variables(variables, "gradient_sum")

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        positions = [internals.position_of(self, variable) for variable in variables]
        # A variable that never gets a gradient must not get zeros, and weight decay with them.
        self._in_use = self._in_use.union(positions)
        for position, gradient in zip(positions, gradients):
            backend.add_to(self._sums[position], gradient)
        count = self._merged_count.value + 1
        self._merged_count.assign(count)
        replicas.run_if(count >= self.steps, self._flush, internals.built_on(self) + self.variables)

    def _flush(self) -> None:
        positions, variables = sorted(self._in_use), internals.built_on(self)
        merged = [ops.convert_to_tensor(self._sums[position]) for position in positions]
        if self.mode == "mean":
            merged = [gradient / self.steps for gradient in merged]
        super().update_whole(merged, [variables[position] for position in positions])
        for variable in (self._merged_count, *self._sums):
            variable.assign(ops.zeros(variable.shape, variable.dtype))
