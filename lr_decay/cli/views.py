"""A schedule as text: a summary, a curve and a table."""

import shutil
import sys
import textwrap

import numpy as np

from lr_decay.cli.sources import Run
from lr_decay.schedules import sampling

_MAX_PHASES_SHOWN = 12


def summary(run: Run) -> str:
    schedule = run.schedule
    phases = sampling.phases_within(schedule, run.steps)
    stops = [*(phase.start for phase in phases[1:]), run.steps]
    rows = [("phase", "from step", "to step", "from rate", "to rate")]
    for (start, name), stop in zip(phases[:_MAX_PHASES_SHOWN], stops):
        last = stop - 1
        rows.append(
            (name, f"{start:,}", f"{last:,}", f"{schedule(start):.4g}", f"{schedule(last):.4g}")
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    table = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    if len(phases) > _MAX_PHASES_SHOWN:
        table.append("and more")

    steps, rates = sampling.sample(schedule, run.steps)
    return "\n".join(
        [
            textwrap.shorten(repr(schedule), 300, placeholder=" ..."),
            "",
            *table,
            "",
            f"peak   {rates.max():.4g} at step {steps[rates.argmax()]:,}",
            f"final  {rates[-1]:.4g} after {run.steps:,} steps",
        ]
    )


def curve(run: Run) -> str:
    import plotext  # Slower to import than all the rest of the command.

    width = min(max(shutil.get_terminal_size().columns, 40), 110)
    steps, rates = sampling.sample(run.schedule, run.steps, columns=2 * width)
    finite = np.isfinite(rates)
    top = rates[finite].max() or 1.0
    figure = plotext.figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, 16)
    figure.theme("colorless")
    # Drawn on a scale of 0 to 1, since plotext cannot tell very small rates apart.
    points = (steps[finite] / run.steps).tolist(), (rates[finite] / top).tolist()
    figure.draw(figure.signal(*points, marker="braille").lines())
    parts = 4 if 8 * len(f"{run.steps:,}") < width else 2
    marks = sorted({round(run.steps * part / parts) for part in range(parts + 1)})
    figure.ruler("x").lim(0, 1).ticks([m / run.steps for m in marks], [f"{m:,}" for m in marks])
    figure.ruler("y").lim(0, 1).ticks([0, 0.5, 1], [f"{top * s:.3g}" for s in (0, 0.5, 1)])
    drawing = figure.build().string(colorless=True).rstrip()
    encoding = sys.stdout.encoding
    return drawing.encode(encoding, "replace").decode(encoding)
