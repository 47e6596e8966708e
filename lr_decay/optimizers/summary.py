"""The table of `optimizer.summary()`."""

import collections
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import keras

from lr_decay.optimizers.internals import keras_private
from lr_decay.optimizers.internals.selection import LayerPattern, short_path
from lr_decay.schedules import Schedule
from lr_decay.schedules.plan import Plan

_HEADER = ("group", "variables", "parameters", "rate factor", "weight decay", "names")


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
        if variable.trainable:
            groups[key, _shown(decay) if decay else "none"].append(variable)

    factors = {f"factor of {_label(key)}": factor for key, factor in plan.multipliers.items()}
    scheduled = {"learning_rate": plan.learning_rate, **plan.settings, **factors}
    lines = [type(optimizer).__name__]
    lines += [f"{name}: {s!r:.200}" for name, s in scheduled.items() if isinstance(s, Schedule)]

    rows = [_HEADER]
    for (key, decay), members in groups.items():
        size = sum(math.prod(variable.shape) for variable in members)
        factor = _shown(plan.multipliers[key] if key else 1)
        first, *more = textwrap.wrap(", ".join(map(short_path, members)), 48, max_lines=4)
        rows.append((_label(key), f"{len(members):,}", f"{size:,}", factor, decay, first))
        rows += [("", "", "", "", "", names) for names in more]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines.append("")
    for label, *cells, names in rows:
        lines.append("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), names]))
    if frozen := sum(not variable.trainable for variable in variables):
        lines.append(f"{frozen:,} more are not trainable now.")
    return "\n".join(lines)


def _label(key: str | None) -> str:
    return key.layer.name if isinstance(key, LayerPattern) else key or "(the rest)"


def _decay_of(variable: Any, optimizer: keras.optimizers.Optimizer, plan: Plan) -> Any:
    name = (
        "adam_weight_decay"
        if keras_private.muon_leaves_to_adam(optimizer, variable)
        else "weight_decay"
    )
    return plan.settings.get(name, getattr(optimizer, name))


def _shown(value: float | Schedule) -> str:
    return "scheduled" if isinstance(value, Schedule) else f"{value:.4g}"
