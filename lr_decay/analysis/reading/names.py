"""Finds the step, the rate and the loss under the names that tools and people give them."""

import functools
import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from lr_decay.analysis.reading.table import Table, Unit

_TRAIN = r"(?:(?:train|training|trainer|optim|optimizer|batch|epoch)_)*"
_VALIDATION = r"(?:val|valid|validation|eval|evaluation|dev)"
_RATE = r"(?:lrs?|learning_?rates?)"
_ANY = r"(?:\w+_)?{}(?:_\w+|\d+)?".format

# For each role, patterns for a name's `_words`, from the surest to the loosest.
_PATTERNS = {
    "step": [
        r"(?:\w+_)?(?:global_?steps?|current_steps?|num_updates)",
        _TRAIN + r"(?:steps?|updates?)",
        _TRAIN + r"(?:iter|iters|iterations?|step_(?:num|number|no|count))",
    ],
    "epoch": [_TRAIN + r"epochs?"],
    "rate": [_TRAIN + _RATE, _ANY(_RATE)],
    "loss": [
        rf"{_VALIDATION}_(?:epoch_)?loss(?:_epoch)?|loss_{_VALIDATION}",
        rf"(?={_ANY(_VALIDATION)}$){_ANY('loss')}",
        r"loss",
        _TRAIN + r"loss(?:es|_step|_train)?",
        _ANY("loss"),
    ],
    "planned length": [r"(?:total|max)_steps"],
}
# A tracker's bands, and settings that are logged beside the rate.
_LOOKALIKES = re.compile(r".*_(?:min|max|momentum|weight_decay|scale)|(?:min|max|base|initial)_lr")


@functools.lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """ "Run 3 - Train/LearningRate" as "train_learning_rate"."""
    metric = name[-200:].rpartition(" - ")[2]
    return "_".join(re.findall(r"[a-z0-9]+", metric.lower()))


def _tiers(names: Iterable[str], role: str) -> list[list[str]]:
    names = [name for name in names if not _LOOKALIKES.fullmatch(_words(name))]
    return [[n for n in names if re.fullmatch(pattern, _words(n))] for pattern in _PATTERNS[role]]


def has_role(name: str, role: str) -> bool:
    return any(_tiers([name], role))


def count_roles(names: list[str]) -> int:
    """How many kinds of column these names hold, which tells a header from a title."""
    return sum(any(_tiers(names, role)) for role in _PATTERNS)


def is_validation(name: str) -> bool:
    return re.fullmatch(_ANY(_VALIDATION), _words(name)) is not None


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return ", ".join(f"{name!r:.80}" for name in names[:20]) + more


def choose(table: Table, role: str, given: str | Literal[False] | None = None) -> str | None:
    """The column that the user named, or else the only one that fits the role."""
    if given is False:
        return None
    if given is not None:
        alike = [name for name in table.names if name.strip().lower() == given.strip().lower()]
        if given not in table.names and len(alike) != 1:
            raise ValueError(f"there is no column {given!r}. There are {listed(table.names)}.")
        return given if given in table.names else alike[0]
    for tier in _tiers(table.names, role):
        tier = [name for name in tier if not np.isnan(table.column(name)).all()]
        if "_step" in tier and len(tier) > 1:
            tier.remove("_step")  # A tracker's count of its own rows.
        if any(_differ(table, tier[0], other) for other in tier[1:]):
            option = "step" if role == "epoch" else role
            raise ValueError(f"the {role} could be {listed(tier)}. Name one with {option}=.")
        if tier:
            return tier[0]
    return None


def _differ(table: Table, one: str, other: str) -> bool:
    first, second = table.column(one), table.column(other)
    return not np.array_equal(first[~np.isnan(first)], second[~np.isnan(second)])


def counter(table: Table, given: str | None) -> tuple[np.ndarray, Unit]:
    """The step of each row, and what it counts."""
    name = choose(table, "step", given) or choose(table, "epoch")
    if name is not None:
        return table.column(name), "epoch" if has_role(name, "epoch") else table.unit
    if rising := [name for name in table.names if _counts_up(table, name)]:
        raise ValueError(f"the step could be {listed(rising)}. Name it with step=.")
    # Keras's history has a row for each epoch and no counter.
    return np.arange(table.length), "epoch" if "loss" in map(_words, table.names) else "step"


def _counts_up(table: Table, name: str) -> bool:
    try:
        values = table.column(name)
    except ValueError:
        return False
    whole_and_rising = np.all(values % 1 == 0) and np.all(np.diff(values) > 0)
    return bool(whole_and_rising and len(values) > 2 and values[-1] != len(values) - 1)


def planned_length(table: Table) -> float | None:
    """The run's planned steps: the latest, if a resume changed them."""
    lengths = [table.total_steps or 0]
    for name in _tiers(table.names, "planned length")[0]:
        # Some logs count the steps taken so far under this name.
        values = table.column(name)[table.column(name) > 0]
        lengths.extend(values[-1:] if len(np.unique(values)) <= max(len(values) / 2, 1) else [])
    return int(lengths[-1]) if 0 < lengths[-1] <= 2**53 else None
