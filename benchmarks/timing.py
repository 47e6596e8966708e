"""Side-by-side timing."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from typing import NamedTuple

_SECONDS_PER_SAMPLE = 0.01


class Row(NamedTuple):
    case: str
    ours: float
    peer: str
    theirs: float
    unit: str = "us"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        ours, theirs = (f"{cost:12,.2f} {self.unit:<5}" for cost in (self.ours, self.theirs))
        return f"  {self.case:<44}{ours}{theirs} {self.peer:<14}{self.ratio:8.2f}"


def compare(
    case: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    rounds: int = 11,
) -> Row:
    """Takes samples in turns, so that a change in the machine's load hits all alike.

    A peer's cost is ours times the median of its ratios to the sample of ours in the same round.
    """
    calls = {"ours": ours, **peers}
    repeats = {name: _repeats(call) for name, call in calls.items()}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(rounds):
        for name in list(calls)[:: 1 if turn % 2 else -1]:
            samples[name].append(timeit.timeit(calls[name], number=repeats[name]) / repeats[name])
    own = samples.pop("ours")
    ratios = {
        name: statistics.median(theirs / mine for theirs, mine in zip(times, own))
        for name, times in samples.items()
    }
    fastest, microseconds = min(ratios, key=ratios.get), statistics.median(own) * 1e6
    return Row(case, microseconds, fastest, microseconds * ratios[fastest])


def _repeats(call: Callable[[], object]) -> int:
    call()  # Traces, compiles and fills caches.
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < _SECONDS_PER_SAMPLE:
        call()
        count += 1
    return count
