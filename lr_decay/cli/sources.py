"""Turns the words of a command line into schedules: each a file or a type, then `key=value`s."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lr_decay import config
from lr_decay.config.data import build
from lr_decay.config.errors import located
from lr_decay.ops import is_number
from lr_decay.schedules import Length, Schedule, registry, sampling
from lr_decay.schedules.arguments import check
from lr_decay.schedules.lengths import SIZE_OF, Measure, is_share, unquoted
from lr_decay.schedules.plan import Plan
from lr_decay.schedules.sizes import Sizes


class Run(NamedTuple):
    """A schedule, the number of steps to look at, and the words that asked for it."""

    schedule: Schedule
    steps: int
    label: str
    name: str = "learning_rate"
    """What it schedules. An optimizer's file gives a Run for each of its schedules."""


class _Source(NamedTuple):
    label: str
    plan: Plan
    sizes: dict[str, Any]


def read_all(words: Sequence[str], steps: str | None) -> list[Run]:
    """Every schedule that the words ask for, bound. `steps` is the run's length, if given."""
    return [run for source in _read_sources(words) for run in _runs(source, steps)]


def read_plan(words: Sequence[str]) -> tuple[Schedule, dict[str, float]]:
    """One source's learning rate, bound as far as its sizes allow, and those that are numbers."""
    first, *others = _read_sources(words)
    if others:
        raise ValueError(f"give one schedule, not {1 + len(others)}.")
    if first.plan.learning_rate is None:
        raise ValueError(f"{first.label} has no learning_rate.")
    return first.plan.learning_rate, {k: v for k, v in first.sizes.items() if is_number(v)}


def read_length(steps: str, sizes: Sizes) -> Any:
    """The text of `--steps` as a number, or as a Measure if `sizes` lack the one for its unit."""
    return sizes.steps(check("--steps", unquoted(steps), Length))


def _runs(source: _Source, steps: str | None) -> list[Run]:
    plan, length = source.plan, source.sizes["total_steps"]
    if steps is not None:
        length = read_length(steps, Sizes(**source.sizes))
        plan = plan.bind(**source.sizes | {"total_steps": length})
    missing = set(plan.missing_sizes)
    reasons = [s._why_unbound() for s in plan.named().values() if s.missing_sizes]
    if isinstance(length, Measure):
        missing.add(SIZE_OF[length.unit])
        reasons.append(f"a run of {length} needs its {SIZE_OF[length.unit]}")
    if missing:
        keys = " ".join(f"{name}=N" for name in sorted(missing))
        raise ValueError(f"{reasons[0]}. Add {keys} after {source.label}.")
    named = plan.named()
    if not named:
        raise ValueError(f"{source.label} holds no schedule.")
    count = max(sampling.run_length(s, length) for s in _with_a_shape(list(named.values())))
    return [Run(schedule, count, source.label, name) for name, schedule in named.items()]


def _with_a_shape(schedules: list[Schedule]) -> list[Schedule]:
    return [schedule for schedule in schedules if schedule.span()] or schedules


def _read_sources(words: Sequence[str]) -> list[_Source]:
    groups: list[list[str]] = []
    for word in words:
        if not re.match(r"\w+=", word) or os.path.isfile(word):
            groups.append([word])
        elif groups:
            groups[-1].append(word)
        else:
            raise ValueError(f"{word} must follow a file or a type.")
    if not groups:
        raise ValueError("give a file, or a type with key=value arguments. See lr-decay --help.")
    return [_read(source, settings) for source, *settings in groups]


def _read(source: str, settings: Sequence[str]) -> _Source:
    is_file = source not in registry.builders() and (
        os.path.exists(source) or not source.replace("-", "_").isidentifier()
    )
    data = config.read(source) if is_file else {"type": source}
    with located(source if is_file else ""):
        overrides = _parse_settings(settings)
        if "type" not in data and data.keys() & {"name", "learning_rate"}:
            plan = _optimizers_plan(data, overrides)
            rate = data.get("learning_rate")
            data = {**rate, **data} if isinstance(rate, Mapping) else data
        else:
            plan = Plan(build(data, overrides))
        stated = Sizes().updated(**config.split_sizes({**data, **overrides})[0])
        sizes = {name: getattr(stated, name) for name in SIZE_OF.values()}
        if is_share(stated.total_steps):  # That says nothing of the run's length.
            sizes["total_steps"] = None
        return _Source(" ".join([source, *settings]), plan.bind(**sizes), sizes)


def _optimizers_plan(data: Mapping[str, Any], overrides: dict[str, Any]) -> Plan:
    """The schedules in a file that describes a whole optimizer. `overrides` go to the rate's."""
    others = dict(data)
    rate, multipliers = others.pop("learning_rate", None), others.pop("lr_multipliers", None)
    with located("learning_rate"):
        if isinstance(rate, Mapping):
            rate = build(rate, overrides)
        elif rate is not None:
            rate = build({"type": "constant", "learning_rate": rate}, overrides)
    with located("lr_multipliers"):
        multipliers = _schedules_in(check("lr_multipliers", multipliers or {}, Mapping))
    if isinstance(by_layer := others.pop("layer_decay", None), Mapping):
        with located("layer_decay"):
            multipliers |= {f"layer_decay's {k}": s for k, s in _schedules_in(by_layer).items()}
    others.pop("strategy", None)
    return Plan(rate, _schedules_in(others), multipliers)


def _schedules_in(data: Mapping[str, Any]) -> dict[str, Schedule]:
    schedules = {}
    for key, value in data.items():
        if isinstance(value, Mapping):
            with located(key):
                schedules[key] = config.from_dict(value)
    return schedules


def _parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    from lr_decay.config import yaml_text

    values = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        if key in values:
            raise ValueError(f"{key} is given twice.")
        with located(setting):
            values[key] = yaml_text.parse(text.encode())
    return values
