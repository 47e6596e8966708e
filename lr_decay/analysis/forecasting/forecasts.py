"""What users call: `forecast`, and the `Forecast` that it returns."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lr_decay.analysis.forecasting import search
from lr_decay.analysis.forecasting.model import Estimate, Model
from lr_decay.analysis.forecasting.pilots import Pilot
from lr_decay.analysis.forecasting.priors import PRIORS
from lr_decay.analysis.forecasting.profiles import Profile
from lr_decay.analysis.logs import Log, read_log
from lr_decay.config.errors import located
from lr_decay.schedules import Length, Schedule, Steps
from lr_decay.schedules.arguments import check

Source: TypeAlias = Log | str | os.PathLike[str]
Run: TypeAlias = Source | tuple[Source, Schedule]


class Forecast:
    """The losses that a model would reach under other schedules and lengths.

    Get one from `forecast`. A schedule that is asked about must have the pilots' peak rate.
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    def losses(self, schedule: Schedule, steps: ArrayLike) -> np.ndarray:
        """The loss curve of a run under `schedule`.

        Args:
            schedule: The run's rates. If it has lengths such as "5%", bind it first.
            steps: The steps to forecast, counted from 0. The result has their shape. The law is
                only rough for steps that the fit left out, in the warmup and soon after.
        """
        steps = np.asarray(steps, float)
        if not np.all(np.isfinite(steps) & (steps >= 0)):
            raise ValueError("steps must be finite and not negative.")
        # Going as far as the pilots' warmup shows the peak, however early the steps are.
        last_step = np.ceil(steps.max(initial=self._model.warmup_steps + 1))
        profile = self._profile(check("schedule", schedule, Schedule), last_step)
        return self._model.fit.losses(profile, steps.ravel()).reshape(steps.shape)

    def final(self, schedule: Schedule, total_steps: int) -> Estimate:
        """The loss at the end of a run, as `.loss`, in a range from `.low` to `.high`.

        The range covers the laws that fit the logs about equally well. It widens as the question
        moves away from the pilots, and if their first halves foretold their ends badly.

        Args:
            schedule: The run's rates. Lengths such as "5%" are shares of `total_steps`.
            total_steps: How many updates the run makes.
        """
        return self._model.final(self._whole_run(schedule, total_steps))

    def gain(self, schedule: Schedule, baseline: Schedule, total_steps: int) -> Estimate:
        """How much lower `schedule` ends than `baseline`. A range around 0 is too close to call.

        Use this to choose between two schedules. Their ranges in `final` may overlap when the
        choice is clear, since most doubts move both losses the same way.

        Args:
            schedule: The rates of one run.
            baseline: The rates of the run to beat.
            total_steps: How many updates each run makes.
        """
        return self._model.gain(*(self._whole_run(s, total_steps) for s in (schedule, baseline)))

    def suggest(
        self, total_steps: int, *, keep: Schedule | None = None, until: int | None = None
    ) -> Schedule:
        """A schedule with the pilots' peak and warmup, and the best place and shape for its decay.

        Args:
            total_steps: How many updates the run makes, with any that it has made.
            keep: To finish a run that is under way, the schedule that it follows.
            until: With `keep`, how many updates are made. Their rates stay as they were.
        """
        total_steps = _whole("total_steps", total_steps, Length)
        if (keep is None) != (until is None):
            raise TypeError(
                "To finish a run, give both its schedule as keep and its step as until."
            )
        self._model.require_decay()
        self._model.require_length(total_steps)
        if keep is None:
            return search.best_run(self._model, total_steps)
        running = _bound("keep", keep, total_steps)
        return search.best_finish(self._model, total_steps, running, _whole("until", until, Steps))

    def __repr__(self) -> str:
        return f"<Forecast: {self._model.describe()}>"

    def _whole_run(self, schedule: Schedule, total_steps: int) -> Profile:
        total_steps = _whole("total_steps", total_steps, Length)
        self._model.require_length(total_steps)
        return self._profile(_bound("schedule", schedule, total_steps), total_steps - 1)

    def _profile(self, schedule: Schedule, last_step: float) -> Profile:
        profile = Profile.of_schedule(schedule, last_step)
        self._model.require_answerable(profile)
        return profile


def forecast(logs: Run | Iterable[Run]) -> Forecast:
    """Learns from a few short runs what loss other schedules and longer runs would reach.

    Use it to choose a schedule before a long run. It fits a form of the multi-power law (Luo et
    al., 2025, arXiv 2503.12811), in which the loss falls as a power of the rates summed so far, and
    falls further after each cut of the rate. The law is known to hold for pretraining that sees
    its data once, at one peak rate.

    Args:
        logs: The pilots: runs of one model on the same data, with the same batch size and peak
            rate. Each is a `Log` or a path, or a pair of that and the Schedule which the run
            followed. Without a Schedule, the logged rates serve. The losses may be noisy.

    Raises:
        ValueError: If a log has too few rows, diverged or overfits, or if the peaks differ.

    >>> from lr_decay import analysis, schedules
    >>> pilot = schedules.warmup_stable_decay(1e-3, 5000, warmup_steps=100, decay_steps=1000)
    >>> steps = np.arange(100, 5000, 100)
    >>> losses = 2.8 + 30 / np.sqrt(np.cumsum(pilot(steps) * 1e5)) + 100 * pilot(steps)
    >>> forecast = analysis.forecast([analysis.Log(steps, pilot(steps), losses)])
    >>> final = forecast.final(forecast.suggest(20_000), 20_000)
    >>> bool(final.low < final.loss < final.high < losses[-1])
    True
    """
    return Forecast(Model(read_pilots(logs), PRIORS))


def read_pilots(logs: Run | Iterable[Run]) -> list[Pilot]:
    """The pilots in what `forecast` takes. A refusal names the log that it is about."""
    runs: list[Any] = [logs] if _is_one_run(logs) else list(logs)  # type: ignore[arg-type]
    if not runs:
        raise ValueError("A forecast needs the log of at least one run.")
    pilots = []
    for number, run in enumerate(runs, start=1):
        source, schedule = run if _is_pair(run) else (run, None)
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"log {number}"
        log = read_log(source)
        with located(name):
            pilots.append(Pilot.of(name, log, schedule))
    return pilots


def _is_pair(run: Any) -> bool:
    return isinstance(run, tuple | list) and len(run) == 2 and isinstance(run[1], Schedule)


def _is_one_run(logs: Any) -> bool:
    return isinstance(logs, Log | str | os.PathLike | Mapping) or _is_pair(logs)


def _bound(name: str, schedule: Schedule, total_steps: int) -> Schedule:
    return check(name, schedule, Schedule).bind(total_steps=total_steps)


def _whole(name: str, steps: Any, kind: Any) -> int:
    steps = check(name, steps, kind)
    if not isinstance(steps, int | float) or steps % 1 or steps > 2**53:
        raise ValueError(f"{name} must be a whole number of steps, got {steps!r}.")
    return int(steps)
