"""lr-decay plot SCHEDULE...

Draws one or several schedules as PNG or SVG.
"""

from collections.abc import Sequence

from absl import flags

from lr_decay import schedules
from lr_decay.cli import sources
from lr_decay.cli.options import define_steps


def define_flags(options: flags.FlagValues) -> None:
    own = {"flag_values": options}
    define_steps(options)
    flags.DEFINE_string("output", "schedule.png", "A .png or .svg.", short_name="o", **own)
    flags.DEFINE_bool("log", False, "A logarithmic rate axis.", **own)


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    runs = sources.read_all(words, options.steps)
    if not options.output.lower().endswith((".png", ".svg")):
        raise ValueError(f"--output must end in .png or .svg, got {options.output!r}.")
    schedules.plot(
        *(run.schedule for run in runs),
        steps=max(run.steps for run in runs),
        labels=[run.label for run in runs],
        log=options.log,
        path=options.output,
    )
    print(f"Wrote {options.output}")
    return 0
