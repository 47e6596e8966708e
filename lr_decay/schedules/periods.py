"""Finds a step among periods that grow or shrink by a constant factor."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from lr_decay.ops import Ops, Table, Value, as_typed, is_number

_MAX_TABLE_ROWS = 2**17
_MAX_LISTED_PERIODS = 1000
# They stand for infinity and for 0, which would give NaN, and both fit in float32.
_ENDLESS, _NO_GROWTH = 1e30, 1e-30


def locate(step: Value, first: Value, factor: Value, ops: Ops) -> tuple[Value, Value]:
    """The index of the period that holds `step`, and the share of that period still to come."""
    plain = type(factor) is float
    if plain and factor == 1:
        return ops.quotient(step, first), (first - ops.remainder(step, first)) / first
    table = plain and is_number(first) and _table(first, factor, ops.exact_up_to)
    if not table:
        return _locate_by_logarithm(step, first, factor, ops)
    restarts, whole_ends, end_fractions, lengths = table
    index = ops.search(restarts, step, True)
    left = ops.take(whole_ends, index) - step
    if end_fractions:
        left = left + ops.take(end_fractions, index)
    return ops.real(index), left / ops.take(lengths, index)


def first_steps(first: float, factor: float) -> Iterator[int]:
    """The first whole step of each of the first thousand periods."""
    for start, _, unit in itertools.islice(_exact_periods(first, factor), _MAX_LISTED_PERIODS):
        yield -(-start // unit)


def _exact_periods(first: float, factor: float) -> Iterator[tuple[int, int, int]]:
    """Each period's start and length, in fixed point, with the value of one step.

    Lengths are rounded down, 200 bits after the point, so a start that is whole is never overshot.
    """
    length, unit = (part << 200 for part in as_typed(first))
    numerator, denominator = as_typed(factor)
    start = 0
    while length > start >> 60:
        yield start, length, unit
        start, length = start + length, length * numerator // denominator


class _Periods(NamedTuple):
    """A row for each period. Its end is split, so that the steps left are counted exactly."""

    restarts: Table
    whole_ends: Table
    end_fractions: Table | None
    lengths: Table


@functools.lru_cache(maxsize=64)
def _table(first: float, factor: float, last_step: int) -> _Periods | None:
    """Every period up to `last_step`, unless a factor near 1 makes them too many."""
    reach = max(1 + last_step * (factor - 1) / first, 2.0**-60)
    if math.log(reach) / math.log(factor) > _MAX_TABLE_ROWS:
        return None
    # Ends go into an integer table: int32 where steps are, else int64.
    largest_int = 2**63 - 1 if last_step >= 2**31 else last_step
    rows: list[tuple[float, int, float, float]] = []
    for start, length, unit in _exact_periods(first, factor):
        whole = -(-start // unit)
        if whole > last_step:
            break
        # A start just past a whole step must not round down onto it.
        restart = max(start / unit, math.nextafter(whole - 1, math.inf))
        length = min(length, int(_ENDLESS) * unit)
        end = min((start + length) // unit, largest_int)
        rows.append((restart, end, (start + length - end * unit) / unit, length / unit))
    else:
        # Shrinking periods have a finite sum, and from there on nothing is left.
        numerator, denominator = as_typed(factor)
        steps, parts = as_typed(first)
        rows.append((steps * denominator / (parts * (denominator - numerator)), 0, 0.0, math.inf))
    starts, ends, fractions, lengths = map(Table, zip(*rows))
    return _Periods(Table(starts[1:]), ends, fractions if any(fractions) else None, lengths)


def _locate_by_logarithm(step: Value, first: Value, factor: Value, ops: Ops) -> tuple[Value, Value]:
    """For tensor parameters and factors near 1. In float64 it finds every restart up to 2**40."""
    if is_number(factor):
        numerator, denominator = as_typed(factor)
        growth = (numerator - denominator) / denominator or _NO_GROWTH
    else:
        growth = ops.where(abs(factor - 1) > 0, factor - 1, _NO_GROWTH)
    log_factor = ops.log1p(growth)
    # The slack outweighs the logarithm's rounding, which could put a restart a step late.
    reach = step * ((1 + 2e-14) * growth / first)
    running = reach > -1
    index = ops.floor(ops.log1p(ops.where(running, reach, 0.0)) / log_factor)
    end = ops.expm1((index + 1) * log_factor) / growth
    left = (end - step / first) / ops.exp(index * log_factor)
    return index, ops.where(running, left, 0.0)
