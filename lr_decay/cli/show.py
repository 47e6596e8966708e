"""lr-decay show SCHEDULE
lr-decay show LOG [steps_per_epoch=N]

Prints the phases, the peak, the final rate and the curve of a schedule, or of each one in an
optimizer's file. Of a log, prints the shortest schedule that gives its rates.
"""

import os
from collections.abc import Sequence

from absl import flags

from lr_decay import config, schedules
from lr_decay.cli import options as shared
from lr_decay.cli import sources, views
from lr_decay.schedules import sampling


def define_flags(options: flags.FlagValues) -> None:
    shared.define_steps(options)
    shared.define_output(options, "Of a log: a .yaml or .json file to write its schedule to.")
    shared.define_columns(options, "step", "rate")


def run(words: Sequence[str], options: flags.FlagValues) -> int:
    logs, others = shared.split_logs(words)
    if logs:
        if len(logs) > 1 or not all("=" in word for word in others):
            raise ValueError("show takes one schedule or one log. plot and check take both.")
        _show_log(logs[0], others, options)
        return 0
    if options.output:
        raise ValueError("show takes --output only with a log.")
    runs = shared.read_one("show", words, options)
    titled = len(runs) > 1 or runs[0].name != "learning_rate"
    print(*(f"{run.name}: " * titled + views.described(run) for run in runs), sep="\n\n")
    return 0


def _show_log(path: str, settings: list[str], options: flags.FlagValues) -> None:
    from lr_decay.analysis.identifying import explain

    shared.check_output(options.output, ".yaml", ".yml", ".json")
    if options.output and os.path.exists(options.output) and os.path.samefile(path, options.output):
        raise ValueError("--output would replace the log.")
    sizes = shared.read_sizes(settings)
    log = shared.read_log(path, options, steps_per_epoch=sizes.get("steps_per_epoch"))
    schedule, steps, rates, error = explain(log)
    in_epochs = log.unit == "epoch" and not log.steps_per_epoch

    if isinstance(schedule, schedules.Interpolated):
        print("No formula gives these rates, so they are joined by straight lines.")
    print(schedule)
    print(f"\nThe largest error in {len(steps):,} rates is {error:.1e} of the peak.")
    if in_epochs:
        print("The rows are epochs, and so are these lengths. For steps, add steps_per_epoch=N.")
    length = shared.run_length(options, sizes) or log.total_steps
    length = length or min(sampling.run_length(schedule), 3 * steps[-1]) or 1
    run = sources.Run(schedule, sampling.run_length(schedule, length), "the schedule")
    print("", views.laid_over(run, (steps, rates), "epoch" if in_epochs else "step"), sep="\n")
    if options.output:
        config.save(schedule, options.output)
        print(f"Wrote {options.output}")
