"""Counts our and TensorFlow's wrong values, against mpmath. Run `python -m benchmarks.accuracy`."""

import collections
import random

import numpy as np
import tensorflow as tf

import lr_decay
from lr_decay_test import cases, modes, oracle

CONFIGURATIONS = 25
LAST_STEP = 10**8
MODES = [modes.eager, modes.function, modes.xla, modes.session_reference_variable]
OWNERS = {"lr_decay": lr_decay, "tf.train": tf.compat.v1.train}


def _misses(rates, wanted, peak):
    """How many are wrong (NaN, or off by over 1% of the peak), and how many are off by 2 ulp."""
    error = np.abs(np.float64(rates) - wanted)
    return np.array([(~(error <= peak / 100)).sum(), (~(error < oracle.two_ulp(wanted))).sum()])


def main():
    tf.get_logger().setLevel("ERROR")
    print(f"{CONFIGURATIONS} seeded configurations of each function, at steps up to {LAST_STEP:,}")
    print("on and beside their boundaries. wrong: NaN, or off by more than 1% of the peak.\n")
    columns = [f"{owner} {kind}" for owner in OWNERS for kind in ("wrong", ">2ulp")]
    print(f"{'':55}{'values':>8}", *(f"{column:>15}" for column in columns))
    for mode in MODES:
        counts = collections.defaultdict(lambda: np.zeros(5, int))
        for function in cases.SCHEDULES:
            rng = random.Random(f"accuracy {function}")
            for _ in range(CONFIGURATIONS):
                arguments, steps = cases.draw(function, rng, LAST_STEP)
                wanted, row = oracle.rates(function, steps, arguments), [len(steps)]
                for owner in OWNERS.values():
                    rates = mode(cases.builder(function, arguments, owner), steps)
                    row.extend(_misses(rates, wanted, cases.peak(arguments)))
                counts[function] += row
        for name, (values, *misses) in {**counts, "all": sum(counts.values())}.items():
            print(f"{mode.__name__:<28}{name:<27}{values:8,}", *(f"{n:15,}" for n in misses))
        print(flush=True)


if __name__ == "__main__":
    main()
