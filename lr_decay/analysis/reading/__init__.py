"""Turns a log of any format into a `Table` of named columns."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lr_decay.analysis.reading import delimited, events, objects, records
from lr_decay.analysis.reading.table import MAX_BYTES, Table, check_size

_FILES_IN_FOLDERS = ("trainer_state.json", "metrics.csv")


def tabulate(source: Any, named: Sequence[str]) -> Table:
    """The table in a file, a folder or an object. `named` are columns that the user asked for."""
    if not isinstance(source, str | os.PathLike):
        return objects.read(source)
    path = Path(source)
    if path.is_dir():
        path = next((path / name for name in _FILES_IN_FOLDERS if (path / name).is_file()), path)
    if path.is_dir() or events.is_event_file(path):
        return events.read(path, named)
    text = _text(path)
    if not text or text.isspace():
        raise ValueError("the file is empty.")
    if records.is_json(text):
        return records.read(text)
    return delimited.read(text, named)


def _text(path: Path) -> str:
    check_size(path.stat().st_size)
    with open(path, "rb") as file:
        data = file.read(path.stat().st_size or MAX_BYTES + 1)  # A pipe has no size.
    check_size(len(data))
    return data.decode(json.detect_encoding(data), "replace")
