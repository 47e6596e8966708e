"""Flags that several commands take, and the logs among their words."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from lr_decay.cli import sources
from lr_decay.config.errors import located, unknown
from lr_decay.schedules import registry
from lr_decay.schedules.lengths import SIZE_OF, Measure
from lr_decay.schedules.sizes import Sizes

_COLUMNS = ("step", "rate", "loss")
_LOG_MARKS = rb"\b(?:step|epoch|iter|loss|lr)\b|global_step|current_steps|learning_rate\W+\["
_TYPE = re.compile(rb"\btype\W?\s*:")


def define_steps(options: flags.FlagValues) -> None:
    text = "The run's length, such as 10000 or 90ep."
    flags.DEFINE_string("steps", None, text, flag_values=options)


def run_length(options: flags.FlagValues, sizes: Mapping[str, Any]) -> float | None:
    """`--steps` as a number, if it is given."""
    if options.steps is None:
        return None
    length = sources.read_length(options.steps, Sizes(**sizes))
    if isinstance(length, Measure):
        raise ValueError(f"--steps {length} needs {SIZE_OF[length.unit]}=N after the schedule.")
    return length


def read_sizes(settings: Sequence[str]) -> dict[str, float]:
    """Words such as steps_per_epoch=391, where they follow no schedule's file or type."""
    for setting in settings:
        if (key := setting.partition("=")[0]) not in SIZE_OF.values():
            raise unknown("size", key, SIZE_OF.values())
    return sources.read_plan(["constant", "learning_rate=0", *settings])[1]


def define_output(options: flags.FlagValues, text: str, default: str | None = None) -> None:
    flags.DEFINE_string("output", default, text, short_name="o", flag_values=options)


def check_output(path: str | None, *suffixes: str) -> None:
    if path is not None and not path.lower().endswith(suffixes):
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise ValueError(f"--output must end in {choices}, got {path!r}.")


def read_one(command: str, words: Sequence[str], options: flags.FlagValues) -> list[sources.Run]:
    """The schedule that the words ask for or, of an optimizer's file, each of its schedules."""
    runs = sources.read_all(words, options.steps)
    if (count := sum(run.name == runs[0].name for run in runs)) > 1:
        raise ValueError(f"{command} takes one schedule, got {count}. plot takes several.")
    return runs


def split_logs(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words that name logs, and the rest."""
    logs = [word for word in words if is_log(word)]
    return logs, [word for word in words if word not in logs]


def define_columns(options: flags.FlagValues, *roles: str) -> None:
    """`--step-column` and the like, for logs whose names are unusual or ambiguous."""
    for role in roles or _COLUMNS:
        text = f"The name of a log's {role}, where it is unusual or several would fit."
        flags.DEFINE_string(f"{role}-column", None, text, flag_values=options)


def read_log(path: str, options: flags.FlagValues, **more: Any) -> Any:
    """The log at `path`, with the columns that flags name. A loss is read if it has a flag."""
    from lr_decay import analysis

    columns: dict[str, Any] = {
        role: options[f"{role}-column"].value if f"{role}-column" in options else False
        for role in _COLUMNS
    }
    try:
        log = analysis.read_log(path, **columns, **more)
        if columns["loss"] is False:
            with located(path):
                log.logged_rates()
        return log
    except ValueError as error:
        message = str(error)
        for role in _COLUMNS:
            message = message.replace(f" with {role}=", f" with --{role}-column")
        raise ValueError(message) from None


def is_log(word: str) -> bool:
    """Whether a word of the command line names a log, and not a schedule or its arguments."""
    path = Path(word)
    if path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".ndjson") or "tfevents" in path.name:
        return os.path.exists(word) or not re.match(r"\w+=", word)
    if word in registry.builders() or path.suffix.lower() in (".yaml", ".yml", ".keras"):
        return False
    if not os.path.isfile(word):
        return os.path.isdir(word)
    with open(path, "rb") as file:
        head = file.read(2**16).replace(b"\0", b"").lower()
    return b'"log_history"' in head or bool(re.search(_LOG_MARKS, head) and not _TYPE.search(head))
