"""Logs in memory: rows, columns, data frames, and the objects of Keras and transformers."""

import itertools
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from lr_decay.analysis.reading.table import Table, numbers


def read(source: Any) -> Table:
    if hasattr(source, "log_history"):
        source = vars(source)
    if hasattr(source, "history") and hasattr(source, "epoch") and hasattr(source, "params"):
        return _from_history(source)
    if hasattr(source, "columns"):
        index = getattr(source, "index", None)
        counter = {index.name: index} if index is not None and index.name else {}
        return _from_columns({**counter, **{name: source[name] for name in source.columns}})
    if isinstance(source, Mapping) and "log_history" in source:
        table = _from_rows(source["log_history"])
        table.total_steps = numbers("max_steps", [source.get("max_steps")])[0]
        return table
    if isinstance(source, Mapping):
        return _from_columns(source)
    return _from_rows(source)


def _from_rows(rows: Any) -> Table:
    if not isinstance(rows, Sequence) or not all(
        issubclass(t, Mapping) for t in {*map(type, rows)}
    ):
        raise TypeError(
            "A log is a path, a Keras History, a data frame, a dict of columns or a list of "
            f"dicts, got {rows!r:.60}."
        )
    if any(isinstance(value, Mapping) for row in rows[:100] for value in row.values()):
        rows = [_flat(row) for row in rows]
    keys = {str(key): key for key in dict.fromkeys(itertools.chain.from_iterable(rows))}
    return Table(list(keys), len(rows), lambda name: _column_of(rows, name, keys[name]))


def _column_of(rows: Sequence[Mapping[Any, Any]], name: str, key: Any) -> Any:
    return numbers(name, [row.get(key) for row in rows])


def _flat(row: Mapping[Any, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in row.items():
        inner = value if isinstance(value, Mapping) else {"": value}
        flat.update({f"{key}/{name}".removesuffix("/"): item for name, item in inner.items()})
    return flat


def _from_columns(data: Mapping[Any, Any]) -> Table:
    columns: dict[str, Any] = {
        str(name): list(values.values()) if isinstance(values, Mapping) else values
        for name, values in data.items()
        if isinstance(values, Sized) and not isinstance(values, str)
    }
    length = max(map(len, columns.values()), default=0)

    def column(name: str) -> Any:
        if len(columns[name]) != length:
            raise ValueError(
                f"{name!r} has {len(columns[name])} values for {length} rows, so its steps are "
                "unknown. Fill the gaps with None, or leave it out with loss=False."
            )
        return numbers(name, columns[name])

    return Table(list(columns), length, column)


def _from_history(history: Any) -> Table:
    # Under `validation_freq` some lists are shorter, and nothing says which epochs they are from.
    full = {name: x for name, x in history.history.items() if len(x) == len(history.epoch)}
    table = _from_columns({"epoch": history.epoch, **full})
    batches = (history.params or {}).get("steps")
    optimizer = getattr(history.model, "optimizer", None)
    if batches and history.epoch and optimizer is not None:
        merged = _batches_per_update(optimizer)
        table.steps_per_epoch = batches / merged
        table.total_steps = history.params["epochs"] * batches // merged
    return table


def _batches_per_update(optimizer: Any) -> int:
    if not hasattr(optimizer, "gradient_accumulation_steps"):  # As in tf_keras.
        return 1
    from lr_decay.keras.batching import Batching  # Whoever has a History has loaded Keras.

    return Batching.of(optimizer).per_update
