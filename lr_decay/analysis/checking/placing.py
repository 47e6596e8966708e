"""Puts the plan and the log on one axis of updates, whatever each is written in."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from lr_decay.analysis import skips
from lr_decay.analysis.logs import EPOCH_RULES, Log
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Schedule

_MAX_STEPS_PER_EPOCH = 200_000
_MAX_BINDINGS = 3000
_MAX_STRIDE = 1024
_ROWS_TRIED = 48


@dataclasses.dataclass(frozen=True)
class Placed:
    plan: Schedule
    rows: Rows
    total_steps: float | None
    notes: tuple[str, ...] = ()
    cause: str | None = None
    """A fault that only the placing shows."""


def end_of(schedule: Schedule) -> float | None:
    """The step at which a decay reaches its last rate, if it has such an end."""
    span = schedule.span()
    if not 1 <= span < 2**50:
        return None
    before, last, *later = schedule(span * np.array([0.97, 1, 1.013, 1.37, 2.9]))
    return span if before > last and all(rate == last for rate in later) else None


def place(
    plan: Schedule, log: Log, rows: Rows, total_steps: float | None, tokens_per_step: float | None
) -> Placed:
    plan = plan.bind(total_steps, log.steps_per_epoch, tokens_per_step)
    if log.unit == "epoch":
        return _place_epochs(plan, rows, total_steps, log.steps_per_epoch)
    placed = _sized_by_last_row(plan, rows, total_steps)
    return _place_batches(placed) if log.unit == "batch" else placed


def _sized_by_last_row(plan: Schedule, rows: Rows, total_steps: float | None) -> Placed:
    """A plan in shares takes the log for a whole run, where that explains the rates."""
    if not plan.missing_sizes:
        return Placed(plan, rows, total_steps)
    if plan.missing_sizes == {"total_steps"}:
        last, gap = int(rows.steps[-1]), int(np.diff(rows.steps[-3:]).max(initial=1))
        sample = rows.spread(_ROWS_TRIED)
        for total in range(max(last, 1), last + min(gap, _MAX_BINDINGS) + 2):
            if (bound := _bound(plan, total)) and skips.match(bound, sample, 0).rows == len(sample):
                note = f"the log has no planned length. Its rates fit a run of {total:,} steps."
                return Placed(bound, rows, total, (note,))
    raise _needs(plan.missing_sizes)


def _bound(plan: Schedule, *sizes: float | None) -> Schedule | None:
    try:
        return plan.bind(*sizes)
    except ValueError:  # Such as a warmup that is longer than this run.
        return None


def _needs(sizes: frozenset[str] | set[str]) -> ValueError:
    keywords = " and ".join(f"{name}=N" for name in sorted(sizes))
    return ValueError(f"the plan's lengths need sizes that the log does not tell. Give {keywords}.")


def _agreeing(plan: Schedule, rows: Rows) -> tuple[int, float]:
    """How many first rows agree with the plan; then whether all do at another scale."""
    likeness = max(_likeness(plan(np.maximum(rows.steps - n, 0)), rows.rates) for n in (0, 1))
    return skips.match(plan, rows, 0).rows, max(float(likeness), 0.9999)


def _likeness(planned: np.ndarray, rates: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(planned, axis=-1) * np.linalg.norm(rates)
    return planned @ rates / np.where(norms > 0, norms, np.inf)


def _place_epochs(
    plan: Schedule, rows: Rows, total_steps: float | None, length: float | None
) -> Placed:
    if plan.missing_sizes - {"total_steps", "steps_per_epoch"}:
        raise _needs(plan.missing_sizes)
    sample, epochs = rows.spread(_ROWS_TRIED), int(rows.steps[-1] + 1)
    best = None
    for bound, tried in _sizings(plan, sample, total_steps, length):
        for rule in EPOCH_RULES:
            score = _agreeing(bound, sample.at(rule(sample.steps, tried)))
            # Another planned length must explain every row, or the first one stands.
            is_rival = best and length and bound is not best[1] and score[0] < len(sample)
            if best is None or (score > best[0] and not is_rival):
                best = score, bound, tried, rule
        if best and best[0][0] == len(sample):
            break
    # Both sizes are guessed only where enough rows bear them out.
    if best is None or (plan.missing_sizes and not length and best[0][0] < min(len(sample), 4)):
        raise _needs({"steps_per_epoch"} if not length else plan.missing_sizes)
    _, bound, found, rule = best
    notes = []
    if "total_steps" in plan.missing_sizes and not total_steps:
        notes.append(f"the log has no planned length, so it is taken as {bound.span():,.0f} steps.")
    placed = Placed(bound, rows.at(rule(rows.steps, found)), total_steps, tuple(notes))
    if length:
        return placed
    end = end_of(bound) or 0
    if found == 1 and end > 100 and end > 8 * epochs:
        cause = (
            f"the schedule was stepped too slowly: once an epoch, so {epochs:,.0f} times of "
            f"{end:,.0f}.\nIf the plan's lengths are meant as epochs, give steps_per_epoch=1."
        )
        return dataclasses.replace(placed, cause=cause)
    note = (
        f"the rows are epochs, and {found:,.7g} step{'s' * (found > 1)} an epoch fit best. "
        "Give steps_per_epoch=N to check that too."
    )
    return dataclasses.replace(placed, notes=(*notes, note))


def _sizings(
    plan: Schedule, rows: Rows, total_steps: float | None, length: float | None
) -> Iterator[tuple[Schedule, float]]:
    """The plan, bound, and the steps in an epoch, for each pair of sizes that the run may have."""
    if not plan.missing_sizes:
        yield from (
            (plan, n) for n in ([length] if length else _epoch_lengths(plan, rows, total_steps))
        )
        return
    done, row = int(rows.steps[-1] + 1), min(len(rows) - 1, 2)
    unfinished = range(done, done + 1000) if length else [done]
    pairs = itertools.product(unfinished, [length] if length else range(1, _MAX_BINDINGS))
    for index, (epochs, tried) in enumerate(pairs):
        if bound := _bound(plan, total_steps or max(int(epochs * tried), 1), tried):
            near = (
                int(rule(rows.steps[row], tried)) - lag for rule in EPOCH_RULES for lag in (0, 1)
            )
            errors = (abs(bound(max(step, 0)) - rows.rates[row]) for step in near)
            if (length and index == 0) or min(errors) <= rows.tolerance[row]:
                yield bound, tried


def _epoch_lengths(plan: Schedule, rows: Rows, total_steps: float | None) -> Iterator[float]:
    """The steps in an epoch that are worth a closer look, the likeliest first."""
    whole = max(total_steps or plan.span(), 1) / (rows.steps[-1] + 1)
    reach = min(max(8 * whole, 2 * plan.span(), 64), _MAX_STEPS_PER_EPOCH)
    lengths = np.unique(np.r_[np.arange(1, reach + 1), np.arange(-8, 9) + round(whole)].clip(1))
    # Where many lengths fit, as on a plateau, the one that makes a whole run comes first.
    lengths = lengths[np.argsort(np.abs(np.log(lengths / whole)), kind="stable")].astype(int)
    # A first row past the end would explain any log that stays at the last rate.
    lengths = lengths[(lengths == lengths[0]) | (lengths * (rows.steps[0] + 1) < plan.span())]
    ways = list(itertools.product(EPOCH_RULES, (1, 0)))
    closest = [_narrowed(plan, rows, lengths, *way)[0] for way in ways]
    yield from map(int, closest)
    # Under gradient merge, an epoch need not hold a whole number of updates.
    parts = np.concatenate([np.arange(-merged, merged) / merged for merged in range(2, 33)])
    for about, way in zip(closest, ways):
        length, agreed = _narrowed(plan, rows, (about + parts).clip(0.5), *way)
        if agreed == len(rows) > 3:
            yield length
    # A run whose rates are all scaled agrees in no row, but has the plan's shape.
    near, few = lengths[:5000, None], rows.spread(12)
    for rule, lag in ways:
        planned = plan(np.maximum(rule(few.steps, near) - lag, 0))
        yield int(near[_likeness(planned, few.rates).round(12).argmax(), 0])


def _narrowed(
    plan: Schedule, rows: Rows, lengths: np.ndarray, rule: Callable[..., np.ndarray], lag: int
) -> tuple[float, int]:
    """The first of the epoch lengths with which the most first rows agree, and how many do."""
    for row in range(len(rows)):
        planned = plan(np.maximum(rule(rows.steps[row], lengths) - lag, 0))
        agrees = np.abs(planned - rows.rates[row]) <= rows.tolerance[row]
        if not agrees.any():
            return float(lengths[0]), row
        lengths = lengths[agrees]
    return float(lengths[0]), len(rows)


def _place_batches(placed: Placed) -> Placed:
    """Keras's TensorBoard counts executions, which may hold several updates or part of one."""
    plan, rows, sample = placed.plan, placed.rows, placed.rows.spread(_ROWS_TRIED)
    end = placed.total_steps or end_of(plan) or plan.span()
    if skips.match(plan, sample, 0).rows == len(sample):
        return placed
    # Only a run that then ends with the plan is told from one that was stepped wrongly.
    ratio = end / max(rows.steps[-1], 1)
    for stride in range(2, min(int(1.2 * ratio), _MAX_STRIDE) + 1):
        if np.all(sample.at(sample.steps * stride).misfit(plan, 1) <= 1):
            note = f"each of the log's steps holds {stride} updates, as with steps_per_execution."
            return dataclasses.replace(placed, rows=rows.at(rows.steps * stride), notes=(note,))
    merged = round(1 / ratio) if ratio else 1
    if merged > 1:
        updates = rows[rows.steps % merged == 0]
        updates = updates.at(updates.steps // merged)
        if len(updates) and skips.match(plan, updates, 0).rows == len(updates):
            note = f"an update takes {merged} of the log's batches, as when gradients are merged."
            return dataclasses.replace(placed, rows=updates, notes=(note,))
    return placed
