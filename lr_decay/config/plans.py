"""The schedules that are stored with an optimizer, to and from dicts of plain values."""

from collections.abc import Mapping
from typing import Any

from lr_decay.config import data
from lr_decay.schedules import Schedule
from lr_decay.schedules.plan import Plan


def to_dict(plan: Plan) -> dict[str, Any]:
    """The plain data from which `from_dict` builds an equal plan."""

    def plain(value: Any) -> Any:
        return data.to_dict(value) if isinstance(value, Schedule) else value

    return {
        "schedule": plain(plan.learning_rate),
        "settings": {name: plain(schedule) for name, schedule in plan.settings.items()},
        "multipliers": {group: plain(factor) for group, factor in plan.multipliers.items()},
    }


def from_dict(stored: Mapping[str, Any]) -> Plan:
    """The plan that `to_dict` stored."""
    return Plan(
        rebuilt(stored["schedule"]),
        {name: rebuilt(schedule) for name, schedule in stored["settings"].items()},
        {group: rebuilt(factor) for group, factor in stored["multipliers"].items()},
    )


def rebuilt(value: Any) -> Any:
    """A stored value with a Schedule for each dict in it.

    It builds from the inside out, so whatever was saved loads: the limit on nesting is for files
    that people write.
    """
    if isinstance(value, Mapping):
        return data.from_dict({key: rebuilt(item) for key, item in value.items()})
    return [rebuilt(item) for item in value] if isinstance(value, list) else value
