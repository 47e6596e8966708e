"""Chooses the forecast's priors, and scores the method on runs that had no say in them.

Run `python -m benchmarks.forecast_priors FOLDER`. It takes about ten minutes. It prints the priors
tuned on all runs, which are the library's. Then it forecasts each model with priors tuned on other
models, and each paper's runs with priors tuned on the other paper's.
"""

import sys

import numpy as np

from benchmarks import forecasts, loss_curves
from lr_decay.analysis.forecasting.forecasts import Forecast, read_pilots
from lr_decay.analysis.forecasting.law import Parameters
from lr_decay.analysis.forecasting.model import Model
from lr_decay.analysis.forecasting.priors import Priors
from lr_decay.analysis.forecasting.profiles import Profile

# Round numbers near the paper's law, from which every tuning starts.
START = Priors(
    Parameters(1, -3, np.log(0.06), 0, np.log(0.03), np.log(0.5), np.log(0.5), 0, 0, 0.8, 0.8),
    Parameters(1, 3, 0.5, 0.02, 1, 0.1, 0.5, 0.3, 0.05, 0.1, 0.15),
    scatter=0.0005,
    drift=0.0015,
    run_offset=0.0005,
    early_power=1,
)
TUNED_MEANS = slice(2, None)  # Any one curve settles the level and the slope.
PULL_TO_START = 0.3
ROUNDS = 3


def priors_at(moves):
    """START, with its means moved in deviations, and its other numbers scaled."""
    means, deviations, others = np.array(START.means), np.array(START.deviations), START[2:]
    count = len(means[TUNED_MEANS])
    shifts, scalings = moves[:count], np.exp(moves[count:] / 2)
    means[TUNED_MEANS] += shifts * deviations[TUNED_MEANS]
    deviations[TUNED_MEANS] *= scalings[:count]
    return Priors(Parameters(*means), Parameters(*deviations), *(others * scalings[count:]))


def prepare(task):
    """What does not depend on the priors: the task, its pilots' rows and its targets' rates."""
    profiles = [Profile.of_schedule(run.schedule, run.length) for run in task.targets]
    return task, read_pilots([run.log for run in task.pilots]), profiles


def misses(priors, task, pilots, profiles):
    """A task's errors, weighted by the accuracy that is asked of its kind."""
    fit = Model(pilots, priors).fit
    curves = [fit.losses(p, run.steps) - run.losses for p, run in zip(profiles, task.targets)]
    if task.kind == "split":
        errors = np.concatenate(curves)  # Scaled so that their squares add up to a mean error.
        return 2.5 * errors / np.sqrt((np.abs(errors) + 0.001) * len(errors) * 0.003)
    finals = np.array([curve[-1] for curve in curves])
    lengths = np.array([run.length for run in task.targets])
    shapes = [error - finals[lengths == n].mean() for error, n in zip(finals, lengths)]
    return np.r_[finals / 0.015, np.divide(shapes, 0.008)] / np.sqrt(len(finals))


def tune(tasks):
    """A few rounds of Gauss-Newton, with steps wide enough to ride over the fits' tolerance."""
    prepared = [*map(prepare, tasks)]

    def residuals(moves):
        priors = priors_at(moves)
        return np.concatenate(
            [*(misses(priors, *task) for task in prepared), PULL_TO_START * moves]
        )

    moves = np.zeros(2 * len(START.means[TUNED_MEANS]) + len(START[2:]))
    for _ in range(ROUNDS):
        here = residuals(moves)
        slopes = [(residuals(moves + nudge) - here) / 0.2 for nudge in 0.2 * np.eye(len(moves))]
        step = np.linalg.lstsq(np.transpose(slopes), -here)[0]
        trials = [moves + share * step for share in (1, 0.5, 0.25, 0)]
        moves = min(trials, key=lambda trial: np.linalg.norm(residuals(trial)))
    return priors_at(moves)


def cross_validate(tasks, folds):
    """Each task with a forecast whose priors were tuned without the models of its fold."""
    for fold in folds:
        priors = tune([task for task in tasks if task.model not in fold])
        for task in tasks:
            if task.model in fold:
                yield task, Forecast(Model(read_pilots([run.log for run in task.pilots]), priors))


def main(folder):
    tasks = loss_curves.read_tasks(folder)
    with np.printoptions(legacy="1.25"):  # Plain numbers, to paste into priors.py.
        print(f"Tuned on all runs\n\n{tune(tasks)}", flush=True)
    papers = [sorted({t.model for t in tasks if t.source == name}) for name in ("luo", "schaipp")]
    for title, folds in {"a model of each paper": zip(*papers), "a whole paper": papers}.items():
        print(f"\nWith {title} held out of the tuning, in turn\n")
        answers = list(cross_validate(tasks, folds))
        forecasts.report_accuracy(answers)
        forecasts.report_gains(answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
