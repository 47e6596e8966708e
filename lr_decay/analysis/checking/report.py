"""What a check found."""

import dataclasses

import numpy as np

from lr_decay.analysis.logs import Log
from lr_decay.schedules import Schedule


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `check`. It prints as a diagnosis, and is true if the run was sound.

    Attributes:
        schedule: The plan, with its lengths in steps.
        log: The rows that have a rate, with epochs turned into steps.
        planned: The plan's rate for each of those rows.
        first_step: The first step whose rate differs, or None.
        cause: What likely went wrong, in words, or None if nothing did.
        notes: What was assumed or allowed for.

    >>> from lr_decay.analysis import check
    >>> from lr_decay.schedules import Linear
    >>> report = check(Linear(1.0, 0.0, 4), {"step": [0, 1, 2], "lr": [0.5, 0.375, 0.25]})
    >>> report.ok, report.first_step, report.cause.splitlines()[0]
    (False, 0, 'every rate is scaled by 0.5.')
    """

    schedule: Schedule
    log: Log
    planned: np.ndarray
    first_step: int | None
    cause: str | None
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the run got the planned rates, and was planned as long as the schedule."""
        return self.cause is None

    @property
    def error(self) -> float:
        """The largest difference between the log and the plan, as a share of the peak."""
        peak = max(self.planned.max(), self.log.rates.max())
        return float(np.abs(self.log.rates - self.planned).max() / peak) if peak else 0.0

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        steps = self.log.steps
        if self.ok:
            rates = "the one logged rate follows"
            rates = f"all {len(steps):,} logged rates follow" if len(steps) > 1 else rates
            lines = [f"OK: {rates} the plan, up to step {steps[-1]:,}."]
        elif self.first_step is None:
            lines = ["MISMATCH: the rates follow the plan, but the run does not fit it."]
        else:
            row = np.searchsorted(steps, self.first_step)
            planned, logged = _told_apart(self.planned[row], self.log.rates[row])
            lines = [
                f"MISMATCH from step {self.first_step:,}: "
                f"the plan has {planned}, and the log {logged}."
            ]
        lines += [f"Likely cause: {self.cause}"] if self.cause else []
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def _told_apart(one: float, other: float) -> tuple[str, str]:
    texts = [(f"{one:.{digits}g}", f"{other:.{digits}g}") for digits in range(4, 9)]
    return next((pair for pair in texts if pair[0] != pair[1]), texts[0])
