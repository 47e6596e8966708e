"""Whether the run and the schedule end together."""

from lr_decay.analysis.checking.placing import Placed, end_of

_SLACK = 0.05


def wrong_length(placed: Placed) -> str | None:
    """For rates that follow the plan: a run that stops well before its end, or outlasts it."""
    plan, end = placed.plan, end_of(placed.plan)
    if end is None:
        return None
    total, peak = placed.total_steps, max(placed.rows.rates.max(), plan(end))
    if total and total < (1 - _SLACK) * end:
        return (
            f"the run was planned shorter than the schedule: {total:,.0f} steps, not {end:,.0f}.\n"
            f"It ends at a rate of {plan(total):.3g}, before the decay to {plan(end):.3g} is over."
        )
    # Without a planned length, training on at a floor that is not 0 may well be meant.
    length = total or (placed.rows.steps[-1] if plan(end) <= 0.001 * peak else 0)
    if length > (1 + _SLACK) * end + 1:
        return (
            f"the run was planned longer than the schedule: {length:,.0f} steps, not {end:,.0f}.\n"
            f"Its last {1 - end / length:.0%} are at a rate of {plan(end):.3g}."
        )
    return None


def remarks(placed: Placed, skipped: int) -> list[str]:
    """What a sound run's owner may want to know."""
    steps, notes = placed.rows.steps, []
    if skipped:
        notes.append(
            f"the schedule falls {skipped} step{'s' * (skipped > 1)} behind the log, as when "
            "float16 training skips updates."
        )
    total = placed.total_steps or end_of(placed.plan)
    gap = steps[-1] - steps[-2] if len(steps) > 1 else 1
    if total and steps[-1] + gap < total:
        notes.append(f"the run is not finished: it is at step {steps[-1]:,} of {total:,.0f}.")
    elif total and steps[-1] > total + gap:
        notes.append(f"the run goes on past the schedule's end at step {total:,.0f}.")
    return notes
