"""Lamb in place of Adam."""

from typing import Any

import keras

from lr_decay.optimizers.internals import keras_private, settings
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer


@keras.saving.register_keras_serializable("lr_decay")
class LAMB(MetaOptimizer):
    """Replaces a new Adam or AdamW by Keras's Lamb with the same settings, for very large batches.

    Lamb scales each variable's update to that variable's norm (You et al., 2020,
    https://arxiv.org/abs/1904.00962). `Strategy(lamb=True)` adds this wrapper.

    Args:
        inner_optimizer: An Adam or AdamW that is not built yet.
        name: The optimizer's name.

    >>> type(LAMB(keras.optimizers.AdamW()).inner_optimizer).__name__
    'Lamb'
    """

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
        with keras_private.rate_replaced(inner_optimizer, None):
            given = inner_optimizer.get_config()
        rate = keras_private.rate_source(inner_optimizer)
        given["learning_rate"] = float(rate.numpy()) if isinstance(rate, keras.Variable) else rate
        accepted = given.keys() & settings.settings_of(keras.optimizers.Lamb).keys()
        # A fixed name, since Orbax finds variables by it. Keras would number it by the process.
        is_lamb = isinstance(inner_optimizer, keras.optimizers.Lamb)
        arguments = {key: given[key] for key in accepted}
        name = inner_optimizer.name if is_lamb else f"{self.name}_1"
        self.inner_optimizer = keras.optimizers.Lamb(name=name, **arguments)
        keras_private.copy_exclusions(inner_optimizer, self.inner_optimizer)

    def _strategy_fields(self) -> dict[str, Any]:
        return {"lamb": True}
