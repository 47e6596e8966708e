"""lr-decay table SCHEDULE

Writes CSV with the columns step and learning_rate, for steps 0 to N - 1.
"""

import sys
from collections.abc import Sequence

import numpy as np
from absl import flags

from lr_decay.cli.options import define_steps, read_one

_ROWS_PER_WRITE = 2**14


def define_flags(options: flags.FlagValues) -> None:
    define_steps(options)
    flags.DEFINE_integer("every", 1, "The steps between rows.", lower_bound=1, flag_values=options)


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    run = read_one("table", words, options)[0]
    if run.name != "learning_rate":
        raise ValueError(f"{run.label} has no learning_rate.")
    sys.stdout.write("step,learning_rate\n")
    steps = range(0, run.steps, min(options.every, run.steps))
    for first in range(0, len(steps), _ROWS_PER_WRITE):
        chunk = steps[first : first + _ROWS_PER_WRITE]
        rates = run.schedule(np.arange(chunk.start, chunk.stop, chunk.step)).tolist()
        sys.stdout.write("".join([f"{step},{rate!r}\n" for step, rate in zip(chunk, rates)]))
    return 0
