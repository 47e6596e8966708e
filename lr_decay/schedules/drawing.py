"""Pictures of schedules, with matplotlib."""

import importlib.util
import io
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lr_decay.extras import needs_extra
from lr_decay.schedules import registry, sampling
from lr_decay.schedules.base import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_axes() -> "tuple[Figure, Axes]":
    """A figure in this library's style. It stays out of pyplot, so it needs no screen."""
    with needs_extra("plot"):
        from matplotlib.figure import Figure
    figure = Figure(figsize=(7, 3.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plot(
    *schedules: Schedule,
    steps: int | None = None,
    log: bool = False,
    labels: Sequence[str] | None = None,
    path: str | os.PathLike[str] | None = None,
) -> "Figure":
    """Draws the schedules from step 0 to `steps`, and saves the figure if `path` is given.

    >>> from lr_decay.schedules import Cosine
    >>> figure = plot(Cosine(0.1, 900).warmup(100), Cosine(0.1, 1000), labels=["warm", "cold"])
    >>> len(figure.axes[0].lines)
    2
    """
    if not schedules or not all(isinstance(schedule, Schedule) for schedule in schedules):
        raise TypeError(f"plot takes one or more schedules as arguments, got {schedules!r}.")
    if labels is not None and len(labels) != len(schedules):
        raise ValueError(f"Got {len(labels)} labels for {len(schedules)} schedules.")
    steps = max(sampling.run_length(schedule, steps) for schedule in schedules)
    figure, axes = new_axes()
    for schedule in schedules:
        axes.plot(*sampling.sample(schedule, steps))
    axes.set(xlabel="step", ylabel="learning rate")
    if log:
        axes.set_yscale("log", nonpositive="mask")
    else:
        axes.set_ylim(bottom=0)
    if labels or len(schedules) > 1:
        names = labels or [f"{n}: {registry.short_name(type(s))}" for n, s in enumerate(schedules)]
        for text in axes.legend(axes.lines, names, frameon=False).get_texts():
            text.set_parse_math(False)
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
