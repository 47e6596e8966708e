"""lr-decay show SCHEDULE

Prints the phases, the peak, the final rate and the curve.
"""

from collections.abc import Sequence

from absl import flags

from lr_decay.cli import sources, views
from lr_decay.cli.options import define_steps


def define_flags(options: flags.FlagValues) -> None:
    define_steps(options)


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    run, *others = sources.read_all(words, options.steps)
    if others:
        raise ValueError(f"show takes one schedule, got {1 + len(others)}. plot takes several.")
    print(views.summary(run), views.curve(run), sep="\n\n")
    return 0
