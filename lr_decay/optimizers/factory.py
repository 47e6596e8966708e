"""A whole optimizer from its name and settings."""

import dataclasses
import inspect
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import keras
from absl import logging

from lr_decay.config.errors import unknown
from lr_decay.optimizers.internals import settings
from lr_decay.optimizers.kinds.clipping import ClipByGlobalNorm
from lr_decay.optimizers.kinds.gradient_merge import GradientMerge
from lr_decay.optimizers.kinds.l2_decay import L2Decay
from lr_decay.optimizers.kinds.lamb import LAMB
from lr_decay.optimizers.kinds.lars import LARS
from lr_decay.optimizers.kinds.loss_scale import LossScale
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer
from lr_decay.optimizers.nesting import nesting
from lr_decay.optimizers.scheduled import ScheduledOptimizer, as_schedule
from lr_decay.optimizers.strategy import Strategy
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import AboveZero, NonNegative, check, checked
from lr_decay.schedules.registry import short_name

Requests: TypeAlias = dict[type[MetaOptimizer], dict[str, Any]]
"""Kinds of wrapper, each with its arguments."""


def _is_optimizer_class(kind: Any) -> bool:
    is_optimizer = isinstance(kind, type) and issubclass(kind, keras.Optimizer)
    return is_optimizer and not issubclass(kind, MetaOptimizer)


_KERAS_CLASSES: dict[str, type[Optimizer]] = {
    name.lower(): kind
    for name, kind in vars(keras.optimizers).items()
    if _is_optimizer_class(kind) and not name.endswith("Optimizer")
} | {"momentum": keras.optimizers.SGD}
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
    ScheduledOptimizer,
]


@checked
def build_optimizer(
    name: Any,
    learning_rate: Any = None,
    max_grad_norm: AboveZero | Schedule | Mapping | None = None,
    weight_decay: NonNegative | Schedule | Mapping | None = None,
    epsilon: NonNegative | Schedule | Mapping | None = None,
    strategy: Strategy | Mapping | None = None,
    *,
    l2: NonNegative | None = None,
    exclude_from_weight_decay: Sequence[str] = (),
    decay_biases_and_norms: bool = True,
    lr_multipliers: Mapping | None = None,
    offset: Any = None,
    strict: bool = True,
    **keras_arguments: Any,
) -> MetaOptimizer:
    """Any Keras optimizer with its schedules, wrapped in all that the arguments ask for.

    This is the recommended way to apply a schedule in Keras. Wherever it takes a real number for a
    setting, it also takes a Schedule or a config dict.

    Args:
        name: A Keras optimizer's class, your own too, or its name, such as "adamw", "lion" or
            "muon". "momentum" is SGD with a momentum of 0.9.
        learning_rate: A number, a Schedule, a config dict, a stateful scheduler, or anything that
            `lr_decay.convert` takes exactly. By default, Keras's rate for this optimizer.
        max_grad_norm: Clips the whole batch's gradient to this global norm.
        weight_decay: Decoupled decay, as in Keras.
        epsilon: For the optimizers that have one.
        strategy: A Strategy, or a dict of its fields.
        l2: Coupled decay: `l2 * weight` is added to the clipped gradient.
        exclude_from_weight_decay: Patterns for the variables that no kind of decay touches.
        decay_biases_and_norms: If false, no decay touches a bias or a normalization's scale.
        lr_multipliers: A factor on the rate of the variables that each pattern is found in: a
            number or a schedule. `layer_decay` makes such a dict.
        offset: The schedule's step at the first update, also after loading another run's weights.
            "saved" goes on from the loaded step under a new schedule.
        strict: If false, a part of the strategy that cannot apply is logged and left out.
        **keras_arguments: For the Keras optimizer, such as `beta_1` or `nesterov`.

    >>> from lr_decay.schedules import Linear, warmup_cosine
    >>> optimizer = build_optimizer("adamw", warmup_cosine(1e-3, warmup_steps="5%"),
    ...                             max_grad_norm=1.0, beta_1=Linear(0.95, 0.85, "30%"),
    ...                             strategy=Strategy(gradient_merge_steps=4))
    >>> list(optimizer.plan.named())
    ['learning_rate', 'beta_1']
    """
    named = {"max_grad_norm": max_grad_norm, "weight_decay": weight_decay, "epsilon": epsilon}
    given = {key: value for key, value in named.items() if value is not None} | keras_arguments
    scheduled = {key: value for key, value in given.items() if is_schedule(value)}
    given.pop("max_grad_norm", None)
    base = _keras_optimizer(name, given, scheduled)
    if max_grad_norm and (base.clipnorm or base.clipvalue):
        raise ValueError("Give max_grad_norm, clipnorm or clipvalue, not two of them.")

    if learning_rate is None:
        learning_rate = float(base.learning_rate.numpy())
    elif isinstance(learning_rate, numbers.Number | str):
        learning_rate = check("learning_rate", learning_rate, NonNegative | Schedule)
    elif is_schedule(learning_rate):
        learning_rate = as_schedule("learning_rate", learning_rate)
    options = {"schedule": learning_rate, "offset": offset, "lr_multipliers": lr_multipliers}
    requests: Requests = {ScheduledOptimizer: options | scheduled}
    if max_grad_norm:
        requests[ClipByGlobalNorm] = {
            "max_norm": None if is_schedule(max_grad_norm) else max_grad_norm
        }
    if l2:
        requests[L2Decay] = {"coefficient": l2}
    strategy = _as_strategy(strategy)
    decays = weight_decay is not None or l2 is not None or base.weight_decay or strategy.lars
    if (exclude_from_weight_decay or not decay_biases_and_norms) and not decays:
        argument = (
            "exclude_from_weight_decay" if decay_biases_and_norms else "decay_biases_and_norms"
        )
        raise ValueError(f"{argument} needs weight_decay, l2 or LARS.")

    optimizer = base
    requests = _with_strategy(requests, strategy, base, strict)
    for kind in reversed(_nest(requests)):
        optimizer = kind(optimizer, **requests[kind])
    optimizer.exclude_from_weight_decay(None, exclude_from_weight_decay, not decay_biases_and_norms)
    return optimizer


def is_schedule(value: Any) -> bool:
    return isinstance(value, Schedule) or (isinstance(value, Mapping) and "type" in value)


def _keras_class(name: Any) -> type[Optimizer]:
    if _is_optimizer_class(name):
        return name
    if not isinstance(name, str):
        raise TypeError(
            f"name must be a Keras optimizer's name or class, got {name!r}. Wrap an optimizer that "
            "you have built in ScheduledOptimizer."
        )
    registered = keras.saving.get_custom_objects().items()
    own = {
        spelling: kind
        for full_name, kind in registered
        if _is_optimizer_class(kind)
        for spelling in (full_name.lower(), kind.__name__.lower(), short_name(kind))
    }
    classes = own | _KERAS_CLASSES
    if kind := classes.get(name.lower()) or classes.get(name.lower().replace("_", "")):
        return kind
    raise unknown("optimizer", name, sorted(classes))


def _keras_optimizer(name: Any, arguments: dict[str, Any], scheduled: dict[str, Any]) -> Optimizer:
    kind = _keras_class(name)
    parameters = settings.settings_of(kind)
    plain = {"momentum": 0.9} if str(name).lower() == "momentum" or "momentum" in scheduled else {}
    for key, value in arguments.items():
        if key in _REPLACED:
            raise ValueError(
                f"In place of {key} use {_REPLACED[key]}, which is right on many devices."
            )
        if key not in parameters:
            ours = inspect.signature(build_optimizer).parameters.keys() - {
                "keras_arguments",
                "name",
            }
            valid = (parameters.keys() | ours - {"epsilon"}) - _REPLACED.keys()
            raise unknown(f"{getattr(name, '__name__', name)} argument", key, sorted(valid))
        if key.startswith("ema_") and not arguments.get("use_ema"):
            raise ValueError(f"{key} needs use_ema=True.")
        default = parameters[key].default
        if key not in scheduled:
            # Keras would take the text "no" for true, and fail on a quoted number in mid-step.
            is_typed = isinstance(default, bool | float) and value is not None
            plain[key] = check(key, value, type(default)) if is_typed else value
    if parameters["learning_rate"].default is inspect.Parameter.empty:
        plain["learning_rate"] = 0.001  # A user's class with no default. The schedule replaces it.
    optimizer = kind(**plain)
    # Keras numbers a name by the optimizers made before, and Orbax finds variables by it.
    name = re.sub(r"_\d+$", "", optimizer.name)
    takes_name = inspect.signature(kind).parameters.keys() - parameters.keys()
    return kind(name=name, **plain) if name != optimizer.name and takes_name else optimizer


def _as_strategy(strategy: Strategy | Mapping[str, Any] | None) -> Strategy:
    if not isinstance(strategy, Mapping):
        return strategy or Strategy()
    fields = [field.name for field in dataclasses.fields(Strategy)]
    for key in strategy.keys() - fields:
        raise unknown("strategy key", key, fields)
    return Strategy(**strategy)


def _requests(strategy: Strategy) -> Requests:
    merge = {"steps": strategy.gradient_merge_steps, "mode": strategy.gradient_merge_mode}
    switches: dict[Any, Any] = {
        LossScale: strategy.loss_scale,
        LARS: strategy.lars,
        LAMB: strategy.lamb,
        GradientMerge: strategy.gradient_merge_steps > 1 and merge,
        **strategy.extra,
    }
    requests = {}
    for kind, switch in switches.items():
        if not (isinstance(kind, type) and issubclass(kind, MetaOptimizer)):
            raise TypeError(f"The keys of extra must be MetaOptimizer classes, got {kind!r}.")
        if isinstance(switch, Mapping) or switch:
            requests[kind] = dict(switch) if isinstance(switch, Mapping) else {}
            _, *options = settings.parameters_of(kind)
            for key in requests[kind].keys() - options:
                raise unknown(f"{short_name(kind)} option", key, options)
    return requests


def _nest(requests: Requests) -> list[type[MetaOptimizer]]:
    def preference(kind: type[MetaOptimizer]) -> int:
        return _PREFERRED_ORDER.index(kind if kind in _PREFERRED_ORDER else _USERS_KINDS)

    return nesting(sorted(requests, key=preference))


def _with_strategy(
    requests: Requests, strategy: Strategy, base: Optimizer, strict: bool
) -> Requests:
    """`requests` and each kind of the strategy that can join them."""
    for kind, options in _requests(strategy).items():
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
