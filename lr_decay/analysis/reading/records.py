"""JSON and JSON Lines."""

import json
import re
from typing import Any

from lr_decay.analysis.reading import objects
from lr_decay.analysis.reading.table import Table, lines_of


def is_json(text: str) -> bool:
    """Whether it opens as JSON does, if need be after a line that then gets the blame."""
    return re.match(r"\s*(?:[^\n]{1,200}\n\s*)?(?:\{|\[\s*(?:[\[{\]]|$))", text) is not None


def read(text: str) -> Table:
    try:
        data = _parse(text)
    except RecursionError:
        raise ValueError("this JSON is nested too deeply to be a log.") from None
    try:
        return objects.read(data)
    except TypeError:
        raise ValueError("this JSON holds neither a list of rows nor lists of values.") from None


def _parse(text: str) -> Any:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _parse_lines(text)
        rest = text[error.pos :].strip()
        if "\n" not in rest and not rest.endswith(("}", "]")):
            raise ValueError(
                f"the JSON breaks off in line {error.lineno}. Was it still being written?"
            ) from None
        raise ValueError(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
    is_one_row = isinstance(data, dict) and not any(
        isinstance(value, list | dict) for value in data.values()
    )
    return [data] if is_one_row else data


def _parse_lines(text: str) -> list[Any]:
    lines, rows = iter(lines_of(text)), []
    for number, line in enumerate(lines, 1):
        try:
            rows.append(json.loads(line))
        except json.JSONDecodeError as error:
            # The last line may still be in the writing.
            if line.strip() and (re.search(r"\}\s+$", line) or any(map(str.strip, lines))):
                raise ValueError(f"line {number} is not valid JSON: {error.msg}.") from None
    return rows
