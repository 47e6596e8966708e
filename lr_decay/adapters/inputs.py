"""What the adapters take for a schedule, and how they fit it to the run."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from lr_decay import config
from lr_decay.config.errors import located
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import check
from lr_decay.schedules.plan import Plan
from lr_decay.stateful import Scheduler

Source: TypeAlias = Schedule | Mapping[str, Any] | str | os.PathLike[str]
"""A Schedule, a config dict, or the path of a YAML or JSON file."""


def schedule_from(name: str, source: Source) -> Schedule:
    if isinstance(source, str | os.PathLike):
        return config.load(source)
    if isinstance(source, Mapping):
        with located(name):
            return config.from_dict(source)
    if check(name, source, Schedule)._live:
        raise TypeError(f"{name} must be a schedule of plain numbers, not of TensorFlow tensors.")
    return source


def driver_from(schedule: Source | Scheduler, last_epoch: int) -> Scheduler | None:
    """`schedule`, if it is a stateful scheduler."""
    if not isinstance(schedule, Scheduler):
        return None
    if last_epoch != -1:
        raise ValueError("A stateful scheduler has its own position. Leave out last_epoch.")
    return schedule


def bound_plan(schedule: Source | Scheduler, settings: Mapping[str, Source], **sizes: Any) -> Plan:
    """The schedules in steps, or an error that asks for the missing sizes as keywords."""
    plan = Plan(
        None if isinstance(schedule, Scheduler) else schedule_from("schedule", schedule),
        {name: schedule_from(name, source) for name, source in settings.items()},
    ).bind(**sizes)
    for name, unbound in plan.named().items():
        if unbound.missing_sizes:
            keywords = ", ".join(f"{size}=..." for size in sorted(plan.missing_sizes))
            raise ValueError(f"In {name}, {unbound._why_unbound()}. Pass {keywords} as well.")
    return plan
