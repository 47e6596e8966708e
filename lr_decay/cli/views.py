"""A schedule as text: a summary, and a curve with or without a run's log over it."""

import math
import shutil
import sys
import textwrap
from typing import TypeAlias

import numpy as np

from lr_decay.cli.sources import Run
from lr_decay.schedules import sampling

_Points: TypeAlias = tuple[np.ndarray, np.ndarray]

_MAX_PHASES_SHOWN = 12
_LOG_MARK = "x"
_BRAILLE = "\N{BRAILLE PATTERN DOTS-1}"
_ASCII_FRAME = str.maketrans("─│┌┐└┘┬┴├┤", "-|++++++++")


def described(run: Run) -> str:
    """The summary and the curve, from one sampling."""
    points = _sample(run)
    return f"{_summary(run, *points)}\n\n{_drawing(run.steps, points)}"


def laid_over(run: Run, logged: _Points, unit: str = "step") -> str:
    """The curve with the log's rows on it, and a line that says which is which."""
    steps = max(run.steps, math.ceil(logged[0][-1]))
    drawing = _drawing(steps, _sample(run._replace(steps=steps)), logged)
    return f"{drawing}\nline: {run.label}    {_LOG_MARK}: the log    across: {unit}s"


def _width() -> int:
    return min(max(shutil.get_terminal_size().columns, 40), 110)


def _sample(run: Run) -> _Points:
    return sampling.sample(run.schedule, run.steps, columns=2 * _width())


def _summary(run: Run, steps: np.ndarray, rates: np.ndarray) -> str:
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


def _drawing(steps: int, line: _Points, logged: _Points | None = None) -> str:
    import plotext  # Slower to import than all the rest of the command.

    width = _width()
    has_braille = bool(_BRAILLE.encode(sys.stdout.encoding or "utf-8", "ignore"))
    series = [(line, "braille" if has_braille else ".")]
    if logged is not None:
        # Every third column, so that the line still shows between the marks.
        _, rows = np.unique(np.floor(logged[0] / steps * width / 3), return_index=True)
        series.append(((logged[0][rows], logged[1][rows]), _LOG_MARK))
    top = max(rates[np.isfinite(rates)].max() for (_, rates), _ in series) or 1.0
    figure = plotext.figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, 16)
    figure.theme("colorless")
    for (at, rates), marker in series:
        finite = np.isfinite(rates)
        # Drawn on a scale of 0 to 1, since plotext cannot tell very small rates apart.
        signal = figure.signal(
            (at[finite] / steps).tolist(), (rates[finite] / top).tolist(), marker=marker
        )
        figure.draw(signal if marker == _LOG_MARK else signal.lines())
    parts = 4 if 8 * len(f"{steps:,}") < width else 2
    marks = sorted({round(steps * part / parts) for part in range(parts + 1)})
    figure.ruler("x").lim(0, 1).ticks([m / steps for m in marks], [f"{m:,}" for m in marks])
    figure.ruler("y").lim(0, 1).ticks([0, 0.5, 1], [f"{top * s:.3g}" for s in (0, 0.5, 1)])
    drawing = figure.build().string(colorless=True).rstrip()
    return drawing if has_braille else drawing.translate(_ASCII_FRAME)
