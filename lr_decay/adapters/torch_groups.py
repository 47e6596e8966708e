"""The values in a torch optimizer's parameter groups. Each is a float, or a tensor to fill."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

from lr_decay.config.errors import unknown
from lr_decay.ops import PYTHON, is_number
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import Count, check

Group: TypeAlias = dict[str, Any]

_PLACES: dict[str, list[tuple[str, int | None]]] = {
    "momentum": [("betas", 0)],  # As in torch's OneCycleLR.
    "beta_1": [("betas", 0)],
    "beta_2": [("betas", 1)],
    "epsilon": [("eps", None)],
    "rho": [("alpha", None)],
}
"""Where torch keeps a setting, if not under that name."""


def write(group: Group, key: str, value: float) -> None:
    if hasattr(group[key], "fill_"):
        group[key].fill_(value)
    else:
        group[key] = value


def rates(groups: Sequence[Group], key: str = "lr") -> list[float]:
    return [float(group[key]) for group in groups]


def stamp(rate: Any) -> Any:
    """Changes when the rate does. Reading a tensor's value would make the host wait for a GPU."""
    return (id(rate), rate._version) if hasattr(rate, "_version") else rate


def ratios(groups: Sequence[Group], reference_group: int | None) -> list[float]:
    """Each group's rate as a multiple of the reference group's."""
    reference = check("reference_group", reference_group or 0, Count)
    if reference >= len(groups):
        raise ValueError(f"reference_group is {reference}, but there are {len(groups)} groups.")
    own = rates(groups)
    if not any(own):  # Another scheduler is at the start of its warmup, or at its end.
        own = [float(group.get("initial_lr", 0)) for group in groups]
    if len(set(own)) == 1:
        return [1.0] * len(groups)
    if own[reference] == 0 or (reference_group is None and own[0] < max(own)):
        raise ValueError(
            f"The groups' rates are {own}. Say which one gets the schedule's own rate, such as "
            f"reference_group={own.index(max(own))}. The others keep their ratios to it."
        )
    return [rate / own[reference] for rate in own]


@dataclasses.dataclass
class Setting:
    """A schedule for one of the optimizer's settings, such as its momentum."""

    schedule: Schedule
    key: str
    index: int | None
    """The place in a tuple such as `betas`."""
    factors: list[float]

    @staticmethod
    def find(name: str, schedule: Schedule, groups: Sequence[Group]) -> "Setting":
        first = groups[0]
        for key, index in [(name, None), *_PLACES.get(name, ())]:
            if key in first and (index is not None or key in _numeric_keys(first)):
                values = rates(groups, key) if key == "weight_decay" else []
                # Groups differ in weight decay on purpose, as when biases are spared.
                factors = [value / max(values) for value in values] if any(values) else []
                return Setting(schedule, key, index, factors or [1.0] * len(groups))
        betas = ["beta_1", "beta_2"] if "betas" in first else []
        raise unknown("setting of this optimizer", name, [*_numeric_keys(first), *betas])

    def write(self, groups: Sequence[Group], step: float) -> None:
        value = self.schedule.formula(step, PYTHON) + 0.0
        for added in groups[len(self.factors) :]:
            spared = self.key == "weight_decay" and value and not added[self.key]
            self.factors.append(0.0 if spared else 1.0)
        for group, factor in zip(groups, self.factors):
            if self.index is None:
                write(group, self.key, value * factor)
            else:
                items = dict(enumerate(group[self.key]))
                write(items, self.index, value)  # type: ignore[arg-type]
                group[self.key] = tuple(items.values())


def _numeric_keys(group: Group) -> list[str]:
    return [
        key
        for key, value in group.items()
        if (is_number(value) or hasattr(value, "fill_")) and key not in ("lr", "initial_lr")
    ]
