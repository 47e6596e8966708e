"""Pictures of schedules, with matplotlib."""

import importlib.util
import io
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import lr_decay
from lr_decay.extras import needs_extra
from lr_decay.schedules import registry, sampling
from lr_decay.schedules.base import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DOTS = 1500


def new_axes() -> "tuple[Figure, Axes]":
    """A figure in this library's style. It stays out of pyplot, so it needs no screen."""
    figure = _new_figure(panels=1)
    return figure, figure.axes[0]


def _new_figure(panels: int) -> "Figure":
    with needs_extra("plot"):
        from matplotlib.figure import Figure
    figure = Figure(figsize=(7, 2 + 1.5 * panels), dpi=120, layout="constrained")
    for axes in figure.subplots(panels, sharex=True, squeeze=False).flat:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def plot(
    *schedules: Any,
    steps: int | None = None,
    log: bool = False,
    labels: Sequence[str] | None = None,
    path: str | os.PathLike[str] | None = None,
) -> "Figure":
    """Draws schedules as lines, and the logs of runs as dots over them.

    Args:
        *schedules: Schedules, whatever `lr_decay.convert` takes, or `Log`s from
            `analysis.read_log`. A log is lined up with the first schedule, as `check` does it.
        steps: The length of the run. By default, enough to show every shape.
        log: Whether the rate's axis is logarithmic.
        labels: A name for each, for the legend.
        path: A file to save the figure in.

    >>> from lr_decay.schedules import Cosine
    >>> figure = plot(Cosine(0.1, 900).warmup(100), Cosine(0.1, 1000), labels=["warm", "cold"])
    >>> len(figure.axes[0].lines)
    2
    """
    if not schedules:
        raise TypeError("plot takes one or more schedules as arguments.")
    if labels is not None and len(labels) != len(schedules):
        raise ValueError(f"Got {len(labels)} labels for {len(schedules)} schedules.")
    curves = _lined_up([_curve(thing, steps) for thing in schedules])
    names = labels or [f"{n}: {registry.short_name(type(c))}" for n, c in enumerate(curves)]
    shown = names if labels or len(curves) > 1 else [""]
    return plot_panels({"learning rate": list(zip(shown, curves))}, steps, log, path)


def _is_log(thing: Any) -> bool:
    return hasattr(thing, "logged_rates")


def _curve(thing: Any, steps: int | None) -> Any:
    if _is_log(thing):
        return thing
    schedule = thing if isinstance(thing, Schedule) else lr_decay.convert(thing, steps)
    return schedule.bind(steps) if schedule.missing_sizes else schedule


def _lined_up(curves: list[Any]) -> list[Any]:
    """Logs by epoch in steps, and the first schedule sized by the log if it needs that."""
    plan = next((n for n, curve in enumerate(curves) if not _is_log(curve)), None)
    for index, curve in enumerate(curves):
        if plan is not None and _is_log(curve):
            report = lr_decay.analysis.check(curves[plan], curve)
            curves[plan], curves[index] = report.schedule, report.log
    return curves


def plot_panels(
    panels: Mapping[str, Sequence[tuple[str, Any]]],
    steps: int | None = None,
    log: bool = False,
    path: str | os.PathLike[str] | None = None,
) -> "Figure":
    """A panel for each quantity, with its labelled schedules and logs, over one axis of steps."""
    curves = [curve for panel in panels.values() for _, curve in panel]
    length = max(
        math.ceil(steps or curve.steps[-1]) if _is_log(curve) else sampling.run_length(curve, steps)
        for curve in curves
    )
    labels = {name for panel in panels.values() for name, _ in panel}
    figure = _new_figure(len(panels))
    for axes, (quantity, panel) in zip(figure.axes, panels.items()):
        for _, curve in panel:
            if _is_log(curve):
                at, rates = curve.logged_rates()
                shown = np.flatnonzero(at <= length)[:: len(at) // _MAX_DOTS + 1]
                axes.plot(at[shown], rates[shown], ".", markersize=4, zorder=3, clip_on=False)
            else:
                axes.plot(*sampling.sample(curve, max(length, 1)))
        if len(panels) == 1:
            axes.set_ylabel(quantity, parse_math=False)
        else:
            axes.set_title(quantity, loc="left", fontsize="medium", parse_math=False)
        if log:
            axes.set_yscale("log", nonpositive="mask")
        elif axes is figure.axes[0]:
            axes.set_ylim(bottom=0)
        if any(names := [name for name, _ in panel]) and (len(panels) == 1 or len(labels) > 1):
            for text in axes.legend(axes.lines, names, frameon=False).get_texts():
                text.set_parse_math(False)
    units = {curve.unit if _is_log(curve) else "step" for curve in curves}
    figure.axes[-1].set_xlabel(" or ".join(sorted(units)))
    if path is not None:
        figure.savefig(path)
    return figure


def notebook_png(schedule: Schedule) -> bytes | None:
    """The picture that a notebook shows. Without matplotlib it shows the `repr`."""
    if importlib.util.find_spec("matplotlib") is None:
        return None
    picture = io.BytesIO()
    plot(schedule).savefig(picture, format="png", dpi=80)
    return picture.getvalue()
