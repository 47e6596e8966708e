"""A ranking as text: how good the fit is, the table, and what the best schedule is worth."""

import textwrap

from lr_decay.analysis.forecasting.model import NO_DECAY, Model
from lr_decay.analysis.forecasting.ranking import SUGGESTION, Ranking

_WIDTH = 88
_POOR_BACK_TEST = 2  # In standard deviations.


def describe(ranking: Ranking) -> str:
    parts = [
        _pilots(ranking.model),
        _fill(_quality(ranking.model)),
        _table(ranking),
        _fill(_verdict(ranking)),
    ]
    if ranking.suggestion is not None:
        parts.append(f"The suggestion is\n{textwrap.shorten(repr(ranking.suggestion), 600)}")
    return "\n\n".join(parts)


def _fill(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _pilots(model: Model) -> str:
    return "\n".join(
        f"Pilot {number}: {pilot.name}, to step {pilot.profile.steps[-1]:,.0f}"
        for number, pilot in enumerate(model.pilots, start=1)
    )


def _quality(model: Model) -> str:
    error, surprise = model.back_test
    text = (
        f"{model.describe()}. In a back-test, a fit to the first half missed later rows by "
        f"{abs(error):.3f}"
    )
    if surprise < _POOR_BACK_TEST:
        return f"{text}, which is within what the law expected."
    return (
        f"{text}. The law suits these runs poorly, so the ranges are {surprise:.1f} times wider. "
        "It needs runs of one model, on the same data, that see that data once."
    )


def _table(ranking: Ranking) -> str:
    title = f"after {ranking.total_steps:,} steps"
    width = max(len(title), *(len(entry.name) for entry in ranking.entries))
    lines = [f"{title:<{width}}  {'loss':>6}  {'range':>14}  {'vs best':>7}"]
    for name, _, (loss, low, high) in ranking.entries:
        behind = loss - ranking.entries[0].final.loss
        lines.append(f"{name:<{width}}  {loss:6.3f}  {low:.3f} to {high:.3f}  {behind:+7.3f}")
    return "\n".join(lines)


def _verdict(ranking: Ranking) -> str:
    if ranking.suggestion is None:
        return NO_DECAY
    best = next(entry for entry in ranking.entries if entry is not ranking.baseline)
    name = "The suggestion" if best.name == SUGGESTION else f'"{best.name}"'
    gain, low, high = ranking.gain(best)
    if high < 0:
        return f"Nothing here beats {ranking.baseline.name}."
    if low <= 0:
        return (
            f"{name} and {ranking.baseline.name} differ by {abs(gain):.3f}, give or take "
            f"{high - gain:.3f}. That difference is too small to call."
        )
    saved, fewest, most = (ranking.steps_saved(best, loss) for loss in (gain, low, high))
    return (
        f"{name} ends {gain:.3f} lower than {ranking.baseline.name}, give or take "
        f"{high - gain:.3f}. For the same loss it saves about {_round(saved)} steps "
        f"({saved / ranking.total_steps:.0%}), in a range of {_round(fewest)} to {_round(most)}."
    )


def _round(steps: float) -> str:
    return f"{float(f'{steps:.2g}'):,.0f}"
