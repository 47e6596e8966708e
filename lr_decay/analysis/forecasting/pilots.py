"""Turns a log into the few clean rows that the law is fitted to, or says why it cannot."""

import dataclasses
from typing import Self

import numpy as np

from lr_decay.analysis.forecasting.profiles import PEAK_TOLERANCE, Profile
from lr_decay.analysis.logs import Log
from lr_decay.schedules import Schedule

MIN_ROWS = 8

_BINS = 40
_MAX_ROWS = 2**15  # More would not make the medians of the bins any more useful.
_EARLY_SHARE = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Pilot:
    """A run's rates, and its losses with the standard error of each."""

    name: str
    profile: Profile
    steps: np.ndarray
    losses: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, name: str, log: Log, schedule: Schedule | None) -> Self:
        """Leaves out the warmup and the earliest steps, and takes medians of nearby rows."""
        log = in_steps(log)
        steps, losses = _rows(log.steps, log.losses)
        _require_losses_to_the_end(log, steps)
        _require_rows(len(steps), "a loss")
        if losses.min() <= 0:
            raise ValueError(f"the law is for losses above 0, and this reaches {losses.min():g}.")
        profile = _profile(log, schedule, steps[-1])
        late = steps >= max(profile.warmup_steps, _EARLY_SHARE * steps[-1])
        _require_rows(late.sum(), "a loss after the warmup and the first tenth of the run")
        steps, losses = steps[late], losses[late]

        cuts = _cuts(steps, profile)
        counts = np.diff(np.r_[0, cuts, len(steps)])
        # The loss at the median step of a falling curve is the median loss, so bins add no bias.
        medians = [np.array([*map(np.median, np.split(row, cuts))]) for row in (steps, losses)]
        noise = _row_noise(losses) * np.minimum(1, np.sqrt(np.pi / 2 / counts))
        pilot = cls(name, profile, medians[0], medians[1], noise)
        pilot._require_a_falling_loss()
        return pilot

    def rows(self, chosen: np.ndarray) -> Self:
        """The pilot with only these rows."""
        steps, losses, noise = self.steps[chosen], self.losses[chosen], self.noise[chosen]
        return dataclasses.replace(self, steps=steps, losses=losses, noise=noise)

    def _require_a_falling_loss(self) -> None:
        # Medians of three neighbours, so that one spike decides nothing.
        smooth = np.median(np.lib.stride_tricks.sliding_window_view(self.losses, 3), axis=1)
        steps, best = self.steps[1:-1], smooth.argmin()
        lowest, last = smooth[best], smooth[-1]
        margin = 4 * np.median(self.noise) + 0.002 * lowest
        rise = f"from {lowest:.4g} at step {steps[best]:,.0f} to {last:.4g}"
        if last > 1.25 * lowest + margin:
            raise ValueError(f"the run diverged: its loss rose {rise}.")
        rate_then, rate_now = self.profile.rate_at(np.r_[steps[best], steps[-1]])
        if last > lowest + margin and rate_now <= rate_then * (1 + PEAK_TOLERANCE):
            raise ValueError(
                f"the loss turns up again, {rise}. The law holds while a model sees new data, "
                "and not once it overfits."
            )
        if smooth[0] <= lowest + np.median(self.noise):
            raise ValueError("the loss does not fall by more than its noise.")


def in_steps(log: Log) -> Log:
    """The log with each epoch's row at that epoch's last update."""
    if log.unit != "epoch":
        return log
    if log.steps_per_epoch is None:
        raise ValueError("the log counts epochs. Give the steps per epoch, to make them steps.")
    steps = np.ceil((log.steps + 1) * log.steps_per_epoch) - 1
    return dataclasses.replace(log, steps=steps, unit="step")


def _rows(steps: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a finite value. Very many are thinned evenly, and the last is kept."""
    present = np.flatnonzero(np.isfinite(values))
    chosen = present[::-1][:: len(present) // _MAX_ROWS + 1][::-1]
    return steps[chosen].astype(float), values[chosen]


def _require_rows(count: int, what: str) -> None:
    if count < MIN_ROWS:
        raise ValueError(f"too few rows: {count} have {what}, and a forecast needs {MIN_ROWS}.")


def _require_losses_to_the_end(log: Log, steps: np.ndarray) -> None:
    """Refuses a run whose losses stop being numbers. One that recovers only had a spike."""
    if len(steps) < 2:
        return
    if np.isinf(log.losses[log.steps > steps[-1]]).any():
        raise ValueError(f"the run diverged: its loss is infinite after step {steps[-1]:,.0f}.")
    if log.steps[-1] - steps[-1] > 2 * np.diff(steps).max():
        raise ValueError(
            "the run seems to have diverged: its loss is NaN or missing after step "
            f"{steps[-1]:,.0f}, though the log goes on to step {log.steps[-1]:,.0f}."
        )


def _profile(log: Log, schedule: Schedule | None, last_step: float) -> Profile:
    steps, rates = _rows(log.steps, log.rates)
    if schedule is not None:
        # That the log is of a whole run is a guess, so it is made only where rates can refute it.
        total_steps = log.total_steps or (log.steps[-1] + 1 if len(steps) else None)
        schedule = schedule.bind(total_steps, log.steps_per_epoch)
        profile = Profile.of_schedule(schedule, max([last_step, *steps[-1:]]))
        # The quantile lets pass the rows beside a jump, which some loggers write a step late.
        gaps = np.abs(profile.rate_at(steps) - rates)
        if len(steps) and np.quantile(gaps, 0.9) > PEAK_TOLERANCE * profile.peak:
            step, rate = steps[gaps.argmax()], rates[gaps.argmax()]
            raise ValueError(
                f"the run did not follow the schedule given with it. At step {step:,.0f} it logged "
                f"{rate:.4g}, where the schedule has {profile.rate_at(step):.4g}."
            )
    elif len(steps) < 2 or last_step - steps[-1] > 2 * np.diff(steps).max():
        raise ValueError("the log lacks the run's learning rates. Give its Schedule with it.")
    elif steps[0] > last_step / 3:
        raise ValueError(
            f"the log begins at step {steps[0]:,.0f}, and the rates before that matter. Give the "
            "whole log, or the run's Schedule with it."
        )
    else:
        profile = Profile.of_rows(steps, rates, last_step)
    if profile.peak == 0:
        raise ValueError("the learning rate is 0 throughout.")
    return profile


def _cuts(steps: np.ndarray, profile: Profile) -> np.ndarray:
    """Where bins begin. They are narrow where the loss bends: early, and as the rate changes."""
    log_time = np.log(steps / steps[0]) / np.log(steps[-1] / steps[0])
    swings = np.interp(steps, profile.steps, profile.swings)
    bend = log_time + steps / steps[-1] + 1.5 * swings
    bins = np.floor(_BINS * (bend - bend[0]) / (bend[-1] - bend[0]))
    cuts = np.flatnonzero(np.diff(np.minimum(bins, _BINS - 1))) + 1
    return (
        cuts
        if len(cuts) >= MIN_ROWS
        else np.linspace(0, len(steps), MIN_ROWS + 1)[1:-1].astype(int)
    )


def _row_noise(losses: np.ndarray) -> float:
    """The standard deviation of one row, from fourth differences, in which the trend cancels."""
    return float(np.median(np.abs(np.diff(losses, 4))) / (0.6745 * np.sqrt(70)))
