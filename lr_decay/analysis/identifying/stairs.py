"""Rates that stay and then jump, which have no slope for least squares to follow."""

import math
from collections.abc import Iterator

import numpy as np

from lr_decay import schedules
from lr_decay.analysis.identifying.rounding import Candidate
from lr_decay.analysis.precision import digits_of, rounded, roundest, roundings
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Schedule

_MAX_PHASES = 4
_MAX_STAIRS = 2000
_MAX_STAIRS_BETWEEN_ROWS = 12


def first_stair(rows: Rows) -> Rows:
    """The rows before the first jump, in which to look for a warmup."""
    return rows[: rows.top[-1] + 1] if _rises_smoothly(rows) else rows[:1]


def _rises_smoothly(rows: Rows) -> bool:
    rise = rows.rates[: rows.top[0] + 1]
    return len(rise) > 1 and int(np.count_nonzero(np.diff(rise))) > 0.6 * (len(rise) - 1)


def stairs(rows: Rows, head: Candidate) -> Iterator[Candidate]:
    """Stairs that go on from `head`, a constant with or without a warmup."""
    warmup = head.schedule if isinstance(head.schedule, schedules.Warmup) else None
    steps = np.maximum(rows.steps - head.lag, 0) - (warmup.steps if warmup else 0)
    body = Rows(steps, rows.rates, rows.tolerance)[steps >= 0]
    changes = np.abs(np.diff(body.rates)) > 1e-7 * body.rates[1:]
    jumps = np.flatnonzero(changes)
    if not jumps.size:
        return
    found = list(_even(body, jumps)) if jumps.size > 1 else []
    stairs_of_one_row = np.count_nonzero(np.diff(jumps, append=len(body) - 1) == 1)
    if jumps.size <= _MAX_STAIRS and stairs_of_one_row <= max(jumps.size / 2, 1):
        found += _uneven(body, jumps)
    for price, schedule in found:
        whole = schedule.warmup(warmup.steps, warmup.start) if warmup else schedule
        yield Candidate(head.price + price, whole, head.values, head.is_round and price < 30)


def _uneven(rows: Rows, jumps: np.ndarray) -> Iterator[tuple[float, Schedule]]:
    levels = rows[np.r_[0, jumps + 1]]
    rates = [rounded(r, min(t, 1e-5 * r)) for r, t in zip(levels.rates, levels.tolerance)]
    gaps = [(math.floor(rows.steps[j]), math.floor(rows.steps[j + 1])) for j in jumps]
    if any(low == high for low, high in gaps):
        return
    price = sum(2 + digits_of(rate) for rate in rates[1:])
    # TensorFlow names the last step of the old rate, and torch the first of the new.
    firsts = [roundest(low + 1, high) for low, high in gaps]
    lasts = [roundest(low, high - 1) for low, high in gaps]
    if len(rates) <= _MAX_PHASES:
        chain = schedules.Chain([schedules.Constant(rate) for rate in rates], firsts)
        yield price + _price(firsts), chain
    else:
        yield price + _price(firsts), schedules.PiecewiseConstant([n - 1 for n in firsts], rates)
    yield price + _price(lasts), schedules.PiecewiseConstant(lasts, rates)


def _price(steps: list[int]) -> float:
    """Digits, where 100 is rounder than 90."""
    return sum(digits_of(step) + 0.1 * (digits_of(step) - len(str(step))) for step in steps)


def _even(rows: Rows, jumps: np.ndarray) -> Iterator[tuple[float, Schedule]]:
    """Stairs of one length, whose logarithms or reciprocals have one height."""
    rows = rows[rows.rates > 1e-30]
    if len(rows) < 3 or not np.all(np.diff(rows.rates) <= 0):
        return
    for kind, heights in (
        (schedules.Exponential, -np.log(rows.rates)),
        (schedules.InverseTime, 1 / rows.rates),
    ):
        for period, stair in _stair_of_each_row(rows.steps, heights - heights[0]):
            height = (heights[-1] - heights[0]) / (stair[-1] - stair[0])
            top = heights[0] - stair[0] * height
            if kind is schedules.Exponential:
                peak, ratio = math.exp(-top), math.exp(-height)
            else:
                peak, ratio = 1 / top, height / top
            if peak > 0:
                peak = rounded(peak, max(rows.tolerance[0], 1e-7 * peak))
                for short in list(roundings(ratio))[:9]:
                    schedule = kind(peak, period, short, staircase=True)
                    if rows[:: len(rows) // 200 + 1].misfit(schedule, 0).max() <= 1.02:
                        yield 2 + _price([period]) + digits_of(short), schedule
                        break


def _stair_of_each_row(steps: np.ndarray, heights: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    rises = np.diff(heights)
    rises = rises[rises > 1e-7 * heights[-1]]
    if not rises.size or heights[-1] / rises.min() > 1e6:
        return
    least = np.median(rises[rises < 1.05 * rises.min()])
    for between in range(1, _MAX_STAIRS_BETWEEN_ROWS + 1):
        climbed = heights * between / least
        if np.abs(climbed - np.round(climbed)).max() < 0.05:
            climbed = np.round(climbed)
            before = int(steps[0] * climbed[-1] / (steps[-1] - steps[0]))
            for stair in (climbed + first for first in range(max(before - 1, 0), before + 2)):
                # Stair j holds the steps from j * period up to (j + 1) * period.
                low = math.floor((steps / (stair + 1)).max()) + 1
                high = math.floor((steps[stair > 0] / stair[stair > 0]).min())
                if low <= high and high > 1:
                    yield roundest(low, high), stair
            return
