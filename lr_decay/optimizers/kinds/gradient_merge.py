"""Many batches, one update."""

import contextlib
from collections.abc import Sequence
from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers.internals import backend, keras_private, names, replicas
from lr_decay.optimizers.kinds.whole_gradients import WholeGradients
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer, nest_of
from lr_decay.schedules.arguments import PositiveCount, checked


@keras.saving.register_keras_serializable("lr_decay")
class GradientMerge(WholeGradients):
    """Updates once every `steps` batches, to train on a batch that does not fit in memory.

    Unlike Keras's `gradient_accumulation_steps` it works on several devices. An update changes the
    trainable variables that got a gradient in its window, and no others.

    Args:
        inner_optimizer: The optimizer that gets the merged gradients.
        steps: The batches in a window.
        mode: Whether it gets their "mean" or their "sum".
        name: The optimizer's name.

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

    def _strategy_fields(self) -> dict[str, Any]:
        return {"gradient_merge_steps": self.steps, "gradient_merge_mode": self.mode}

    @property
    def batches_in_window(self) -> int:
        """How many batches wait for the next update."""
        return backend.to_number(self._merged_count)

    def create_variables(self, variables: Sequence[Any]) -> None:
        super().create_variables(variables)
        self._sums = self.add_optimizer_variables(variables, "gradient_sum")
        # For each variable, the batches of this window that gave it no gradient.
        self._missed = self.add_variable((len(variables),), dtype="int", name="missed")

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        present = [keras_private.position_of(self, variable) for variable in variables]
        for position, gradient in zip(present, gradients):
            backend.add_to(self._sums[position], gradient)
        is_absent = np.ones(len(self._sums), np.int32)
        is_absent[present] = 0
        if is_absent.any():
            self._missed.assign_add(ops.convert_to_tensor(is_absent, self._missed.dtype))
        count = self._merged_count.value + 1
        self._merged_count.assign(count)

        model, changed = keras_private.built_on(self), self.changed_by_update(variables)
        absent = [int(p) for p in np.flatnonzero(is_absent) if model[p].trainable]
        replicas.run_if(count >= self.steps, lambda: self._flush(present, absent, changed), changed)

    def _flush(self, present: list[int], absent: list[int], changed: list[Any]) -> None:
        """Ends the window. An earlier batch, of another traced step, may have had the `absent`."""
        if absent:
            had_one = ops.take(self._missed.value, np.array(absent)) < self._merged_count.value
            any_had = ops.any(had_one)
            replicas.run_if(
                any_had, lambda had: self._apply(present, absent, had), changed, had_one
            )
            replicas.run_if(ops.logical_not(any_had), lambda: self._apply(present), changed)
        else:
            self._apply(present)
        for variable in (self._merged_count, self._missed, *self._sums):
            variable.assign(ops.zeros(variable.shape, variable.dtype))

    def _apply(self, present: list[int], absent: Sequence[int] = (), had_one: Value = None) -> None:
        positions, model = sorted([*present, *absent]), keras_private.built_on(self)
        merged = [ops.convert_to_tensor(self._sums[position]) for position in positions]
        if self.mode == "mean":
            # Not `steps`: the window may have been begun by a run with more of them.
            counts = {
                dtype: ops.cast(self._merged_count, dtype) for dtype in {g.dtype for g in merged}
            }
            merged = [gradient / counts[gradient.dtype] for gradient in merged]
        slots = names.slots(nest_of(self.inner_optimizer)) if absent else {}
        with contextlib.ExitStack() as stack:
            for index, position in enumerate(absent):
                state = [model[position], *slots[position]]
                stack.enter_context(replicas.undone_unless(had_one[index], state))
            super().update_whole(merged, [model[position] for position in positions])
