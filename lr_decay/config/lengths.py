"""Lengths given in steps, in epochs, or as a share of the whole run."""

import dataclasses
import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from lr_decay.config.errors import ConfigError
from lr_decay.ops import as_typed
from lr_decay.schedules import Length
from lr_decay.schedules.arguments import check

_WITH_UNIT = re.compile(r"(.*?[\d.])\s*(%|ep|epochs?|steps?)", re.IGNORECASE)


def number(value: Any) -> Any:
    """A quoted number as a number, as YAML 1.1 readers leave `1e-3`. All else stays as it is."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


@dataclasses.dataclass(frozen=True)
class Units:
    """The sizes of an epoch and of the run, which a mapping hands down to those inside it."""

    steps_per_epoch: float | None = None
    total_steps: float | None = None

    def updated(self, data: Mapping[str, Any]) -> "Units":
        units = self
        for name in UNIT_KEYS:
            if data.get(name) is not None:
                size = check(name, units.steps(name, data[name]), Length)
                units = dataclasses.replace(units, **{name: size})
        return units

    def steps(self, name: str, length: Any) -> Any:
        """`length` in steps. Epochs and shares go to the nearest whole step, halves down."""
        length = number(length)
        if not isinstance(length, str):
            return length
        match = _WITH_UNIT.fullmatch(length.strip())
        amount = match and number(match[1])
        if not match or not isinstance(amount, float) or not math.isfinite(amount):
            raise ConfigError(
                f"{name} must be a length such as 1000, 5ep, 2.5 epochs or 5%, got {length!r}."
            )
        if match[2].lower().startswith("step"):
            return amount
        key, per = ("total_steps", 100) if match[2] == "%" else ("steps_per_epoch", 1)
        size = getattr(self, key)
        if size is None:
            raise ConfigError(f"{name} is {length!r}, which needs the key {key}.")
        exact = Fraction(*as_typed(amount)) * Fraction(size) / per
        # Halves go down so that two shares which add up to 100% always fit.
        return math.ceil(exact - Fraction(1, 2)) or int(exact > 0)


UNIT_KEYS = [field.name for field in dataclasses.fields(Units)]
