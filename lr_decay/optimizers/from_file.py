"""A whole optimizer from a YAML or JSON file."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from lr_decay import config
from lr_decay.config.errors import located
from lr_decay.optimizers.factory import build_optimizer, is_schedule
from lr_decay.optimizers.layers import layer_decay
from lr_decay.optimizers.meta import MetaOptimizer
from lr_decay.optimizers.scheduled import as_schedule
from lr_decay.schedules.arguments import check


def load_optimizer(path: str | os.PathLike[str], /, **overrides: Any) -> MetaOptimizer:
    """`build_optimizer` with the keys of a YAML or JSON file as its arguments.

    Args:
        path: The file. `total_steps`, `steps_per_epoch` and `tokens_per_step` in it go to every
            schedule. Sizes that it lacks are left to `FitToRun`.
        **overrides: Add or replace keys. If the file has a key `layer_decay`, pass `layers=`.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "optimizer.yaml")
    >>> _ = path.write_text("name: lion\\nlearning_rate: {type: warmup_linear, peak: 1e-4}")
    >>> load_optimizer(path, total_steps=100).schedule(50)
    5e-05
    """
    data = config.read(path)
    with located(path):
        sizes, arguments = config.split_sizes(data | overrides)
        if "name" not in arguments:
            raise ValueError("the key 'name' is missing. Give an optimizer's, such as adamw.")
        needed: set[str] = set()

        def bound(key: str, value: Any) -> Any:
            if not is_schedule(value):
                return value
            for size in sizes.keys() & value.keys() if isinstance(value, Mapping) else ():
                if value[size] != sizes[size]:
                    raise ValueError(f"{size} is {sizes[size]}, but {value[size]} under {key}.")
            schedule = as_schedule(key, value)
            needed.update(schedule.missing_sizes)
            return schedule.bind(**sizes)

        arguments = {key: bound(key, value) for key, value in arguments.items()}
        factors = check("lr_multipliers", arguments.get("lr_multipliers") or {}, Mapping)
        arguments["lr_multipliers"] = {key: bound(key, value) for key, value in factors.items()}
        if "layer_decay" in arguments:
            arguments["lr_multipliers"] |= _by_layer(arguments, bound)
        if (given := sorted(sizes.keys() & overrides.keys())) and not needed:
            raise ValueError(f"{given[0]} would change nothing, since no length has a unit.")
        return build_optimizer(**arguments)


def _by_layer(arguments: dict[str, Any], bound: Callable[[str, Any], Any]) -> dict[str, Any]:
    """Takes the keys `layer_decay` and `layers` out of a file's `arguments`."""
    options = arguments.pop("layer_decay")
    options = options if isinstance(options, Mapping) else {"factor": options}
    if "layers" not in arguments:
        raise ValueError("layer_decay needs the model's layers: load_optimizer(path, layers=...).")
    return layer_decay(arguments.pop("layers"), **{k: bound(k, v) for k, v in options.items()})
