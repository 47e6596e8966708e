"""The table of `optimizer.summary()`."""

import collections
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import keras

from lr_decay.optimizers.internals import keras_private
from lr_decay.optimizers.internals.selection import short_path
from lr_decay.schedules import Schedule
from lr_decay.schedules.plan import Plan

_HEADER = ("group", "variables", "parameters", "rate factor", "weight decay")


def table(
    optimizer: keras.optimizers.Optimizer,
    plan: Plan,
    variables: Sequence[Any],
    keys: Sequence[str | None],
    spared: Sequence[int],
) -> str:
    """A row for each group, or two if only some of it decays, with the names of its variables."""
    groups = collections.defaultdict(list)
    for position, (variable, key) in enumerate(zip(variables, keys)):
        decay = None if position in spared else _decay_of(variable, optimizer, plan)
        groups[key, _shown(decay) if decay else "none"].append(variable)

    rows, names = [_HEADER], [""]
    for (key, decay), members in groups.items():
        size = sum(math.prod(variable.shape) for variable in members)
        label = getattr(getattr(key, "layer", None), "name", key) or "(the rest)"
        factor = _shown(plan.multipliers[key] if key else 1)
        rows.append((label, f"{len(members):,}", f"{size:,}", factor, decay))
        listed = ", ".join(map(short_path, members))
        names.append(
            textwrap.fill(listed, 96, initial_indent="    ", subsequent_indent="    ", max_lines=4)
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        f"{type(optimizer).__name__}",
        *(f"{n}: {s!r:.200}" for n, s in plan.named().items()),
        "",
    ]
    for (label, *cells), listed in zip(rows, names):
        lines.append("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
        lines += filter(None, [listed])
    return "\n".join(lines)


def _decay_of(variable: Any, optimizer: keras.optimizers.Optimizer, plan: Plan) -> Any:
    name = (
        "adam_weight_decay"
        if keras_private.muon_leaves_to_adam(optimizer, variable)
        else "weight_decay"
    )
    return plan.settings.get(name, getattr(optimizer, name))


def _shown(value: float | Schedule) -> str:
    return "scheduled" if isinstance(value, Schedule) else f"{value:.4g}"
