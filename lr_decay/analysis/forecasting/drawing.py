"""A picture of a ranking: the forecast curves in their bands, above the rates that give them."""

from typing import TYPE_CHECKING

import numpy as np

from lr_decay.analysis.forecasting.ranking import SUGGESTION, Ranking
from lr_decay.schedules.drawing import new_axes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw(ranking: Ranking) -> "Figure":
    """Draws the pilots, and of the forecasts the best one, the baseline and the candidates."""
    model = ranking.model
    shown = {ranking.entries[0].name, ranking.baseline.name, SUGGESTION, *ranking.candidates}
    entries = [entry for entry in ranking.entries if entry.name in shown]
    figure, losses = new_axes()
    figure.set_figheight(6)
    grid = figure.add_gridspec(2, height_ratios=[3, 1])
    losses.set_subplotspec(grid[0])
    rates = figure.add_subplot(grid[1], sharex=losses)
    rates.spines[["top", "right"]].set_visible(False)
    first_step = min(*(pilot.steps[0] for pilot in model.pilots), ranking.total_steps / 2)
    steps = np.linspace(first_step, ranking.total_steps - 1, 300)
    for entry in entries:
        curve, margins = model.fit.losses(entry.profile, steps), model.margins(entry.profile, steps)
        (line,) = losses.plot(steps, curve, label=f"{entry.name}: {entry.final.loss:.3f}")
        color = line.get_color()
        losses.fill_between(steps, curve - margins, curve + margins, color=color, alpha=0.15, lw=0)
        rates.plot(entry.profile.steps, entry.profile.rates, color=color)
    for number, pilot in enumerate(model.pilots):
        label = None if number else "pilots"
        losses.plot(pilot.steps, pilot.losses, ".", color="0.3", markersize=3, label=label)
        rates.plot(pilot.profile.steps, pilot.profile.rates, color="0.3", lw=0.7, zorder=1)

    # The steep start would squeeze together the ends, which are what differs.
    bottom = min(entry.final.low for entry in entries)
    ends = max(*(pilot.losses[-1] for pilot in model.pilots), *(e.final.high for e in entries))
    losses.set_ylim(
        bottom - (ends - bottom) / 20, min(losses.get_ylim()[1], 2.5 * ends - 1.5 * bottom)
    )
    losses.set(ylabel="loss")
    rates.set(xlabel="step", ylabel="learning rate", ylim=(0, None))
    for text in losses.legend(frameon=False).get_texts():
        text.set_parse_math(False)
    return figure
