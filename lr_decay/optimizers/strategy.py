"""The choice of meta-optimizers."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from lr_decay.schedules.arguments import PositiveCount, check

Switch: TypeAlias = bool | Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Strategy:
    """How to train, apart from the optimizer itself: the wrappers that `build_optimizer` adds.

    A switch is true, false, or a dict of its wrapper's arguments.

    Args:
        gradient_merge_steps: How many batches make one update. See `GradientMerge`.
        loss_scale: A switch for dynamic loss scaling, which float16 needs. See `LossScale`.
        lars: A switch for `LARS`, on SGD with momentum.
        lamb: A switch for `LAMB`, on Adam or AdamW.
        gradient_merge_mode: Whether an update takes the "mean" or the "sum" of its batches.
        extra: A switch for each of your own `MetaOptimizer` classes.

    >>> from lr_decay.optimizers import build_optimizer
    >>> strategy = Strategy(gradient_merge_steps=4, loss_scale={"initial_scale": 8.0})
    >>> build_optimizer("adam", strategy=strategy).strategy == strategy
    True
    """

    gradient_merge_steps: int = 1
    loss_scale: Switch = False
    lars: Switch = False
    lamb: Switch = False
    gradient_merge_mode: Literal["mean", "sum"] = "mean"
    extra: Mapping[type, Switch] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check("gradient_merge_steps", self.gradient_merge_steps, PositiveCount)
        check("gradient_merge_mode", self.gradient_merge_mode, Literal["mean", "sum"])
        own = {"loss_scale": self.loss_scale, "lars": self.lars, "lamb": self.lamb}
        for name, switch in {**own, **check("extra", self.extra, Mapping)}.items():
            if not isinstance(switch, Mapping):
                check(getattr(name, "__name__", name), switch, bool)
