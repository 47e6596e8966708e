"""A Keras optimizer's other settings: which may change, and how a schedule reaches them."""

import contextlib
import functools
import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import keras

from lr_decay.ops import Value, is_number
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.variables import NotZero
from lr_decay.schedules import Schedule

Parameters: TypeAlias = dict[str, inspect.Parameter]

_DECIDE_THE_SLOTS = ("amsgrad", "centered", "momentum", "use_ema")
_READ_BY_BUILD = ("gradient_accumulation_steps", "initial_accumulator_value", "exclude_layers")
_KERAS_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")
_NEARLY_ZERO = 1e-30


def _cached(function: Callable[[Any], Parameters]) -> Callable[[Any], Parameters]:
    return functools.cache(function)


@_cached
def parameters_of(kind: Any) -> Parameters:
    """The named arguments of a class's `__init__`."""
    _, *parameters = inspect.signature(kind.__init__).parameters.values()
    return {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


@_cached
def settings_of(kind: Any) -> Parameters:
    """The same, with those that a Keras optimizer passes on to its bases."""
    bases = (base for base in reversed(kind.__mro__) if hasattr(base, "apply_gradients"))
    return {name: p for base in bases for name, p in parameters_of(base).items() if name != "name"}


def check_write(optimizer: Optimizer, name: str, value: Any) -> None:
    """Raises if a built optimizer would ignore the new value, or lack the variables for it."""
    if isinstance(value, Schedule):
        raise TypeError(f"To schedule {name}, give the Schedule to build_optimizer.")
    old = getattr(optimizer, name, None)
    changes_slots = name in _DECIDE_THE_SLOTS and bool(value) != bool(old)
    if optimizer.built and (changes_slots or (name in _READ_BY_BUILD and value != old)):
        raise ValueError(
            f"{name} cannot go from {old!r} to {value!r} once the optimizer is built, since its "
            "variables depend on it. Compile with a new optimizer."
        )


def prepare_for_schedule(optimizer: Optimizer, name: str) -> None:
    """Makes the setting `name` ready to take a new value in each update, or raises."""
    if reason := _why_fixed(optimizer, name):
        raise ValueError(f"{name} cannot be scheduled: {reason}")
    if name == "momentum" and not optimizer.momentum:
        check_write(optimizer, name, 0.9)
        optimizer.momentum = 0.9  # Never applied. It makes `build` create the velocities.


def _why_fixed(optimizer: Optimizer, name: str) -> str | None:
    parameter, kind = settings_of(type(optimizer)).get(name), type(optimizer).__name__
    if name == "max_grad_norm":
        clips = [clip for clip in _KERAS_CLIPS if getattr(optimizer, clip)]
        return f"{kind} has a {clips[0]} already." if clips else why_not_whole(optimizer)
    if name in _KERAS_CLIPS:
        return "schedule max_grad_norm instead."
    if parameter is None or not hasattr(optimizer, name):
        return f"{kind} has no such setting."
    if name == "ema_momentum" and not optimizer.use_ema:
        return "it needs use_ema=True."
    value = getattr(optimizer, name)
    is_real = isinstance(value, numbers.Real) and type(parameter.default) not in (bool, int)
    if name in (*_READ_BY_BUILD, "learning_rate", "loss_scale_factor", "ema_overwrite_frequency"):
        return f"{kind} does not read it afresh in each update."
    return None if is_real or name.endswith("weight_decay") else "it is not a real number."


def why_not_whole(optimizer: Optimizer) -> str | None:
    """Why a wrapper around `optimizer` would not see the true gradient of an update."""
    if optimizer.gradient_accumulation_steps:
        return "it would come before gradient_accumulation_steps. Use gradient merge instead."
    if optimizer.loss_scale_factor:
        return "it would see gradients times loss_scale_factor. Use LossScale instead."
    return None


def lent(
    optimizer: Optimizer, values: Mapping[str, Value], like: keras.Variable
) -> contextlib.AbstractContextManager[None]:
    """Gives `optimizer` these settings for one update. `like` is a scalar of their dtype."""
    if backend.NAME == "torch":  # Its fused kernels take numbers only.
        values = {name: float(value) for name, value in values.items()}
    if (momentum := values.get("momentum")) is not None:
        # At exactly 0 an eager update would leave the velocity alone, where a traced one cannot.
        momentum = max(momentum, _NEARLY_ZERO) if is_number(momentum) else NotZero(like, momentum)
        values = {**values, "momentum": momentum}
    return keras_private.lent(optimizer, **values)
