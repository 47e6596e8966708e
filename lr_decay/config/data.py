"""Schedules to and from dicts of plain values."""

from collections.abc import Mapping
from typing import Any

from lr_decay import ops
from lr_decay.config.errors import ConfigError, located, unknown
from lr_decay.config.lengths import UNIT_KEYS, Units, number
from lr_decay.schedules import Schedule, arguments, registry

FORMAT_VERSION = 1
MAX_DEPTH = 100


def to_dict(schedule: Schedule) -> dict[str, Any]:
    """The plain data from which `from_dict` builds an equal schedule.

    A constant tensor is stored as its number. A Variable is refused, since it would lose its link.
    """
    arguments.check("schedule", schedule, Schedule)
    return {"format_version": FORMAT_VERSION, **_plain("schedule", schedule)}


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, Schedule):
        plain = {key: _plain(key, argument) for key, argument in value.arguments().items()}
        return {"type": registry.name_of(type(value)), **plain}
    if isinstance(value, ops.Table):
        return list(value)
    if isinstance(value, tuple | list):
        return [_plain(name, item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    constant = ops.tensorflow_ops().constant_value(value) if ops.is_tensorflow(value) else None
    if constant is None:
        raise TypeError(
            f"{name} cannot be stored, because it is not a constant: {value!r}. "
            "Build the schedule from plain numbers."
        )
    return constant.tolist()


def from_dict(data: Mapping[str, Any], /, **overrides: Any) -> Schedule:
    """The schedule or recipe named by `type`, with the other keys as its arguments.

    `overrides` add or replace keys, such as a `steps_per_epoch` that only the program knows.
    """
    if not isinstance(data, Mapping):
        raise ConfigError(f"expected keys and values such as 'type: cosine', got {data!r:.60}.")
    with located(""):
        return _build(without_version({**data, **overrides}), Units(), depth=1)


def without_version(data: Mapping[str, Any]) -> dict[str, Any]:
    version = data.get("format_version", FORMAT_VERSION)
    if number(version) != FORMAT_VERSION:
        raise ConfigError(
            f"format_version is {version!r}, and this release of lr_decay reads {FORMAT_VERSION}."
        )
    return {key: value for key, value in data.items() if key != "format_version"}


def hand_down_units(data: Mapping[str, Any]) -> dict[str, Any]:
    """For a mapping that holds schedules: moves `steps_per_epoch` and `total_steps` into them."""
    units = {key: data[key] for key in UNIT_KEYS if key in data}
    moved = {key: value for key, value in data.items() if key not in units}
    for key, value in moved.items():
        if isinstance(value, Mapping) and "type" in value:
            for unit in units.keys() & value.keys():
                if units[unit] != value[unit]:
                    raise ConfigError(f"{unit} is {units[unit]}, but {value[unit]} under {key}.")
            moved[key] = {**value, **units}
    return moved


def _build(data: Mapping[str, Any], units: Units, depth: int) -> Schedule:
    builders = registry.builders()
    if "type" not in data:
        keys = ", ".join(map(repr, data)) or "none"
        raise ConfigError(f"the key 'type' is missing. The keys are: {keys:.200}.")
    if not isinstance(data["type"], str) or data["type"] not in builders:
        raise unknown("type", data["type"], sorted(builders))
    builder = builders[data["type"]]
    hints = arguments.hints_of(builder)
    for key in data:
        if key not in (*hints, *UNIT_KEYS, "type"):
            raise unknown(f"{data['type']} key", key, dict.fromkeys([*hints, *UNIT_KEYS]))

    units = units.updated(data)
    given = {key: value for key, value in data.items() if key in hints}
    if "total_steps" in given:
        given["total_steps"] = units.total_steps
    if missing := [name for name in arguments.required_by(builder) if name not in given]:
        raise ConfigError(f"{data['type']} needs {' and '.join(missing)}.")
    return builder(**{k: _argument(k, v, hints[k], units, depth) for k, v in given.items()})


def _argument(name: str, value: Any, hint: Any, units: Units, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ConfigError(f"nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, list | tuple) and not all(map(ops.is_number, value)):
        return [_argument(f"{name}[{i}]", v, hint, units, depth + 1) for i, v in enumerate(value)]
    if isinstance(value, Mapping):
        with located(name):
            return _build(without_version(value), units, depth + 1)
    if not isinstance(value, str) or str in arguments.hint_parts(hint):
        return value
    return units.steps(name, value) if arguments.counts_steps(hint) else number(value)
