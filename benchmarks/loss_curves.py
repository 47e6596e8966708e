"""The public runs that forecasts are measured on, and the questions that are asked about them.

The folder holds `luo/MODEL/RUN.csv` and `schaipp/MODEL/RUN.csv`, each with a step, a rate and a
validation loss. docs/forecast.md says where they come from.
"""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lr_decay import analysis
from lr_decay.schedules import Interpolated, Schedule

LUO_PILOTS = ("cosine_24000", "constant_24000", "wsdcon_9")


class Run(NamedTuple):
    name: str
    log: analysis.Log
    schedule: Schedule
    steps: np.ndarray
    """The steps that have a loss."""
    losses: np.ndarray

    @property
    def length(self):
        return int(self.log.steps[-1])


class Task(NamedTuple):
    """Some runs to fit, and others of the same model and peak rate to forecast."""

    source: str
    model: str
    kind: str
    pilots: list[Run]
    targets: list[Run]


def read_run(path):
    log = analysis.read_log(path)
    schedule = Interpolated([0, *log.steps.tolist()], [0, *log.rates.tolist()])
    known = ~np.isnan(log.losses)
    return Run(path.stem, log, schedule, log.steps[known], log.losses[known])


def read_tasks(folder):
    tasks = []
    for source, tasks_of in {"luo": _luo_tasks, "schaipp": _schaipp_tasks}.items():
        for model in sorted(Path(folder).glob(f"{source}/*/")):
            runs = [read_run(path) for path in sorted(model.glob("*.csv"))]
            tasks += [Task(source, model.name, *task) for task in tasks_of(runs)]
    if not tasks:
        raise SystemExit(f"Found no luo/MODEL/RUN.csv or schaipp/MODEL/RUN.csv in {folder}.")
    return tasks


def _luo_tasks(runs):
    """The authors' split, and the long runs from one short one."""
    by_name = {run.name: run for run in runs}
    others = [run for run in runs if run.name not in LUO_PILOTS]
    yield "split", [by_name[name] for name in LUO_PILOTS], others
    for kind, name in {"one cosine": "cosine_24000", "one cooldown": "wsdld_20000_24000"}.items():
        yield kind, [by_name[name]], [run for run in runs if run.name.endswith("72000")]


def _schaipp_tasks(runs):
    """At each peak rate, all longer runs from the shortest of each kind and from pairs of them."""
    for peak in sorted({run.log.rates.max() for run in runs}):
        alike = sorted((r for r in runs if r.log.rates.max() == peak), key=lambda r: r.length)
        cosines = [run for run in alike if run.name.startswith("cosine")]
        shortest = [run for run in alike if run.length == alike[0].length]
        pairs = itertools.pairwise(shortest if len(shortest) > 1 else alike[:2])
        choices = [
            *(("one cosine", [run]) for run in cosines[:1]),
            *(("one cooldown", [run]) for run in shortest if run.name.startswith("wsd")),
            *(("two runs", list(pair)) for pair in pairs),
        ]
        for kind, pilots in choices:
            if targets := [run for run in alike if run.length > pilots[-1].length]:
                yield kind, pilots, targets
