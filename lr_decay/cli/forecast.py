"""lr-decay forecast LOG... [SCHEDULE...] --steps N

Fits a law of the loss to the logs of a few short runs. It then ranks the usual recipes, any
SCHEDULEs of yours and a suggestion by their loss after N steps. The runs must be of one model, on
the same data, at one peak rate.
"""

import math
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from lr_decay import analysis, config
from lr_decay.analysis.forecasting import drawing, report
from lr_decay.analysis.forecasting.model import Model
from lr_decay.analysis.forecasting.pilots import Pilot, in_steps
from lr_decay.analysis.forecasting.priors import PRIORS
from lr_decay.analysis.forecasting.ranking import Ranking
from lr_decay.cli import sources
from lr_decay.cli.options import check_output, define_columns, define_steps, is_log, read_log
from lr_decay.config.errors import located
from lr_decay.schedules import Schedule
from lr_decay.schedules.lengths import Measure
from lr_decay.schedules.sizes import Sizes

_PICTURES = (".png", ".svg")
_RECIPES = (".yaml", ".yml", ".json")


def define_flags(options: flags.FlagValues) -> None:
    own = {"flag_values": options}
    define_steps(options)
    text = "The LOG of a run under way. It is fitted too, and its steps so far are kept."
    flags.DEFINE_string("finish", None, text, **own)
    text = (
        "A .yaml or .json for the suggestion, or a .png or .svg of the curves. It may be repeated."
    )
    flags.DEFINE_multi_string("output", [], text, short_name="o", **own)
    options["output"].help = text  # Without the clause that absl adds.
    flags.DEFINE_float("steps-per-epoch", None, "For logs or --steps in epochs.", **own)
    define_columns(options)


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    paths = [*filter(is_log, words), *filter(None, [options.finish])]
    if not paths:
        raise ValueError("give the logs of one or more short runs. See lr-decay forecast --help.")
    _check_outputs(options.output, inputs=[*words, *paths])
    total_steps = _total_steps(options)
    others = [word for word in words if word not in paths]
    runs = sources.read_all(others, str(total_steps)) if others else []

    logs, pilots = {}, []
    for path in dict.fromkeys(paths):
        log = read_log(path, options, steps_per_epoch=options["steps-per-epoch"].value)
        with located(path):
            logs[path] = in_steps(log)
            pilots.append(Pilot.of(path, logs[path], None))
    under_way = _under_way(logs[options.finish]) if options.finish else None
    candidates = {run.label: run.schedule for run in runs}
    ranking = Ranking(Model(pilots, PRIORS), total_steps, candidates, under_way)

    print(report.describe(ranking))
    for path in options.output:
        if path.lower().endswith(_PICTURES):
            drawing.draw(ranking).savefig(path)
        elif ranking.suggestion is None:
            raise ValueError(f"there is no suggestion to write to {path}.")
        else:
            config.save(ranking.suggestion, path)
        print(f"Wrote {path}")
    return 0


def _check_outputs(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    for path in outputs:
        check_output(path, *_RECIPES, *_PICTURES)
        if Path(path).resolve() in {Path(word).resolve() for word in inputs}:
            raise ValueError(f"--output would overwrite {path}, which the forecast reads.")


def _total_steps(options: flags.FlagValues) -> int:
    if options.steps is None:
        raise ValueError("give --steps, the length of the run to forecast.")
    sizes = Sizes().updated(steps_per_epoch=options["steps-per-epoch"].value)
    steps = sources.read_length(options.steps, sizes)
    if isinstance(steps, Measure):
        raise ValueError(f"--steps must be steps, or epochs with --steps-per-epoch, got {steps}.")
    return math.ceil(steps)


def _under_way(log: analysis.Log) -> tuple[Schedule, int]:
    """The schedule that a run has followed, and the updates that it has made."""
    return analysis.identify(log), int(log.steps[-1]) + 1
