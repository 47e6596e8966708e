"""What lengths with units and long chains cost."""

import functools

import tensorflow as tf

from benchmarks.timing import compare
from lr_decay.schedules import Chain, Cosine, Ramp, warmup_cosine

PAIRS = {
    "composition": (Cosine(0.1, "95%").warmup("5%"), Cosine(0.1, 9500).warmup(500)),
    "recipe": (warmup_cosine(0.1, warmup_steps="5%"), Ramp(0.1, 0, 9500, "cosine").warmup(500)),
}


def bound():
    """A call of a bound schedule, beside the same one composed in steps"""
    for name, (unbound, plain) in PAIRS.items():
        ours, theirs = (functools.partial(s, 7000) for s in (unbound.bind(10_000), plain))
        yield compare(name, ours, {"in steps": theirs})


def long_chain():
    """A chain of cosines in a graph, beside a chain of 10"""

    def traced(phases):
        chain = Chain(
            [Cosine(1 / i, 90 + i).warmup(i) for i in range(1, phases + 1)],
            range(2000, 2000 * phases, 2000),
        )
        graph = tf.function(lambda step: chain(step)).get_concrete_function(
            tf.TensorSpec([], tf.int64)
        )
        return len(graph.graph.get_operations()), functools.partial(
            graph, tf.constant(7000, tf.int64)
        )

    for phases in (100, 1000):
        size, call = traced(phases)
        yield compare(f"{phases} phases, {size} ops", call, {"10 phases": traced(10)[1]})


BENCHMARKS = [bound, long_chain]
