"""Clipping by the global norm."""

from typing import Any

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.internals import backend
from lr_decay.optimizers.kinds.whole_gradients import WholeGradients
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.schedules.arguments import AboveZero, checked


@keras.saving.register_keras_serializable("lr_decay")
class ClipByGlobalNorm(WholeGradients):
    """Scales all gradients down to a joint norm of `max_norm`. It is `max_grad_norm`'s wrapper.

    It sees the whole batch on several devices, acts before `L2Decay` and `LARS`, and leaves sparse
    gradients sparse (Pascanu et al., 2013, https://arxiv.org/abs/1211.5063).

    Args:
        inner_optimizer: The optimizer that gets the clipped gradients.
        max_norm: The largest norm, or None for the inner `ScheduledOptimizer`'s `max_grad_norm`.
        name: The optimizer's name.

    >>> weight = keras.Variable(0.0)
    >>> ClipByGlobalNorm(keras.optimizers.SGD(1.0), 2.0).apply([keras.ops.array(-8.0)], [weight])
    >>> float(weight.numpy())
    2.0
    """

    white_list = (MetaOptimizer,)
    takes_sparse = True

    @checked
    def __init__(
        self, inner_optimizer: Optimizer, max_norm: AboveZero | None, name: str | None = None
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.max_norm = max_norm
        if max_norm is None:
            self.hand_over_clipping()

    def __getattr__(self, name: str) -> Any:
        is_own = name == "max_grad_norm" and self.max_norm
        return self.max_norm if is_own else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        # The name under which `build_optimizer` took it.
        super().__setattr__(
            "max_norm" if name == "max_grad_norm" and self.max_norm else name, value
        )

    def _settable(self) -> list[str]:
        return [*super()._settable(), "max_grad_norm"]

    def update_whole(self, gradients: list[Value], variables: list[Any]) -> None:
        max_norm = self.max_norm or self.next_max_grad_norm()
        super().update_whole(backend.clipped(gradients, max_norm), variables)
