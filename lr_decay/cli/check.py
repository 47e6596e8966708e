"""lr-decay check SCHEDULE LOG

Tells whether a run got the planned rates and, if not, the first step that differs and the likely
cause. The SCHEDULE may also be a .keras file. Exits with 0 if the run is sound, 1 if it is not,
and 2 for a mistake in the command or its files.
"""

import contextlib
from collections.abc import Sequence

from absl import flags

import lr_decay
from lr_decay import analysis
from lr_decay.cli import options as shared
from lr_decay.cli import sources, views
from lr_decay.schedules import Schedule, drawing, sampling


def define_flags(options: flags.FlagValues) -> None:
    shared.define_steps(options)
    shared.define_output(options, "A .png or .svg of the log over the plan.")
    shared.define_columns(options, "step", "rate")


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    shared.check_output(options.output, ".png", ".svg")
    named = [word for word in words if "=" not in word or shared.is_log(word)]
    if len(named) != 2:
        raise ValueError("check takes a schedule and a log: lr-decay check plan.yaml log.csv")
    path = named[0] if shared.is_log(named[0]) and not shared.is_log(named[1]) else named[1]
    plan, sizes = _read_plan([word for word in words if word is not path])
    log = shared.read_log(path, options)
    sizes["total_steps"] = shared.run_length(options, sizes)
    report = analysis.check(plan, log, **sizes)

    length = max(sampling.run_length(report.schedule), report.log.total_steps or 0)
    run = sources.Run(report.schedule, sampling.run_length(report.schedule, length), "the plan")
    lines = [str(report), "", views.laid_over(run, report.log.logged_rates())]
    if options.output:
        curves = [("plan", report.schedule), ("log", report.log)]
        steps = max(run.steps, report.log.steps[-1])
        drawing.plot_panels({"learning rate": curves}, steps, path=options.output)
        lines.append(f"Wrote {options.output}")
    # The verdict stands even if the reader has gone, as in `| head -1`.
    with contextlib.suppress(BrokenPipeError):
        print(*lines, sep="\n")
    return 0 if report.ok else 1


def _read_plan(words: list[str]) -> tuple[Schedule, dict[str, float | None]]:
    if not words or not words[0].lower().endswith(".keras"):
        plan, sizes = sources.read_plan(words)
        return plan, dict(sizes)
    return lr_decay.convert(words[0]), dict(shared.read_sizes(words[1:]))
