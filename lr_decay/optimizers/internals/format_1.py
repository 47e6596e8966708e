"""Reads format 1, which kept variables by position, as Keras does for its own optimizers."""

import collections
from typing import Any, TypeAlias

import numpy as np

from lr_decay.optimizers.internals import names
from lr_decay.optimizers.internals.names import KERAS, Named
from lr_decay.optimizers.internals.variables import as_bytes

Values: TypeAlias = dict[str, np.ndarray]

RECORD: dict[str, Any] = {"format_version": 1}
"""Stands in for the record of the schedule, which these files lack."""

ROLES = {
    "ScheduledOptimizer": ["offset", "scale", "floor", "note"],
    "GradientMerge": ["merged_count"],
    "LossScale": ["step_counter", "dynamic_scale"],
}
"""Each kind's first variables. Any others go by their place, as `GradientMerge.#0`."""


def migrate(values: Values, inner: Values) -> tuple[dict[str, Any], Values]:
    """A header and values for `SavedState`. `inner` is not empty under Keras's loss scaling."""
    *wrappers, (keras_class, (iteration, *others)) = _levels(inner or values)
    built = bool((inner or values).get("built", iteration > 0))
    if inner and built:
        wrappers.insert(0, ("LossScale", [values[str(place)] for place in range(4)]))

    migrated = {f"{KERAS}.#{place}": value for place, value in enumerate(others)}
    migrated[f"{KERAS}.iteration"] = iteration
    for scope, (kind, own) in zip(names.scopes([kind for kind, _ in wrappers]), wrappers):
        roles = [*ROLES.get(kind, []), *(f"#{place}" for place in range(len(own)))]
        # Every wrapper began with a counter and a rate that it never used.
        migrated |= {f"{scope}.{role}": value for role, value in zip(roles, own[2:])}
        if kind == "ScheduledOptimizer":
            migrated[f"{scope}.record"] = as_bytes(RECORD)
    traits = {"class": keras_class} if keras_class else {}
    return {"traits": traits, "built": built, "model": None}, migrated


def _levels(values: Values) -> list[tuple[str, list[np.ndarray]]]:
    """Each optimizer's class and values, outermost first, from keys such as `1-Adam-4` or `4`."""
    levels: dict[tuple[int, str], dict[int, np.ndarray]] = collections.defaultdict(dict)
    for key, value in values.items():
        if key != "built":
            depth, kind, place = key.split("-") if "-" in key else ("0", "", key)
            levels[int(depth), kind][int(place)] = value
    return [(kind, [own[p] for p in sorted(own)]) for (_, kind), own in sorted(levels.items())]


def keys(named: list[Named], values: Values, has_moments: bool) -> list[str | None]:
    """The key among migrated `values` for each of a nest's variables."""
    # A Keras optimizer stores its rate before its moments, unless the rate is a schedule.
    stored = sum(key.startswith(f"{KERAS}.#") for key in values)
    has_rate = has_moments and stored == sum(entry.is_moment for entry in named) + 1
    places = collections.Counter({KERAS: int(has_rate)})
    found: list[str | None] = []
    for entry in named:
        if entry.key == f"{KERAS}.learning_rate" and has_rate:
            found.append(f"{KERAS}.#0")
        elif entry.key in values or entry.role in ROLES.get(entry.scope, ()):
            found.append(entry.key)
        elif entry.scope == KERAS and not (entry.is_moment and has_moments):
            found.append(None)
        else:
            found.append(f"{entry.scope}.#{places[entry.scope]}")
            places[entry.scope] += 1
    return found


def scheduled_config(config: dict[str, Any]) -> dict[str, Any]:
    """A ScheduledOptimizer's config in today's form."""
    if "settings" in config:
        return config
    upgraded = {"multipliers": {}, "selections": [], **config}
    decay = upgraded.pop("weight_decay")
    return upgraded | {
        "settings": {"weight_decay": decay} if decay else {},
        "offset": config["offset"] or None,
        "built_with": None,
        "takes_numbers": False,
        "run": {},
    }
