"""A long chain as columns of numbers, so that its graph has one formula for each kind of phase."""

from collections.abc import Iterable
from typing import Any

from lr_decay.ops import Ops, Table, Value
from lr_decay.schedules.base import Schedule


class PhaseTable:
    """Phases are of one kind if they differ only in the arguments that `_columns` names."""

    def __init__(self, pieces: Iterable[tuple[float, Schedule]]) -> None:
        starts, schedules = zip(*pieces)
        self._starts, self._boundaries = Table(starts), Table(starts[1:])
        self._whole = all(type(start) is int for start in starts)
        numbers: dict[Any, int] = {}
        kinds = [numbers.setdefault(_kind(schedule), len(numbers)) for schedule in schedules]
        self._kinds = Table(kinds)
        self._formulas = []
        for kind in numbers.values():
            first = schedules[kinds.index(kind)]
            rows = [own if k == kind else first for k, own in zip(kinds, schedules)]
            columns = {name: Table(getattr(row, name) for row in rows) for name in _columns(first)}
            self._formulas.append((first, {n: c for n, c in columns.items() if len(set(c)) > 1}))

    def is_exact_on(self, ops: Ops) -> bool:
        """A 32-bit back end would round the starts, unless they are all small whole numbers."""
        return self._whole or ops.exact_up_to > 2**31

    def rate(self, step: Value, ops: Ops) -> Value:
        index = ops.search(self._boundaries, step, True)
        since, kind = step - ops.take(self._starts, index), ops.take(self._kinds, index)
        rate = None
        for number, (schedule, columns) in enumerate(self._formulas):
            if columns:
                schedule = schedule._with({n: ops.take(c, index) for n, c in columns.items()})
            own = schedule.formula(since, ops)
            rate = own if rate is None else ops.where(kind == number, own, rate)
        return rate


def _columns(schedule: Schedule) -> tuple[str, ...]:
    return schedule._columns() if schedule._is_ours() else ()


def _kind(schedule: Schedule) -> Any:
    columns = _columns(schedule)
    return type(schedule), *(v for name, v in schedule.arguments().items() if name not in columns)
