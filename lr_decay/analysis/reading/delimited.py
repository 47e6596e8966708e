"""CSV, as programs, spreadsheets and people write it."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from lr_decay.analysis.reading import names
from lr_decay.analysis.reading.table import Table, lines_of, numbers, spread

Row: TypeAlias = tuple[str, ...]

_SEPARATORS = ",;\t| "
_LINES_BEFORE_HEADER = 50
_HEAD_CHARACTERS = 2**20
_LABELS = ("key", "tag", "metric", "name")


def read(text: str, named: Sequence[str]) -> Table:
    try:
        separator, skipped = _find_header(text[:_HEAD_CHARACTERS], named)
        lines = itertools.islice(lines_of(text), skipped, None)
        # The garbage collector passes over tuples of text, which keeps the time linear.
        header, *rows = map(tuple, _cells(lines, separator))
    except csv.Error as error:
        raise ValueError(f"this is not readable as CSV: {error}.") from None
    if rows and not text.endswith(("\n", "\r")) and _is_cut_off(rows, len(header)):
        rows.pop()
    rows = _data_rows(rows, len(header))
    titles = _distinct([title.strip() for title in header])
    decimal_comma = separator != "," and _has_decimal_commas(rows)

    def column(name: str) -> np.ndarray:
        index = titles.index(name)
        cells = [row[index] or "nan" for row in rows]
        return numbers(name, _with_decimal_points(cells, decimal_comma))

    table = Table(titles, len(rows), column)
    lowered = [title.lower() for title in titles]
    label = next((lowered.index(label) for label in _LABELS if label in lowered), None)
    if label is not None and "value" in lowered:  # As MLflow exports it.
        return spread(table, [row[label] for row in rows], titles[lowered.index("value")])
    return table


def _cells(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(head: str, named: Sequence[str]) -> tuple[str, int]:
    """The separator and line that give the most known names. A title has fewer than a header."""
    if "\0" in head[:1000]:
        raise ValueError("this is not a text file. Save the log as CSV, JSON or JSON Lines.")
    lines = lines_of(head)[:_LINES_BEFORE_HEADER]
    wanted = {name.strip().lower() for name in named}
    found = []
    for separator in _SEPARATORS:
        rows = [next(_cells(iter([line]), separator), []) for line in lines]
        for index, row in enumerate(rows):
            if not any(map(_is_number, row)):
                known = names.count_roles(row) + len(wanted & {c.strip().lower() for c in row})
                below = next((later for later in rows[index + 1 :] if any(later)), [])
                heads_numbers = len(below) <= len(row) and any(map(_is_number, below))
                found.append((2 * known + heads_numbers, heads_numbers, -index, separator))
    score, _, line, separator = max(found, key=lambda f: f[:3], default=(0, 0, 0, ""))
    if not score:
        raise ValueError(
            f"found no header, such as 'step,learning_rate', in the first {len(lines)} lines."
        )
    return separator, -line


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*", cell) is not None


def _is_cut_off(rows: list[Row], width: int) -> bool:
    """Whether a last line with no line end lacks cells, or digits that the lines above have."""
    if len(rows[-1]) < width:
        return True
    last = rows[-1][width - 1]
    above = [row[width - 1] for row in rows[-20:-1] if len(row) >= width and row[width - 1]]
    if re.search(r"\d[eE][-+]?0?$", last):
        return True
    if not last or len(above) < 3 or re.search(r"[eE][-+]\d\d$", last):
        return False
    with contextlib.suppress(ValueError):  # A decay that was about to reach 0 may end in it.
        earlier, latest, value = (float(cell.replace(",", ".")) for cell in (*above[-2:], last))
        if value == 0 and latest <= 0.6 * earlier:
            return False
    shortest, longest = min(map(len, above)), max(map(len, above))
    return len(last) < shortest - (longest - shortest)


def _data_rows(rows: list[Row], width: int) -> list[Row]:
    """Without empty rows, comments and repeats of the header, and all as wide as the header."""
    kept: list[Row] = []
    for row in rows:
        if len(row) != width or not row[0][:1].isdigit():
            if not any(map(_is_number, row)) or row[0].startswith("#"):
                continue
            if any(row[width:]):
                raise ValueError(
                    f"row {len(kept) + 1} has {len(row)} cells, but the header has {width}."
                )
            row += ("",) * (width - len(row))
        kept.append(row)
    return kept


def _distinct(titles: list[str]) -> list[str]:
    seen: dict[str, int] = {}
    for title in titles:
        seen[title if title not in seen else f"column {len(seen) + 1} - {title}"] = 1
    return list(seen)


def _has_decimal_commas(rows: list[Row]) -> bool:
    """Whether a number has a comma that cannot be setting off thousands."""
    cells = (cell.strip() for row in rows[:1000] for cell in row if "," in cell)
    return any(_is_number(cell) and not _is_grouped(cell, ",") for cell in cells)


def _is_grouped(cell: str, mark: str) -> bool:
    return re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[^{mark}]\d+)?", cell) is not None


def _with_decimal_points(cells: list[str], decimal_comma: bool) -> list[str]:
    """The cells as Python writes numbers: 1.000 is a thousand where 0,5 is a half."""
    marks = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}" + ("." if decimal_comma else ",")
    joined = "".join(cells)
    if any(mark in joined for mark in marks):
        ungroup = str.maketrans("", "", marks)
        cells = [c.translate(ungroup) if _is_grouped(c.strip(), marks) else c for c in cells]
    return [cell.replace(",", ".") for cell in cells] if decimal_comma else cells
