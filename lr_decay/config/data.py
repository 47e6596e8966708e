"""Schedules to and from dicts of plain values."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from lr_decay import ops
from lr_decay.config.errors import ConfigError, located, unknown
from lr_decay.schedules import Schedule, arguments, lengths, registry
from lr_decay.schedules.advice import advice_for
from lr_decay.schedules.sizes import NAMES as SIZE_KEYS
from lr_decay.schedules.sizes import Sizes

FORMAT_VERSION = 1
MAX_DEPTH = 100


def to_dict(schedule: Schedule) -> dict[str, Any]:
    """The plain data from which `from_dict` builds an equal schedule.

    Use it to keep a schedule in a log of hyperparameters or in a format of your own.

    Args:
        schedule: Any Schedule, bound or not. A constant tensor in it is stored as its number. A
            Variable is refused, since it would lose its link.

    >>> from lr_decay.schedules import Constant
    >>> to_dict(Constant(0.1))
    {'format_version': 1, 'type': 'constant', 'learning_rate': 0.1}
    """
    arguments.check("schedule", schedule, Schedule)
    return {"format_version": FORMAT_VERSION, **_plain("schedule", schedule)}


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, Schedule):
        plain = {key: _plain(key, argument) for key, argument in value._written().items()}
        return {"type": registry.name_of(type(value)), **plain}
    if isinstance(value, ops.Table):
        return list(value)
    if isinstance(value, tuple | list):
        return [_plain(name, item) for item in value]
    if isinstance(value, lengths.Measure):
        return str(value)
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

    Use it for a schedule inside a configuration of your own. If a length needs a size of the run
    that is not given, the schedule comes back unbound.

    Args:
        data: Keys and values. A nested mapping is a nested schedule.
        **overrides: They add or replace top-level keys, such as a `steps_per_epoch` that only the
            program knows. It is an error to give sizes if no length depends on any of them.

    >>> from_dict({"type": "cosine", "learning_rate": 0.1, "decay_steps": "5ep"})
    Cosine(learning_rate=0.1, decay_steps='5ep')
    """
    if not isinstance(data, Mapping):
        raise ConfigError(f"expected keys and values such as 'type: cosine', got {data!r:.60}.")
    with located(""):
        schedule = build(data, overrides)
        if given := [key for key in SIZE_KEYS if overrides.get(key) is not None]:
            _check_some_size_matters({**data, **overrides}, given)
        return schedule


def build(data: Mapping[str, Any], overrides: Mapping[str, Any]) -> Schedule:
    """`from_dict` for the command, where `total_steps` may only say how much to show."""
    merged, run = without_version({**data, **overrides}), Sizes()
    if "total_steps" in overrides and _is_share(data.get("total_steps")):
        # "50%" is the schedule's part of the run, and the override is the run.
        run = run.updated(**split_sizes(merged)[0])
        merged["total_steps"] = data["total_steps"]
    return _build(merged, run, depth=1)


def _is_share(value: Any) -> bool:
    return isinstance(value, str) and lengths.is_share(lengths.parse(value))


def _check_some_size_matters(data: Mapping[str, Any], keys: list[str]) -> None:
    rest = {key: value for key, value in without_version(data).items() if key not in keys}
    total = Sizes().updated(**split_sizes(rest)[0]).total_steps
    # The whole run stands in for a `total_steps` that a class requires.
    without = _build({"total_steps": "100%", **rest}, Sizes(), depth=1)
    sizes_total = isinstance(total, lengths.Measure) and lengths.SIZE_OF[total.unit] in keys
    if not sizes_total and without.missing_sizes.isdisjoint(keys):
        raise ConfigError(
            f"{' and '.join(keys)} would change nothing: no length in {without!r:.200} depends on "
            f"{'it' if len(keys) == 1 else 'them'}. Write lengths such as '5%' or '90ep', or "
            "leave that out."
        )


def split_sizes(data: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's sizes in a mapping, as keywords for `Schedule.bind`, and all its other keys.

    Use it for a file of your own that holds schedules beside other settings.

    Args:
        data: What `read` returned. Its `format_version` is checked and left out.

    >>> split_sizes({"format_version": 1, "name": "adamw", "total_steps": "90ep"})
    ({'total_steps': '90ep'}, {'name': 'adamw'})
    """
    others = without_version(data)
    sizes = {key: lengths.unquoted(others.pop(key)) for key in SIZE_KEYS if key in others}
    return sizes, others


def without_version(data: Mapping[str, Any]) -> dict[str, Any]:
    version = data.get("format_version", FORMAT_VERSION)
    if lengths.unquoted(version) != FORMAT_VERSION:
        raise ConfigError(
            f"format_version is {version!r}, and this release of lr_decay reads {FORMAT_VERSION}."
        )
    return {key: value for key, value in data.items() if key != "format_version"}


def _build(data: Mapping[str, Any], outer: Sizes, depth: int) -> Schedule:
    if "type" not in data:
        keys = ", ".join(map(repr, data)) or "none"
        raise ConfigError(f"the key 'type' is missing. The keys are: {keys:.200}.")
    builder = registry.find(data["type"]) if isinstance(data["type"], str) else None
    if builder is None:
        raise unknown("type", data["type"], sorted(registry.builders()))
    hints = arguments.hints_of(builder)
    for key in data:
        if key not in (*hints, *SIZE_KEYS, "type"):
            if advice := advice_for(builder, key, data[key]):
                raise ConfigError(advice)
            raise unknown(f"{data['type']} key", key, dict.fromkeys([*hints, *SIZE_KEYS]))
    if missing := [name for name in arguments.required_by(builder) if name not in data]:
        raise ConfigError(f"{data['type']} needs {' and '.join(missing)}.")

    own_sizes = split_sizes(data)[0]
    sizes = outer.updated(**own_sizes)
    given = {k: _argument(k, v, hints[k], sizes, depth) for k, v in data.items() if k in hints}
    if given.get("total_steps") is not None:
        given["total_steps"] = sizes.total_steps
        sizes = dataclasses.replace(sizes, total_steps=None)
    schedule = builder(**given)
    # Without sizes of its own it waits for the mapping around it, which knows where it starts.
    return schedule._bind(sizes) if own_sizes else schedule


def _argument(name: str, value: Any, hint: Any, sizes: Sizes, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ConfigError(f"nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, list | tuple) and not all(map(ops.is_number, value)):
        return [_argument(f"{name}[{i}]", v, hint, sizes, depth + 1) for i, v in enumerate(value)]
    if isinstance(value, Mapping):
        with located(name):
            return _build(without_version(value), sizes, depth + 1)
    return value if str in arguments.hint_parts(hint) else lengths.unquoted(value)
