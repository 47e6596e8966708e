"""The schedules, optimizers, models and files of Keras 3 and tf_keras."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lr_decay import schedules
from lr_decay.config import plans
from lr_decay.conversion.kinds import defined_in
from lr_decay.schedules import Schedule

PACKAGES = ("keras", "tf_keras")
MAX_CONFIG_BYTES = 2**26


def _cosine(warmup_target: float | None = None, warmup_steps: int = 0, **rest: Any) -> Schedule:
    if warmup_target is None:
        return schedules.Cosine(**rest)
    start = rest.pop("learning_rate")
    return schedules.Cosine(warmup_target, **rest).warmup(warmup_steps, start)


_SCHEDULES: dict[str, Callable[..., Schedule]] = {
    "CosineDecay": _cosine,
    "CosineDecayRestarts": schedules.CosineRestarts,
    "ExponentialDecay": schedules.Exponential,
    "InverseTimeDecay": schedules.InverseTime,
    "PiecewiseConstantDecay": schedules.PiecewiseConstant,
    "PolynomialDecay": schedules.Polynomial,
}


def is_stock_schedule(thing: Any) -> bool:
    return defined_in(thing, *PACKAGES) and type(thing).__name__ in _SCHEDULES


def from_arguments(name: str, arguments: Mapping[str, Any]) -> Schedule:
    """One of Keras's schedules, whose arguments have our names but for `initial_`."""
    given = {key.removeprefix("initial_"): _plain(value) for key, value in arguments.items()}
    given.pop("name", None)
    return _SCHEDULES[name](**given)


def _plain(value: Any) -> Any:
    """Arrays and tensors, live or as Keras saves them, as Python numbers."""
    if isinstance(value, Mapping) and isinstance(value.get("config"), Mapping):
        return value["config"].get("value")
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return np.asarray(value).tolist() if hasattr(value, "dtype") else value


def unwrapped(thing: Any) -> Any:
    """What sets the rate of a model, an optimizer or a variable. Anything else is returned."""
    if hasattr(thing, "compile"):
        if getattr(thing, "optimizer", None) is None:
            raise ValueError("The model has no optimizer. Call model.compile first.")
        return thing.optimizer
    if hasattr(thing, "optimizers"):
        raise ValueError("A MultiOptimizer has no one rate. Convert one of its `optimizers`.")
    if hasattr(thing, "apply_gradients"):
        held = (getattr(thing, name, None) for name in ("scheduler", "schedule", "inner_optimizer"))
        return next((inner for inner in held if inner is not None), None) or _rate_of(thing)
    return thing.numpy()[()] if hasattr(thing, "assign") else thing


def _rate_of(optimizer: Any) -> Any:
    from lr_decay.optimizers.internals.keras_private import rate_source

    try:
        return rate_source(optimizer)
    except AttributeError:  # The legacy optimizers of tf_keras hand out their schedule.
        return optimizer.learning_rate


def optimizer_in_file(path: Path) -> Mapping[str, Any]:
    """The optimizer's part of a `.keras` file's JSON. Nothing in the file is run or imported."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("config.json") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise ValueError(f"its config.json has more than {MAX_CONFIG_BYTES // 2**20} MiB.")
        optimizer = (json.loads(text).get("compile_config") or {}).get("optimizer")
    except (zipfile.BadZipFile, zlib.error, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"this is not a whole .keras file ({error}).") from None
    if not isinstance(optimizer, Mapping):
        raise ValueError("the model was saved without an optimizer's settings.")
    return optimizer


def from_serialized(data: Mapping[str, Any]) -> Any:
    """What sets the rate in a serialized optimizer or schedule, one level down."""
    name, arguments = data["class_name"], data.get("config")
    if isinstance(arguments, Mapping):
        is_stock = str(data.get("module", "keras")).partition(".")[0] in PACKAGES
        if is_stock and name in _SCHEDULES:
            return from_arguments(name, arguments)
        if "schedule" in arguments and arguments["schedule"] is None:
            raise ValueError("the optimizer follows a scheduler, which is not saved with it.")
        if isinstance(run := arguments.get("run"), Mapping) and "schedule" in arguments:
            sizes_from_fit = run.get("sizes") or {}
            return plans.rebuilt(arguments["schedule"]).bind(**sizes_from_fit)
        is_optimizer = "weight_decay" in arguments or "clipnorm" in arguments or is_stock
        for key in ("schedule", "inner_optimizer", *["learning_rate"] * is_optimizer):
            if isinstance(inner := arguments.get(key), Mapping):
                return inner
            if isinstance(inner, int | float):
                return np.float32(inner) if float(np.float32(inner)) == inner else inner
    raise ValueError(
        f"the rate comes from {name!r:.60}, whose code is not in the file. Load the model "
        "yourself, and convert that."
    )
