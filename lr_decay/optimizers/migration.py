"""Opens `.keras` files of format 1, in which the rate multipliers were a wrapper of their own."""

import copy
from typing import Any

import keras


class _RateMultipliers:
    @classmethod
    def from_config(cls, config: dict[str, Any]) -> keras.optimizers.Optimizer:
        groups = {key: config[key] for key in ("multipliers", "selections")}
        nest = member = copy.deepcopy(config["inner_optimizer"])
        while member and member["class_name"] != "ScheduledOptimizer":
            member = member["config"].get("inner_optimizer")
        if not member:  # It stood around an optimizer with a plain rate.
            raise ValueError(
                "This model was saved with RateMultipliers around an optimizer with no schedule. "
                "Load it with compile=False, compile with lr_multipliers, and call load_weights."
            )
        member["config"].update(groups)
        return keras.saving.deserialize_keras_object(nest)


keras.saving.get_custom_objects()["lr_decay>RateMultipliers"] = _RateMultipliers
