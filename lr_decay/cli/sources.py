"""Turns the words of a command line into schedules: each a file or a type, then `key=value`s."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from lr_decay import config
from lr_decay.config.data import hand_down_units
from lr_decay.config.errors import located
from lr_decay.schedules import Length, Schedule, registry, sampling
from lr_decay.schedules.arguments import check
from lr_decay.schedules.lengths import SIZE_OF, Measure, unquoted
from lr_decay.schedules.sizes import Sizes


class Run(NamedTuple):
    """A schedule, the number of steps to look at, and the words that asked for it."""

    schedule: Schedule
    steps: int
    label: str


def read_all(words: Sequence[str], steps: str | None) -> list[Run]:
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
    return [_read(source, settings, steps) for source, *settings in groups]


def _read(source: str, settings: Sequence[str], steps: str | None) -> Run:
    is_file = source not in registry.builders() and (
        os.path.exists(source) or not source.replace("-", "_").isidentifier()
    )
    data = config.read(source) if is_file else {"type": source}
    with located(source if is_file else ""):
        if "type" not in data and isinstance(data.get("learning_rate"), dict):
            data = hand_down_units(data)["learning_rate"]  # The file describes a whole optimizer.
        data = {**data, **_parse_settings(settings)}
        schedule = config.from_dict(data)
        sizes = Sizes().updated(**config.split_sizes(data)[0])
        length = sizes.total_steps
        if steps is not None:
            length = sizes.steps(check("--steps", unquoted(steps), Length))
            schedule = schedule.bind(length, sizes.steps_per_epoch, sizes.tokens_per_step)
        if schedule.missing_sizes:
            keys = " ".join(f"{name}=N" for name in sorted(schedule.missing_sizes))
            raise ValueError(f"{schedule._why_unbound()}. Add {keys} after {source}.")
        if isinstance(length, Measure):
            key = SIZE_OF[length.unit]
            raise ValueError(f"a run of {length} needs its {key}. Add {key}=N after {source}.")
    return Run(schedule, sampling.run_length(schedule, length), " ".join([source, *settings]))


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
