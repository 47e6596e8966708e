"""Lengths as people write them: "5%", "90ep", "2B tokens", "10k"."""

import math
import re
from decimal import Decimal
from typing import Self

SIZE_OF = {"%": "total_steps", "ep": "steps_per_epoch", "tokens": "tokens_per_step"}
"""The size of the run that turns each unit into steps."""

EXAMPLES = "1000, '10k', '5%', '90ep' or '2B tokens'"

_POWERS = {"T": 12, "B": 9, "M": 6, "k": 3, "": 0}
_LENGTH = re.compile(
    r"(?P<amount>[-+]?[\d_.]+(?:e[-+]?\d{1,3})?)\s*"
    # Alone, a small m, b or t might as well be minutes, batches or tokens.
    r"(?P<scale>k|(?-i:[MBT])|[mbt](?=\s*tok)|)\s*"
    r"(?:(?P<share>%)|(?P<ep>ep|epochs?)|(?P<tokens>tok|tokens?)|steps?|)",
    re.IGNORECASE,
)


class Measure(str):
    """A length that needs a size of the run to become steps. It is its own text, spelt one way."""

    amount: float
    unit: str

    def __new__(cls, amount: float, unit: str) -> Self:
        number, suffix = Decimal(repr(amount)), unit
        if unit == "tokens":
            scale = next(s for s, power in _POWERS.items() if abs(amount) >= 10**power or not s)
            number, suffix = number.scaleb(-_POWERS[scale]), f"{scale} tokens"
        measure = super().__new__(cls, f"{number.normalize():f}{suffix}")
        measure.amount, measure.unit = amount, unit
        return measure

    def __reduce__(self) -> tuple[type, tuple[float, str]]:
        return type(self), (self.amount, self.unit)


def parse(text: str) -> float | Measure | None:
    """The steps or the Measure that `text` spells, or None. A bare number is not for quotes."""
    match = _LENGTH.fullmatch(text.strip())
    if not match or match["amount"] == match[0]:
        return None
    power = _POWERS.get(match["scale"].upper(), _POWERS["k"])
    try:
        amount = float(Decimal(match["amount"]).scaleb(power))
    except ArithmeticError:
        return None
    unit = "%" if match["share"] else "ep" if match["ep"] else "tokens" if match["tokens"] else None
    return Measure(amount, unit) if unit and amount and math.isfinite(amount) else amount


def unquoted(value: object) -> object:
    """A number that came as text, from a file or a command, as a number. All else as it is."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def is_share(length: object) -> bool:
    return isinstance(length, Measure) and length.unit == "%"
