"""Reads the command line, and turns a user's mistake into one message and an exit status."""

import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from absl import flags

from lr_decay import schedules
from lr_decay.cli import sources, views
from lr_decay.cli.usage import usage
from lr_decay.config.errors import unknown

_FLAGS_OF = {"show": ["steps"], "table": ["steps", "every"], "plot": ["steps", "output", "log"]}


def _flags() -> flags.FlagValues:
    own = {"flag_values": flags.FlagValues()}
    flags.DEFINE_string("steps", None, "The run's length, such as 10000 or 90ep.", **own)
    flags.DEFINE_integer("every", 1, "table: the steps between rows.", lower_bound=1, **own)
    flags.DEFINE_string("output", "schedule.png", "plot: a .png or .svg.", short_name="o", **own)
    flags.DEFINE_bool("log", False, "plot: a logarithmic rate axis.", **own)
    flags.DEFINE_list("import", [], "Modules that define your own schedules.", **own)
    flags.DEFINE_bool("help", False, "This text.", short_name="h", **own)
    return own["flag_values"]


def main(arguments: Sequence[str]) -> int:
    """Runs the command and returns its exit status."""
    try:
        _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted. Without this, Python would complain as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (flags.Error, ValueError, ImportError, OSError) as error:
        has_path = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}." if has_path else error  # type: ignore
        print(f"lr-decay: {cause}", file=sys.stderr)
        return 2
    return 0


def run() -> NoReturn:
    sys.exit(main(sys.argv[1:]))


def _dispatch(arguments: Sequence[str]) -> None:
    options = _flags()
    _, *words = options(["lr-decay", *arguments])
    if options["import"].value:
        sys.path.insert(0, os.getcwd())
    for module in options["import"].value:
        importlib.import_module(module)
    if options.help:
        print(usage(options))
        return
    if not words:
        raise ValueError("give a command: show, table or plot. See lr-decay --help.")
    command, *words = words
    if command not in _FLAGS_OF:
        raise unknown("command", command, _FLAGS_OF)
    for name in set().union(*_FLAGS_OF.values()) - set(_FLAGS_OF[command]):
        if options[name].present:
            raise ValueError(f"{command} does not take --{name}.")

    runs = sources.read_all(words, options.steps)
    if command == "plot":
        _plot(runs, options.output, options.log)
    elif len(runs) > 1:
        raise ValueError(f"{command} takes one schedule, got {len(runs)}. plot takes several.")
    elif command == "table":
        views.write_table(runs[0], options.every, sys.stdout)
    else:
        print(views.summary(runs[0]), views.curve(runs[0]), sep="\n\n")


def _plot(runs: Sequence[sources.Run], output: str, log: bool) -> None:
    if not output.lower().endswith((".png", ".svg")):
        raise ValueError(f"--output must end in .png or .svg, got {output!r}.")
    schedules.plot(
        *(run.schedule for run in runs),
        steps=max(run.steps for run in runs),
        labels=[run.label for run in runs],
        log=log,
        path=output,
    )
    print(f"Wrote {output}")
