"""lr-decay plot SCHEDULE... LOG...

Draws schedules as lines and logs as dots, as PNG or SVG. Each setting that an optimizer's file
schedules gets a panel.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from absl import flags

import lr_decay
from lr_decay.cli import options as shared
from lr_decay.cli import sources
from lr_decay.schedules import drawing


def define_flags(options: flags.FlagValues) -> None:
    shared.define_steps(options)
    shared.define_output(options, "A .png or .svg.", default="schedule.png")
    flags.DEFINE_bool("log", False, "A logarithmic rate axis.", flag_values=options)
    shared.define_columns(options, "step", "rate")


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    shared.check_output(options.output, ".png", ".svg")
    paths, others = shared.split_logs(words)
    logs = [shared.read_log(path, options) for path in paths]
    length = options.steps or _planned_length(others, logs)
    runs = sources.read_all(others, length) if others or not logs else []
    panels: dict[str, list[tuple[str, Any]]] = {}
    for run in runs:
        title = "learning rate" if run.name == "learning_rate" else run.name
        panels.setdefault(title, []).append((run.label, run.schedule))
    for path, log in zip(paths, logs):
        if runs and log.unit != "step":
            given = [word for word in others if word.startswith("steps_per_epoch=")][:1]
            log = lr_decay.analysis.check(runs[0].schedule, log, **shared.read_sizes(given)).log
        panels.setdefault("learning rate", []).append((path, log))
    steps = None if logs and not options.steps else max((run.steps for run in runs), default=None)
    drawing.plot_panels(panels, steps, options.log, options.output)
    print(f"Wrote {options.output}")
    return 0


def _planned_length(words: list[str], logs: list[Any]) -> str | None:
    """The length of the first log's run, for a plan that is written in shares."""
    if not logs:
        return None
    length = logs[0].total_steps
    with contextlib.suppress(ValueError):  # Reading the schedules will then say what is missing.
        plan, sizes = sources.read_plan(words)
        if "total_steps" in sizes:
            return None
        if plan.missing_sizes and not length:
            length = lr_decay.analysis.check(plan, logs[0], **sizes).schedule.span()
    return str(length) if length else None
