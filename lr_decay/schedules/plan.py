"""All that is scheduled in one optimizer, as one value."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from lr_decay.schedules.arguments import NonNegative, check
from lr_decay.schedules.base import Schedule


@dataclasses.dataclass(frozen=True)
class Plan:
    """A learning rate with the other schedules of its optimizer. It binds and saves as one.

    Args:
        learning_rate: The main schedule, or None where a stateful scheduler gives the rate.
        settings: A schedule for each of the optimizer's other settings, such as `momentum`.
        multipliers: A factor on the rate of each group of variables: a number or a schedule.

    >>> from lr_decay.schedules import Constant, Linear
    >>> plan = Plan(Constant(0.1), {"momentum": Linear(0.95, 0.85, 100)}, {"head": 10})
    >>> list(plan.named())
    ['learning_rate', 'momentum']
    """

    learning_rate: Schedule | None
    settings: Mapping[str, Schedule] = dataclasses.field(default_factory=dict)
    multipliers: Mapping[str, float | Schedule] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check("learning_rate", self.learning_rate, Schedule | None)
        settings = {name: check(name, value, Schedule) for name, value in self.settings.items()}
        multipliers = {
            check("A key of lr_multipliers", group, str): check(
                f"lr_multipliers[{group!r}]", factor, NonNegative | Schedule
            )
            for group, factor in check("lr_multipliers", self.multipliers, Mapping).items()
        }
        object.__setattr__(self, "settings", settings)
        object.__setattr__(self, "multipliers", multipliers)

    def named(self) -> dict[str, Schedule]:
        """Every schedule, under a name to show. The learning rate comes first."""
        factors = {f"lr_multipliers[{group}]": value for group, value in self.multipliers.items()}
        values = {"learning_rate": self.learning_rate, **self.settings, **factors}
        return {name: value for name, value in values.items() if isinstance(value, Schedule)}

    @property
    def missing_sizes(self) -> frozenset[str]:
        """The sizes of the run that any of the schedules still needs."""
        return frozenset().union(*(schedule.missing_sizes for schedule in self.named().values()))

    def bind(self, **sizes: float | None) -> "Plan":
        """This plan with `Schedule.bind` applied to each of its schedules."""

        def bound(value: Any) -> Any:
            return value.bind(**sizes) if isinstance(value, Schedule) else value

        return Plan(
            bound(self.learning_rate),
            {name: bound(schedule) for name, schedule in self.settings.items()},
            {group: bound(factor) for group, factor in self.multipliers.items()},
        )
