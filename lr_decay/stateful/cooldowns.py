"""The cooldowns that a scheduler was told to start in mid-run."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lr_decay.ops import PYTHON
from lr_decay.schedules import Ramp, Schedule
from lr_decay.schedules.arguments import NonNegative, check, known
from lr_decay.schedules.ramps import Shape


def plain(schedule: Schedule) -> Schedule:
    """`schedule`, if Python alone can evaluate it."""
    if schedule._live:
        raise TypeError("A Scheduler needs a schedule of plain numbers, not of tensors.")
    if schedule.missing_sizes:
        sizes = ", ".join(f"{size}=..." for size in sorted(schedule.missing_sizes))
        raise ValueError(
            f"A scheduler does not know the run's sizes, which {schedule!r} needs. Give the "
            f"lengths in steps, or a schedule on which you have called bind({sizes})."
        )
    return schedule


class Cooldowns(NamedTuple):
    """Each ramp takes over at its position, from whatever set the rate before."""

    own: Schedule | None
    """The scheduler's Schedule without them, if it has one."""
    ramps: tuple[tuple[float, Schedule], ...] = ()

    @property
    def first(self) -> float:
        return self.ramps[0][0]

    def rate(self, position: float) -> float:
        """The rate at a position from `first` on."""
        at, ramp = next(pair for pair in reversed(self.ramps) if pair[0] <= position)
        return ramp.formula(position - at, PYTHON) + 0.0

    def adding(
        self, at: float, start: float, end: float, steps: float, shape: Shape
    ) -> "Cooldowns":
        check("at", at, NonNegative)
        earlier = (pair for pair in self.ramps if pair[0] < at)
        ramp = plain(Ramp(start, known(end), known(steps), shape))
        return self._replace(ramps=(*earlier, (at, ramp)))

    def after(self, schedule: Schedule) -> Schedule:
        for at, ramp in self.ramps:
            schedule = schedule.then(ramp, at)
        return schedule

    def to_data(self) -> list[dict[str, Any]]:
        return [{"at": at, **ramp.arguments()} for at, ramp in self.ramps]

    def with_data(self, data: Sequence[Mapping[str, Any]]) -> "Cooldowns":
        cooldowns = self
        for entry in data:
            cooldowns = cooldowns.adding(**entry)
        return cooldowns
