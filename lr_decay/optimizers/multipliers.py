"""Per-layer learning rates."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
from keras import ops

from lr_decay.ops import Value
from lr_decay.optimizers import internals
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.optimizers.selection import Selection, path_of
from lr_decay.schedules.arguments import NonNegative, check


@keras.saving.register_keras_serializable("lr_decay")
class RateMultipliers(MetaOptimizer):
    """Multiplies the update of each variable in whose path a pattern is found, decay included.

    Scaling the update, not the gradient, works for adaptive optimizers and keeps clipping global.
    """

    white_list = (MetaOptimizer,)

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: Any) -> str | None:
        return "use_ema would average the unscaled updates." if optimizer.use_ema else None

    def __init__(
        self, inner_optimizer: Optimizer, multipliers: Mapping[str, float], name: str | None = None
    ) -> None:
        super().__init__(inner_optimizer, name)
        self.multipliers = {
            pattern: check(f"lr_multipliers[{pattern!r}]", factor, NonNegative)
            for pattern, factor in check("lr_multipliers", multipliers, Mapping).items()
        }
        self._selections = tuple(Selection([pattern]) for pattern in self.multipliers)

    def create_variables(self, variables: Sequence[Any]) -> None:
        factors: dict[int, float] = {}
        for (pattern, factor), selection in zip(self.multipliers.items(), self._selections):
            positions = selection.resolve(variables)
            if not positions:
                paths = ", ".join(map(path_of, variables))
                raise ValueError(f"lr_multipliers: {pattern!r} matches none of {paths:.500}.")
            for position in positions:
                if factors.setdefault(position, factor) != factor:
                    raise ValueError(
                        f"lr_multipliers: {path_of(variables[position])} matches {pattern!r} and "
                        "another pattern with a different factor."
                    )
        self._factors = tuple(factors.get(position, 1.0) for position in range(len(variables)))

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        factors = [self._factors[internals.position_of(self, variable)] for variable in variables]
        scaled = [(v, ops.copy(v), factor) for v, factor in zip(variables, factors) if factor != 1]
        super().update(gradients, variables)
        for variable, before, factor in scaled:
            after = before + factor * (variable - before)
            variable.assign(variable.constraint(after) if variable.constraint and factor else after)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "multipliers": dict(self.multipliers),
            "selections": [selection.get_config() for selection in self._selections],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        options = dict(config)
        selections = tuple(map(Selection.from_config, options.pop("selections")))
        optimizer = super().from_config(options, custom_objects)
        optimizer._selections = selections
        return optimizer
