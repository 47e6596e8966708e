"""Tells what kind of thing was given, and unwraps it until it is a Schedule."""

import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lr_decay import config
from lr_decay.config.errors import located
from lr_decay.conversion import keras, sampling, steppers, transformers
from lr_decay.conversion.kinds import defined_in, derives_from
from lr_decay.schedules import Constant, Schedule
from lr_decay.schedules.arguments import PositiveCount, check


def convert(thing: Any, steps: int | None = None) -> Schedule:
    """The Schedule that gives the same rates as `thing`, which is left as it was.

    Keras's own schedules and transformers' arguments are translated by name. Other schedulers and
    functions are sampled for `steps` steps, and come back as the shortest schedule that agrees on
    all of them to a millionth of the peak. Where no formula does, that is an `Interpolated`.

    Args:
        thing: One of:
            a Keras schedule, optimizer or model, or the path of a `.keras` file;
            one of this library's wrappers or schedulers, or the path of a schedule's file;
            transformers' `TrainingArguments`, or a dict of them;
            a torch or Paddle scheduler, read from its step 0 and for its first parameter group;
            an optax schedule, or any function from the step to the rate.
        steps: The length of the run. Needed for what must be sampled.

    Raises:
        ValueError: If `steps` is needed, or if the rate follows a metric and so has no curve.

    >>> convert(lambda step: 0.1 * min(step / 50, (1000 - step) / 950), steps=1000)
    warmup_linear(peak=0.1, total_steps=1000, warmup_steps=50)
    """
    steps = check("steps", steps, PositiveCount | None)
    if isinstance(thing, Schedule):
        return thing
    if isinstance(thing, numbers.Real):
        # The shortest text of a float32 is the number that was typed.
        return Constant(float(str(thing)) if isinstance(thing, np.floating) else thing)
    if isinstance(thing, str | os.PathLike):
        with located(os.fspath(thing)):
            return convert(_read(Path(thing)), steps)
    if isinstance(thing, Mapping):
        return _from_dict(thing, steps)
    if hasattr(thing, "lr_scheduler_type"):
        return transformers.from_arguments(vars(thing), steps)
    if steppers.is_stepper(thing):
        return steppers.from_stepper(thing, steps)
    if defined_in(thing, "lr_decay") and isinstance(getattr(thing, "schedule", None), Schedule):
        return thing.schedule
    if keras.is_stock_schedule(thing):
        return keras.from_arguments(type(thing).__name__, thing.get_config())
    if derives_from(thing, *keras.PACKAGES, "tensorflow"):
        inner = keras.unwrapped(thing)
        if inner is not thing:
            return convert(inner, steps)
    if callable(thing) and not isinstance(thing, type):
        return sampling.from_function(thing, steps)
    raise TypeError(
        f"Cannot make a Schedule of {thing!r:.80}. Give a schedule, a scheduler, a Keras optimizer "
        "or model, transformers' arguments, or a function of the step."
    )


def _read(path: Path) -> Mapping[str, Any]:
    if path.suffix.lower() == ".keras":
        return keras.optimizer_in_file(path)
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return config.read(path)
    raise ValueError(
        "only .keras, YAML and JSON files are read, since others may be pickles that run code. "
        "If you trust a file, load it yourself and pass the object."
    )


def _from_dict(data: Mapping[str, Any], steps: int | None) -> Schedule:
    if "lr_scheduler_type" in data:
        return transformers.from_arguments(data, steps)
    if "class_name" in data:
        return convert(keras.from_serialized(data), steps)
    return config.from_dict(data)
