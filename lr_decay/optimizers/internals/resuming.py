"""What a checkpoint records of its schedule, and what becomes of the run when it is loaded."""

import enum
import hashlib
import json
import re
from typing import Any, Literal, TypeAlias

import numpy as np

from lr_decay import config
from lr_decay.config import plans
from lr_decay.schedules import Constant, Schedule
from lr_decay.stateful import Scheduler

Source: TypeAlias = Schedule | Scheduler | None
"""Where the rate comes from. None is a scheduler that has yet to be given."""
Offset: TypeAlias = int | Literal["saved"] | None
Description: TypeAlias = dict[str, Any]

_COMPARED_STEPS = 2**20


def schedule_of(source: Source) -> Schedule | None:
    return source if isinstance(source, Schedule) else getattr(source, "schedule", None)


def describe(source: Source) -> Description:
    """A source as plain data. Where the schedule's text does not fit, its digest is enough."""
    schedule = schedule_of(source)
    try:
        text = config.to_dict(schedule)  # type: ignore[arg-type]
        identity: Any = text
    except TypeError:
        # A schedule around a Variable, or a scheduler that follows a metric or a function.
        text, outline = None, re.sub(r"<.*>", "", repr(schedule), flags=re.S)
        identity = [outline, getattr(source, "base_lr", None)]
    scheduler = None if isinstance(source, Schedule) else type(source).__name__
    digest = hashlib.sha256(json.dumps([scheduler, identity], sort_keys=True).encode()).hexdigest()
    return {"scheduler": scheduler, "schedule": text, "digest": digest[:16]}


def without_text(description: Description) -> Description:
    return {**description, "schedule": None}


def read(description: Description) -> Schedule | None:
    """The schedule described, unless its text is missing or its class has not been imported."""
    try:
        return plans.rebuilt(description["schedule"])
    except config.ConfigError:
        return None


def are_same(one: Description, other: Description) -> bool:
    if one["digest"] == other["digest"]:
        return True
    if one["scheduler"] != other["scheduler"]:
        return False
    schedule = read(one)
    return schedule is not None and schedule == read(other)


class Outcome(enum.Enum):
    EXACT = "all is as it was saved, with any schedule that was put in since"
    RESTART = "the next update is the step that `offset` gives, and cuts start afresh"
    GO_ON = "this optimizer's schedule goes on from the saved step"
    REFUSE = "the step would have to be guessed"


def outcome(
    record: dict[str, Any], built_with: Description, offset: Offset, source: Source, taken: range
) -> Outcome:
    """For an optimizer that has loaded `record`, of a run that has `taken` these steps."""
    has_same_offset = "built_with" in record and record["offset"] == offset
    if has_same_offset and are_same(record["built_with"], built_with):
        return Outcome.EXACT
    if isinstance(offset, int):
        return Outcome.RESTART
    if offset == "saved" or type(source) is Constant or not taken or _agrees(record, source, taken):
        return Outcome.GO_ON
    return Outcome.REFUSE


def _agrees(record: dict[str, Any], source: Source, taken: range) -> bool:
    saved, described = record.get("in_force"), describe(source)
    if saved is None or saved["scheduler"] != described["scheduler"]:
        return False
    if are_same(saved, described):
        return True
    own, theirs = schedule_of(source), read(saved)
    if own is None or theirs is None or own._live:
        return False
    own, theirs = (schedule.bind(**record["run"].get("sizes", {})) for schedule in (own, theirs))
    if own.missing_sizes or theirs.missing_sizes:
        return False
    count = min(len(taken), _COMPARED_STEPS)
    steps = np.linspace(taken[0], taken[-1], count).round()
    return np.allclose(own(steps), theirs(steps), rtol=1e-7, atol=0)


def refusal(record: dict[str, Any], source: Source, step: int) -> str:
    saved = record.get("in_force")
    theirs = str((saved and (saved["scheduler"] or read(saved))) or "another schedule")
    return (
        f"The loaded optimizer stands at step {step:,} of {theirs:.200}, and this one was built "
        f"with {source!r:.200}. Build it with offset=0 to start the new schedule from its "
        f'beginning, or with offset="saved" to read it from step {step:,} on.'
    )


def is_spent(schedule: Schedule | None, step: float) -> bool:
    """Whether the rate is 0 from `step` on."""
    if schedule is None or schedule._live or schedule.missing_sizes or schedule(step) > 0:
        return False
    ahead = np.r_[np.arange(1000), np.geomspace(1000, 2**40, 5000).round()]
    return not schedule(step + ahead).any()
