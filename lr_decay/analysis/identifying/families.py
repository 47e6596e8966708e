"""The kinds of schedule that a log may follow, simplest first, each with its first guesses."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from lr_decay import schedules
from lr_decay.analysis.precision import digits_of
from lr_decay.analysis.rows import Rows
from lr_decay.schedules import Schedule

Values: TypeAlias = dict[str, float]
Guesses: TypeAlias = Iterator[Values]

RATES = ("peak", "start", "end")
"""Every family is linear in these, so they are solved for and never guessed."""

LENGTHS = ("warmup", "total", "decay", "period", "up", "down")
DEFAULTS = {"start": 0, "end": 0, "warmup": 0, "t_mul": 1, "m_mul": 1}


@dataclasses.dataclass(frozen=True)
class Family:
    build: Callable[..., Schedule]
    guesses: Callable[[Rows], Guesses]
    rates: tuple[str, ...] = RATES
    forms: Callable[[Values], Guesses] = lambda values: iter([{}])
    """Where several arguments give one curve: values that pick one way of writing it."""

    def __call__(self, values: Mapping[str, float]) -> Schedule:
        given = {name: value for name, value in values.items() if name != "lag"}
        if given.get("warmup", 1) < 1e-6:
            given["warmup"] = 0
        return self.build(**given)


# First guesses


def _warmups(rows: Rows) -> Guesses:
    if top := rows.top[0]:
        yield {"warmup": rows.after(top - 1)}
    else:
        # One may have ended before the first row. A fit can go from there to 0, but never back.
        yield {"warmup": rows.steps[0] / 2 if rows.steps[0] > 2 else 0}
    if len(rows.top) == 1:
        yield {"warmup": rows.after(top)}


def _totals(rows: Rows, start: float) -> Iterator[float]:
    last = float(rows.steps[-1])
    if rows.floor > rows.top[-1] and (rows.floor < len(rows) - 1 or rows.rates[-1] == 0):
        yield rows.after(rows.floor - 1)
    if rows.floor >= len(rows) - 2 or rows.rates[-1]:
        yield from (start + stretch * (last - start) + 1 for stretch in (1.02, 1.6, 5))


def _decays(rows: Rows, **more: float) -> Guesses:
    for guess in _warmups(rows):
        for total in _totals(rows, guess["warmup"]):
            yield {**guess, "total": total, **more}


def _plateaus(rows: Rows) -> Iterator[tuple[Values, float]]:
    """A warmup, and the step at which the rate leaves its peak."""
    if rows.top[-1] + 1 < len(rows):
        for guess in _warmups(rows):
            last = max(guess["warmup"], rows.steps[rows.top[-1]])
            for share in (0.2, 0.8):
                yield guess, float(last + share * (rows.steps[rows.top[-1] + 1] - last))


def _late_decays(rows: Rows) -> Guesses:
    for guess, at in _plateaus(rows):
        for total in _totals(rows, at):
            yield {**guess, "total": total, "decay": total - at}


def _endless(rows: Rows, **fixed: float) -> Guesses:
    length = rows.steps[-1] - rows.steps[rows.top[0]] + 1
    for guess, share in itertools.product(_warmups(rows), (0.003, 0.05, 0.4, 3)):
        yield {**guess, "period": float(share * length), **fixed}


def _held(rows: Rows) -> Guesses:
    for guess, at in _plateaus(rows):
        yield {**guess, "period": at - guess["warmup"], "power": 0.5}


def _restarts(rows: Rows) -> Guesses:
    before, after = rows.steps[rows.troughs], rows.steps[rows.troughs + 1]
    fall = min(rows.rates[rows.troughs[0] + 1] / rows.rates[rows.top[0]], 1)
    for guess in _warmups(rows):
        ends = (before + after) / 2 - guess["warmup"]
        seen = [(ends[1] - ends[0]) / ends[0]] if len(ends) > 1 and ends[0] > 0 else []
        for t_mul in (1, 2, 1.5, 3, *seen):
            # Each restart bounds the first period, and the last one most tightly.
            periods = np.cumsum(float(t_mul) ** np.arange(min(len(ends), 30)))
            low = ((before[:30] - guess["warmup"]) / periods).max()
            high = ((after[:30] - guess["warmup"]) / periods).min()
            yield {**guess, "period": float(low + high) / 2, "t_mul": t_mul, "m_mul": fall}


def _cycles(rows: Rows, **more: float) -> Guesses:
    turns, slack = rows.steps[rows.troughs], rows.steps[1] - rows.steps[0]
    first_turn = rows.steps[rows.top[0]]
    if rows.top[0] == 0:  # It falls first, as a cosine that is run past its end.
        first_turn, turns = turns[0], turns + turns[0]
    for early, late in itertools.product((0, -0.4, 0.4), repeat=2):
        up, period = first_turn + early * slack, (turns[-1] + late * slack) / len(turns)
        yield {"up": float(up), "down": float(period - up), **more}


def _periods_with_short_rates(rate_at: Callable[[Any, Values], Any]) -> Callable[[Values], Guesses]:
    """For a decay by some `ratio` in each `period`, where any period has its ratio."""

    def forms(values: Values) -> Guesses:
        periods = np.unique(np.r_[1:10_000, np.outer(np.r_[10:1000], 10 ** np.r_[1:7]).ravel()])
        with np.errstate(all="ignore"):
            ratios = rate_at(periods.astype(float), values)
            short = np.round(ratios, 3)
            close = (
                np.abs(short - ratios)
                < 1e-6 * np.minimum(ratios, np.abs(np.log(ratios)) + (ratios == 1))
            ) & (short < 100)
        pairs = zip(periods[close].tolist(), short[close].tolist())
        best = sorted(pairs, key=lambda pair: digits_of(pair[0]) + digits_of(pair[1]))[:2]
        for period, ratio in [*best, (1, float(ratios[0]))]:
            yield {"period": period, "ratio": ratio}

    return forms


# The families


def _share(end: float, peak: float) -> float:
    return float(f"{end / peak:.14g}") if peak else 0.0


def _warmed(body: Callable[..., Schedule]) -> Callable[..., Schedule]:
    """`body` after a warmup. Its `total` is then what is left of the run."""

    def build(warmup: float, start: float, **rest: float) -> Schedule:
        if "total" in rest:
            rest["total"] -= warmup
        return body(**rest).warmup(warmup, start)

    return build


def _recipe(recipe: Callable[..., Schedule], body: Callable[..., Schedule]) -> Family:
    def build(peak: float, total: float, warmup: float, start: float, end: float) -> Schedule:
        if 0 < warmup < 1 or end > peak:  # The recipes take these for slips of the pen.
            return body(peak, end, total - warmup).warmup(warmup, start)
        return recipe(peak, total, warmup, start, end)

    return Family(build, _decays)


def _stable_decay(shape: Any) -> Family:
    def build(
        peak: float, total: float, warmup: float, decay: float, start: float, end: float
    ) -> Schedule:
        if start or 0 < warmup < 1 or 0 < decay < 1:
            plateau = schedules.Constant(peak).cooldown(total - warmup - decay, decay, shape, end)
            return plateau.warmup(warmup, start)
        return schedules.warmup_stable_decay(peak, total, warmup, decay, shape, end)

    return Family(build, _late_decays)


def _one_cycle(shape: Any, three_phase: bool) -> Family:
    def build(peak: float, total: float, warmup: float, start: float, end: float) -> Schedule:
        usual_start, usual_end = math.isclose(start, peak / 25), math.isclose(end, start / 1e4)
        rise = None if warmup == total * 3 / 10 else warmup
        rates = None if usual_start else start, None if usual_end else end
        return schedules.OneCycle(peak, total, rise, *rates, shape, three_phase)

    return Family(build, lambda rows: _decays(rows) if rows.top[0] > 1 else iter(()))


def _periodic(kind: Callable[..., Schedule], rate_at: Callable[[Any, Values], Any]) -> Family:
    return Family(
        _warmed(lambda peak, period, ratio: kind(peak, period, ratio)),
        lambda rows: _endless(rows, ratio=0.5),
        ("peak", "start"),
        _periods_with_short_rates(rate_at),
    )


def _cyclic(mode: Any, shape: Any, **guess: float) -> Family:
    def build(peak: float, end: float, up: float, down: float, gamma: float = 1.0) -> Schedule:
        return schedules.Cyclic(end, peak, up, None if down == up else down, mode, gamma, shape)

    return Family(build, lambda rows: _cycles(rows, **guess), ("peak", "end"))


def _compounded(period: Any, values: Values) -> Any:
    return values["ratio"] ** (period / values["period"])


def _proportional(period: Any, values: Values) -> Any:
    return values["ratio"] * period / values["period"]


CONSTANT = Family(_warmed(lambda peak: schedules.Constant(peak)), _warmups, ("peak", "start"))

FALLING = [
    _recipe(schedules.warmup_linear, schedules.Linear),
    _recipe(schedules.warmup_cosine, lambda *ramp: schedules.Ramp(*ramp, shape="cosine")),  # type: ignore[misc]
    *map(_stable_decay, ("linear", "cosine", "1-sqrt")),
    Family(
        _warmed(lambda peak, period: schedules.InverseSqrt(peak, period)),
        _endless,
        ("peak", "start"),
    ),
    _periodic(schedules.Exponential, _compounded),
    _periodic(schedules.NaturalExp, _proportional),
    _periodic(schedules.InverseTime, _proportional),
    _one_cycle("cosine", three_phase=False),
    Family(
        _warmed(lambda peak, end, total: schedules.Rex(peak, total, _share(end, peak))), _decays
    ),
    Family(_warmed(lambda peak, end, total: schedules.Ramp(peak, end, total, "1-sqrt")), _decays),
    Family(
        _warmed(lambda peak, end, total, power: schedules.Polynomial(peak, total, end, power)),
        lambda rows: itertools.chain(_decays(rows, power=2), _decays(rows, power=0.7)),
    ),
    Family(
        _warmed(lambda peak, period, power: schedules.Power(peak, period, power)),
        _held,
        ("peak", "start"),
    ),
    Family(
        _warmed(lambda peak, total: schedules.LinearCosine(peak, total)), _decays, ("peak", "start")
    ),
    _one_cycle("cosine", three_phase=True),
    _one_cycle("linear", three_phase=True),
]

REPEATING = [
    Family(
        _warmed(
            lambda peak, end, period, t_mul, m_mul: schedules.CosineRestarts(
                peak, period, t_mul, m_mul, _share(end, peak)
            )
        ),
        _restarts,
    ),
    _cyclic("triangular", "linear"),
    _cyclic("triangular", "cosine"),
    _cyclic("halving", "linear"),
    _cyclic("exponential", "linear", gamma=1.0),
]


def families_for(rows: Rows) -> list[Family]:
    if rows.troughs.size:
        return REPEATING
    return [CONSTANT, *FALLING[:1]] if rows.top[-1] == len(rows) - 1 else FALLING
