"""Finds a step among periods that grow or shrink by a constant factor."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from lr_decay.ops import Ops, Table, Value, as_typed, is_number

_MAX_TABLE_ROWS = 2**17
_MAX_LISTED_PERIODS = 1000
_ENDLESS = 1e30


def locate(step: Value, first: Value, factor: Value, ops: Ops) -> tuple[Value, Value]:
    """The index of the period that holds `step`, and the share of that period still to come."""
    if is_number(factor) and factor == 1:
        index, done = ops.divmod(step, first)
        return index, (first - done) / first
    table = is_number(first) and is_number(factor) and _table(first, factor, ops.exact_up_to)
    if not table:
        return _locate_by_logarithm(step, first, factor, ops)
    index = ops.search(table.restarts, step, True)
    left = (ops.take(table.whole_ends, index) - step) + ops.take(table.end_fractions, index)
    return index, left / ops.take(table.lengths, index)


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
    end_fractions: Table
    lengths: Table


@functools.lru_cache(maxsize=64)
def _table(first: float, factor: float, last_step: int) -> _Periods | None:
    """Every period up to `last_step`, unless a factor near 1 makes them too many."""
    reach = max(1 + last_step * (factor - 1) / first, 2.0**-60)
    if math.log(reach) / math.log(factor) > _MAX_TABLE_ROWS:
        return None
    rows: list[tuple[float, int, float, float]] = []
    for start, length, unit in _exact_periods(first, factor):
        whole = -(-start // unit)
        if whole > last_step:
            break
        # A start just past a whole step must not round down onto it.
        restart = max(start / unit, math.nextafter(whole - 1, math.inf))
        length = min(length, int(_ENDLESS) * unit)
        end = min((start + length) // unit, last_step)
        rows.append((restart, end, (start + length - end * unit) / unit, length / unit))
    else:
        # Shrinking periods have a finite sum, and from there on nothing is left.
        numerator, denominator = as_typed(factor)
        steps, parts = as_typed(first)
        rows.append((steps * denominator / (parts * (denominator - numerator)), 0, 0.0, math.inf))
    restarts, *columns = zip(*rows)
    return _Periods(Table(restarts[1:]), *map(Table, columns))


def _locate_by_logarithm(step: Value, first: Value, factor: Value, ops: Ops) -> tuple[Value, Value]:
    """For tensor parameters and factors near 1. In float64 it finds every restart up to 2**40."""
    if is_number(factor):
        numerator, denominator = as_typed(factor)
        growth = (numerator - denominator) / denominator
    else:
        growth = ops.where(abs(factor - 1) > 0, factor - 1, 1e-30)
    log_factor = ops.log1p(growth)
    # The slack outweighs the logarithm's rounding, which could put a restart a step late.
    reach = step * ((1 + 2e-14) * growth / first)
    running = reach > -1
    index = ops.floor(ops.log1p(ops.where(running, reach, 0.0)) / log_factor)
    end = ops.expm1((index + 1) * log_factor) / growth
    left = (end - step / first) / ops.exp(index * log_factor)
    return index, ops.where(running, left, 0.0)
