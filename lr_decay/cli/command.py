"""Reads the command line, and turns a user's mistake into one message and an exit status.

Each command is a module of this package, imported only when it is asked for. It has a docstring,
which is its `--help`, `define_flags(options)`, and `run(words, options)`, which returns the status.
"""

import contextlib
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from absl import flags

from lr_decay.cli import usage
from lr_decay.config.errors import unknown


def main(arguments: Sequence[str]) -> int:
    """Runs the command and returns its exit status."""
    status = 0
    try:
        status = _dispatch(arguments)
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
    return status


def run() -> NoReturn:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Python has no sys.stdout when it is started with that closed.
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(sys.stdout or nowhere):
        sys.exit(main(sys.argv[1:]))


def _dispatch(arguments: Sequence[str]) -> int:
    options = flags.FlagValues()
    own = {"flag_values": options}
    flags.DEFINE_list("import", [], "Modules that define your own schedules.", **own)
    flags.DEFINE_bool("version", False, "The version of lr_decay.", **own)
    flags.DEFINE_bool("help", False, "This text.", short_name="h", **own)
    name = next((word for word in arguments if word in usage.COMMANDS), None)
    command = importlib.import_module(f"lr_decay.cli.{name}") if name else None
    if command:
        command.define_flags(options)
    try:
        _, *words = options(["lr-decay", *arguments], known_only=command is None)
    except flags.UnrecognizedFlagError as error:
        raise ValueError(
            f"{name} does not take --{error.flagname}. See lr-decay {name} --help."
        ) from None

    if options["import"].value:
        sys.path.insert(0, os.getcwd())
    for module in options["import"].value:
        importlib.import_module(module)
    if options.version:
        print(usage.version())
    elif options.help:
        print(usage.of_command(command, options) if command else usage.overview(options))
    elif command and words[:1] == [name]:
        return command.run(words[1:], options)
    elif words:
        raise unknown("command", words[0], usage.COMMANDS)
    else:
        raise ValueError(f"give a command: {', '.join(usage.COMMANDS)}. See lr-decay --help.")
    return 0
