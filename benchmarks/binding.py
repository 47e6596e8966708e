"""What lengths with units cost."""

import functools

from benchmarks.timing import compare
from lr_decay.schedules import Cosine, Ramp, warmup_cosine

PAIRS = {
    "composition": (Cosine(0.1, "95%").warmup("5%"), Cosine(0.1, 9500).warmup(500)),
    "recipe": (warmup_cosine(0.1, warmup_steps="5%"), Ramp(0.1, 0, 9500, "cosine").warmup(500)),
}


def bound():
    """A call of a bound schedule, beside the same one composed in steps"""
    for name, (unbound, plain) in PAIRS.items():
        ours, theirs = (functools.partial(s, 7000) for s in (unbound.bind(10_000), plain))
        yield compare(name, ours, {"in steps": theirs})


BENCHMARKS = [bound]
