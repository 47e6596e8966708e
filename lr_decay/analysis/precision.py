"""How far a logged rate may lie from the true one, and the round numbers that people pick."""

import math
from collections.abc import Iterator

import numpy as np

FLOAT32 = 8e-7
"""The error of a rate that was computed in float32, as a share of the peak."""

_MAX_DIGITS = 8
_SURE_DIGITS = 3
_VALUES_THAT_SHOW_A_FORMAT = 6


def rounding_of(rates: np.ndarray) -> np.ndarray:
    """Half the last digit of each rate, in a log that was printed with few digits. Else 0."""
    changes = np.abs(rates[np.r_[True, rates[1:] != rates[:-1]]])
    values = np.unique(changes[:: len(changes) // 1000 + 1])
    values = values[values > 1e-300]
    if not values.size:
        return np.zeros(len(rates))
    decades, digits = _decade(values), _digits(values)
    own = _decade(np.maximum(np.abs(rates), 1e-300))
    # A spreadsheet prints small numbers with fewer digits, so each decade is judged by itself.
    kept = np.full(own.max() - own.min() + 1, math.inf)
    for decade in np.unique(decades):
        kept[decade - own.min()] = max(digits[decades == decade].max(), _SURE_DIGITS)
    places = own + 1 - kept[own - own.min()]
    # A few short numbers, as in 0.1, 0.01, 0.001, were typed that way and not rounded.
    if len(values) >= _VALUES_THAT_SHOW_A_FORMAT:
        last_decimal = (decades + 1 - digits).min()
        places = np.maximum(places, np.maximum(own + 1 - digits.max(), last_decimal))
    return 0.5 * np.exp(places * math.log(10))


def _decade(values: np.ndarray) -> np.ndarray:
    return np.floor(np.log10(values) + 1e-12).astype(int)


def _digits(values: np.ndarray) -> np.ndarray:
    """The significant digits of each value, or infinity for more than a person would print."""
    scaled = values[:, None] / 10.0 ** (_decade(values)[:, None] - np.arange(_MAX_DIGITS))
    whole = np.abs(scaled - np.round(scaled)) <= 1e-13 * scaled
    return np.where(whole.any(axis=1), whole.argmax(axis=1) + 1, math.inf)


def roundings(number: float) -> Iterator[float]:
    """`number` with one significant digit, with two, and so on up to all of them."""
    return iter(dict.fromkeys(float(f"{number:.{digits}g}") for digits in range(1, 18)))


def rounded(number: float, within: float) -> float:
    """The shortest number at most `within` away."""
    return next(short for short in roundings(number) if abs(short - number) <= within)


def roundest(low: int, high: int) -> int:
    """The whole number from `low` to `high` that ends in the most zeros, or else in a 5."""
    units = (base * 10**power for power in range(16, -1, -1) for base in (5, 1))
    return next(high // unit * unit for unit in units if high // unit * unit >= low)


def digits_of(number: float) -> int:
    """How many significant digits it takes to write `number`."""
    return len(repr(float(abs(number))).partition("e")[0].replace(".", "").strip("0"))
