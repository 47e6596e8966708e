"""Flags that several commands take, and the logs among their words."""

import os
import re
from pathlib import Path
from typing import Any

from absl import flags

from lr_decay.schedules import registry

_COLUMNS = ("step", "rate", "loss")
_LOG_MARKS = rb"\b(?:step|epoch|iter|loss|lr)\b|global_step|current_steps|learning_rate\W+\["
_TYPE = re.compile(rb"\btype\W?\s*:")


def define_steps(options: flags.FlagValues) -> None:
    text = "The run's length, such as 10000 or 90ep."
    flags.DEFINE_string("steps", None, text, flag_values=options)


def define_columns(options: flags.FlagValues, *roles: str) -> None:
    """`--step-column` and the like, for logs whose names are unusual or ambiguous."""
    for role in roles or _COLUMNS:
        text = f"The name of a log's {role}, where it is unusual or several would fit."
        flags.DEFINE_string(f"{role}-column", None, text, flag_values=options)


def read_log(path: str, options: flags.FlagValues, **more: Any) -> Any:
    """The log at `path`, with the columns that flags name. A loss is read if it has a flag."""
    from lr_decay import analysis

    columns = {
        role: options[f"{role}-column"].value if f"{role}-column" in options else False
        for role in _COLUMNS
    }
    try:
        return analysis.read_log(path, **columns, **more)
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
