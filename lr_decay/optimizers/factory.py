"""A whole optimizer from its name and settings."""

import dataclasses
import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras
from absl import logging

from lr_decay import config
from lr_decay.config.data import hand_down_units, without_version
from lr_decay.config.errors import located, unknown
from lr_decay.optimizers.gradient_merge import GradientMerge
from lr_decay.optimizers.layerwise import LARS
from lr_decay.optimizers.loss_scale import LossScale
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.optimizers.multipliers import RateMultipliers
from lr_decay.optimizers.nesting import nesting
from lr_decay.optimizers.scheduled import ScheduledOptimizer
from lr_decay.optimizers.strategy import Requests, Strategy
from lr_decay.optimizers.transforms import ClipByGlobalNorm, L2Decay
from lr_decay.schedules import Constant, Schedule
from lr_decay.schedules.arguments import AboveZero, NonNegative, check, checked
from lr_decay.stateful import Scheduler

_OPTIMIZERS: dict[str, tuple[type[Optimizer], dict[str, Any]]] = {
    "adadelta": (keras.optimizers.Adadelta, {}),
    "adagrad": (keras.optimizers.Adagrad, {}),
    "adam": (keras.optimizers.Adam, {}),
    "adamax": (keras.optimizers.Adamax, {}),
    "adamw": (keras.optimizers.AdamW, {}),
    "lamb": (keras.optimizers.Lamb, {}),
    "momentum": (keras.optimizers.SGD, {"momentum": 0.9}),
    "rmsprop": (keras.optimizers.RMSprop, {}),
    "sgd": (keras.optimizers.SGD, {}),
}
_REPLACED = {
    "gradient_accumulation_steps": "Strategy(gradient_merge_steps=...)",
    "loss_scale_factor": "Strategy(loss_scale=True)",
    "global_clipnorm": "max_grad_norm",
}
_USERS_KINDS = MetaOptimizer
_PREFERRED_ORDER = [
    LossScale,
    GradientMerge,
    _USERS_KINDS,
    ClipByGlobalNorm,
    L2Decay,
    RateMultipliers,
    ScheduledOptimizer,
]


@checked
def build_optimizer(
    name: str,
    learning_rate: NonNegative | Schedule | Scheduler | Mapping | None = None,
    max_grad_norm: AboveZero | None = None,
    weight_decay: NonNegative | Schedule | Mapping | None = None,
    epsilon: NonNegative | None = None,
    strategy: Strategy | Mapping | None = None,
    *,
    l2: NonNegative | None = None,
    exclude_from_weight_decay: Sequence[str] = (),
    lr_multipliers: Mapping | None = None,
    offset: int = 0,
    strict: bool = True,
    **keras_arguments: Any,
) -> MetaOptimizer:
    """One of Keras's optimizers, wrapped in all that the arguments ask for.

    Args:
        name: adadelta, adagrad, adam, adamax, adamw, lamb, momentum, rmsprop or sgd.
        learning_rate: A number, a Schedule, a config dict or a stateful scheduler. By default,
            Keras's rate for this optimizer.
        max_grad_norm: Clips the whole batch's gradient to this global norm.
        weight_decay: Decoupled decay, as in Keras: a number, a Schedule or a config dict.
        epsilon: For the optimizers that have one.
        strategy: A Strategy, or a dict of its fields.
        l2: Coupled decay: `l2 * weight` is added to the clipped gradient.
        exclude_from_weight_decay: Patterns for the variables that no kind of decay touches.
        lr_multipliers: A factor on the rate of the variables that each pattern matches.
        offset: The schedule's step at the first update.
        strict: If false, a part of the strategy that cannot apply is logged and left out.
        **keras_arguments: For the Keras optimizer, such as `beta_1` or `nesterov`.

    >>> from lr_decay.schedules import Cosine
    >>> optimizer = build_optimizer("adamw", Cosine(1e-3, 1000), max_grad_norm=1.0,
    ...                             strategy=Strategy(gradient_merge_steps=4))
    >>> optimizer.strategy.gradient_merge_steps
    4
    """
    decay = _schedule_if_dict("weight_decay", weight_decay)
    decay_schedule = decay if isinstance(decay, Schedule) else None
    plain = {"epsilon": epsilon, "weight_decay": None if decay_schedule else decay}
    base = _keras_optimizer(
        name, {k: v for k, v in plain.items() if v is not None} | keras_arguments
    )
    if max_grad_norm and (base.clipnorm or base.clipvalue):
        raise ValueError("Give max_grad_norm, clipnorm or clipvalue, not two of them.")

    rate = float(base.learning_rate.numpy()) if learning_rate is None else learning_rate
    rate = Constant(rate) if isinstance(rate, float) else _schedule_if_dict("learning_rate", rate)
    requests: Requests = {
        ScheduledOptimizer: {"schedule": rate, "offset": offset, "weight_decay": decay_schedule}
    }
    if max_grad_norm:
        requests[ClipByGlobalNorm] = {"max_norm": max_grad_norm}
    if l2:
        requests[L2Decay] = {"coefficient": l2}
    if lr_multipliers:
        requests[RateMultipliers] = {"multipliers": lr_multipliers}
    strategy = _as_strategy(strategy)
    decays = decay is not None or l2 is not None or base.weight_decay or LARS in strategy.requests()
    if exclude_from_weight_decay and not decays:
        raise ValueError("exclude_from_weight_decay needs weight_decay, l2 or LARS.")

    optimizer = base
    requests = _with_strategy(requests, strategy, base, strict)
    for kind in reversed(_nest(requests)):
        optimizer = kind(optimizer, **requests[kind])
    optimizer.exclude_from_weight_decay(var_names=exclude_from_weight_decay)
    return optimizer


def load_optimizer(path: str | os.PathLike[str], /, **overrides: Any) -> MetaOptimizer:
    """`build_optimizer` with the keys of a YAML or JSON file as its arguments.

    `overrides` add or replace keys. `steps_per_epoch` and `total_steps` go to the schedules.
    """
    data = config.read(path)
    with located(path):
        data = without_version(data) | overrides
        if "name" not in data:
            raise ValueError(f"the key 'name' is missing. Choose from: {', '.join(_OPTIMIZERS)}.")
        return build_optimizer(**hand_down_units(data))


def _schedule_if_dict(name: str, value: Any) -> Any:
    with located(name):
        return config.from_dict(value) if isinstance(value, Mapping) else value


def _keras_optimizer(name: str, arguments: dict[str, Any]) -> Optimizer:
    if name.lower() not in _OPTIMIZERS:
        raise unknown("optimizer", name, _OPTIMIZERS)
    kind, defaults = _OPTIMIZERS[name.lower()]
    parameters = inspect.signature(kind.__init__).parameters
    signatures = (parameters, inspect.signature(build_optimizer).parameters)
    theirs, ours = (
        {*names} - {"self", "kwargs", "keras_arguments", "name"} for names in signatures
    )
    for key, value in arguments.items():
        if key in _REPLACED:
            raise ValueError(
                f"In place of {key} use {_REPLACED[key]}, which is right on many devices."
            )
        if key not in theirs:
            valid = (theirs | ours - {"epsilon"}) - _REPLACED.keys()
            raise unknown(f"{name} argument", key, sorted(valid))
        if key.startswith("ema_") and not arguments.get("use_ema"):
            raise ValueError(f"{key} needs use_ema=True.")
        default = parameters[key].default
        if isinstance(default, bool | float):
            # Keras would take the text "no" for true, and fail on a quoted number in mid-step.
            arguments[key] = check(key, value, type(default))
    return kind(**defaults | arguments)


def _as_strategy(strategy: Strategy | Mapping[str, Any] | None) -> Strategy:
    if not isinstance(strategy, Mapping):
        return strategy or Strategy()
    fields = [field.name for field in dataclasses.fields(Strategy)]
    for key in strategy.keys() - fields:
        raise unknown("strategy key", key, fields)
    return Strategy(**strategy)


def _nest(requests: Requests) -> list[type[MetaOptimizer]]:
    def preference(kind: type[MetaOptimizer]) -> int:
        return _PREFERRED_ORDER.index(kind if kind in _PREFERRED_ORDER else _USERS_KINDS)

    return nesting(sorted(requests, key=preference))


def _with_strategy(
    requests: Requests, strategy: Strategy, base: Optimizer, strict: bool
) -> Requests:
    """`requests` and each kind of the strategy that can join them."""
    for kind, options in strategy.requests().items():
        try:
            if reason := kind.cannot_apply(base, strategy):
                raise ValueError(reason)
            _nest(requests | {kind: options})
        except ValueError as error:
            if strict:
                raise ValueError(f"{kind.__name__} cannot apply: {error}") from None
            logging.warning("%s is switched off: %s", kind.__name__, error)
        else:
            requests = requests | {kind: options}
    return requests
