"""A run's log, whichever tool wrote it."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from lr_decay.analysis.reading import names, tabulate
from lr_decay.analysis.reading.table import Table, Unit
from lr_decay.schedules.arguments import AboveZero, check

_HOW_TO_LOG = "log it: in Keras with LearningRateLogger, in Lightning with LearningRateMonitor."

EPOCH_RULES: tuple[Callable[[Any, Any], np.ndarray], ...] = (
    lambda epoch, length: np.floor((epoch + 1) * length + 1e-6).astype(np.int64),
    lambda epoch, length: np.floor(epoch * length + 1e-6).astype(np.int64),
)
"""The step of an epoch's row, given an epoch's length: tools log at its end, or at its start."""


@dataclasses.dataclass(frozen=True, eq=False)
class Log:
    """The rates and losses of a run, in rising order of step, with NaN where a row lacks one.

    `read_log` makes one from a file. Build one yourself from arrays that you already have.

    Args:
        steps: The step of each row. Rows of one step are merged, and the later value wins.
        rates: The learning rates, if there are any.
        losses: The losses, if there are any.
        validation: Whether the losses are validation losses.
        total_steps: The length that the run was planned for, if the log tells.
        unit: What `steps` counts: "step" (updates), "epoch" (from 0), or "batch", for Keras's
            TensorBoard scalars, where an update may take several batches.
        steps_per_epoch: The updates in an epoch, if known.

    >>> Log([0, 10, 20, 10], rates=[0.1, 0.3, 0.01, 0.05]).rates.tolist()
    [0.1, 0.05, 0.01]
    """

    steps: np.ndarray
    rates: np.ndarray = None  # type: ignore[assignment]
    losses: np.ndarray = None  # type: ignore[assignment]
    validation: bool = False
    total_steps: float | None = None
    unit: Unit = "step"
    steps_per_epoch: float | None = None

    def __post_init__(self) -> None:
        check("unit", self.unit, Unit)
        for size in ("total_steps", "steps_per_epoch"):
            check(size, getattr(self, size), AboveZero | None)
        given = np.asarray(self.steps, float)
        known = ~np.isnan(given)
        if given.ndim != 1 or not np.all((given[known] >= 0) & (given[known] <= 2**53)):
            raise ValueError("steps must be a list of numbers between 0 and 2**53.")
        steps, rows = np.unique(given[known], return_inverse=True)
        object.__setattr__(self, "steps", steps if np.any(steps % 1) else steps.astype(np.int64))
        for name in ("rates", "losses"):
            merged = np.full(len(steps), np.nan)
            if getattr(self, name) is not None:
                values = np.asarray(getattr(self, name), float)
                if values.shape != given.shape:
                    raise ValueError(f"Got {values.size} {name} for {given.size} steps.")
                values = values[known]
                merged[rows[~np.isnan(values)]] = values[~np.isnan(values)]
            object.__setattr__(self, name, merged)

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        rates, losses = (np.count_nonzero(~np.isnan(x)) for x in (self.rates, self.losses))
        kind = "validation losses" if self.validation else "losses"
        last = self.steps.max(initial=0)
        return f"<Log to {self.unit} {last:,}, with {rates:,} rates and {losses:,} {kind}>"

    def logged_rates(self) -> tuple[np.ndarray, np.ndarray]:
        """The steps and rates of the rows that have a rate. Raises if none has."""
        present = np.isfinite(self.rates)
        if not present.any():
            raise ValueError(
                f"the log holds no learning rate. Name its column with rate=, or {_HOW_TO_LOG}"
            )
        return self.steps[present], self.rates[present]


def read_log(
    source: Any,
    *,
    step: str | None = None,
    rate: str | Literal[False] | None = None,
    loss: str | Literal[False] | None = None,
    steps_per_epoch: float | None = None,
) -> Log:
    """Reads the steps, rates and losses of a run, under their usual names.

    The validation loss is preferred to the training loss. Where several columns fit, the error
    lists them. Rows that a resume repeated count once.

    Args:
        source: A path to transformers' `trainer_state.json`, JSON Lines, CSV, or a TensorBoard
            event file or folder. Or a Keras `History`, a dict of columns, a list of rows, a data
            frame or a `Log`.
        step: The column of steps, if its name is unusual.
        rate: The column of rates, or False to leave them out.
        loss: The column of losses, or False to leave them out.
        steps_per_epoch: The updates in an epoch, for a log that has only epochs.

    >>> log = read_log({"step": [10, 20], "lr": [0.1, 0.05], "val_loss": [None, 2.5]})
    >>> log.rates.tolist(), log.losses.tolist()
    ([0.1, 0.05], [nan, 2.5])
    """
    if isinstance(source, Log):
        log = source
    else:
        named = [name for name in (step, rate, loss) if name]
        try:
            log = _from_table(tabulate(source, named), step, rate, loss)
        except ValueError as error:
            if not isinstance(source, str | os.PathLike):
                raise
            raise ValueError(f"{os.fspath(source)}: {error}") from None
    if steps_per_epoch is None:
        return log
    return dataclasses.replace(log, steps_per_epoch=steps_per_epoch)


def _from_table(table: Table, step: str | None, rate: Any, loss: Any) -> Log:
    if not table.length:
        raise ValueError("the log has no rows yet.")
    rate = names.choose(table, "rate", rate)
    loss = names.choose(table, "loss", loss)
    if rate is None and loss is None:
        raise ValueError(
            f"found no learning rate among the columns {names.listed(table.names)}. "
            f"Name its column with rate=, or {_HOW_TO_LOG}"
        )
    steps, unit = names.counter(table, step)
    absent = np.full(table.length, np.nan)
    return Log(
        steps,
        rates=absent if rate is None else table.column(rate),
        losses=absent if loss is None else table.column(loss),
        validation=loss is not None and names.is_validation(loss),
        total_steps=names.planned_length(table),
        unit=unit,
        steps_per_epoch=table.steps_per_epoch,
    )
