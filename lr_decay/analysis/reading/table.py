"""Named columns of numbers, which every reader returns."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

Unit: TypeAlias = Literal["step", "batch", "epoch"]

MAX_BYTES = 2**29
MAX_LINES = 10**7
_NO_VALUE = {"", "-", "--", "na", "n/a", "#n/a", "none", "null", "<na>", "\N{EM DASH}"}


@dataclasses.dataclass
class Table:
    """A column is converted to numbers only when it is asked for, since most never are."""

    names: list[str]
    length: int
    column: Callable[[str], np.ndarray]
    unit: Unit = "step"
    total_steps: float | None = None
    steps_per_epoch: float | None = None

    def __post_init__(self) -> None:
        self.column = functools.cache(self.column)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"a log may have {MAX_BYTES // 2**20} MiB at most, and this has more.")


def lines_of(text: str) -> list[str]:
    """With their ends. `splitlines` would also split at separators inside a cell's text."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise ValueError(f"a log may have {MAX_LINES:,} lines at most, and this has more.")
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def numbers(name: str, cells: Sequence[Any]) -> np.ndarray:
    """The cells as floats, with NaN for the empty ones."""
    try:
        return np.array(cells, float).reshape(len(cells))
    except (ValueError, TypeError, OverflowError, RuntimeError):
        return np.array([_number(name, row, cell) for row, cell in enumerate(cells, 1)])


def _number(name: str, row: int, cell: Any) -> float:
    if isinstance(cell, list | tuple) and cell and cell.count(cell[0]) == len(cell):
        cell = cell[0]  # torch gives a list, with the rate of each parameter group.
    try:
        return float(cell.strip(" []") if isinstance(cell, str) else cell)
    except (ValueError, TypeError, OverflowError):
        if str(cell).strip().lower() in _NO_VALUE:
            return math.nan
        raise ValueError(f"row {row} has {cell!r:.40} under {name!r}, not a number.") from None


def spread(table: Table, labels: Sequence[str], values: str) -> Table:
    """For a table with one value to a row: a column for each label, in place of `values`."""
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    coded = np.array([codes[label] for label in labels])

    def column(name: str) -> np.ndarray:
        if name not in codes:
            return table.column(name)
        return np.where(coded == codes[name], table.column(values), np.nan)

    others = [name for name in table.names if name != values and name not in codes]
    return dataclasses.replace(table, names=[*others, *codes], column=column)
