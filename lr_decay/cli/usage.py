"""The text of `--help`, whose list of types comes from the schedules themselves."""

import inspect
import json
import textwrap
from types import ModuleType

from absl import flags

from lr_decay.schedules import registry

COMMANDS = {
    "show": ("SCHEDULE | LOG", "phases, peak and curve; of a log, the schedule it followed"),
    "table": ("SCHEDULE", "CSV with the columns step and learning_rate"),
    "plot": ("SCHEDULE... LOG...", "a picture of one or several"),
    "check": ("SCHEDULE LOG", "whether a run got the planned rates, and if not, why"),
    "forecast": ("LOG... --steps N", "the loss that other schedules would reach"),
}

_INTRODUCTION = """\
See a learning-rate schedule before you train with it, and check the run afterwards.

{commands}

lr-decay COMMAND --help lists the flags of each.

A SCHEDULE is a YAML or JSON file, or a type, followed by any key=value arguments:

  lr-decay show recipe.yaml peak=1e-3
  lr-decay table warmup_cosine peak=3e-4 total_steps=10000 warmup_steps=5% --every 100

A length is steps (500, 10k), epochs (5ep; give steps_per_epoch), a share (5%; give
total_steps) or tokens ("2B tokens"; give tokens_per_step).

A LOG is a trainer_state.json, a CSV or JSON Lines file, or TensorBoard's file or folder."""


def version() -> str:
    import importlib.metadata  # Slow to import.

    return f"lr-decay {importlib.metadata.version('lr_decay')}"


def of_command(command: ModuleType, options: flags.FlagValues) -> str:
    return "\n".join([inspect.getdoc(command) or "", "", *_flag_lines(options)])


def overview(options: flags.FlagValues) -> str:
    commands = "\n".join(
        f"  lr-decay {f'{name} {words}':<27}{gives}" for name, (words, gives) in COMMANDS.items()
    )
    lines = [_INTRODUCTION.format(commands=commands), "", *_flag_lines(options)]
    lines += ["", "Types and their arguments:"]
    for name, builder in sorted(registry.builders().items()):
        if name == registry.name_of(builder):
            parameters = inspect.signature(builder).parameters.values()
            lines.append(_row(name, " ".join(map(_describe, parameters))))
    return "\n".join(lines)


def _flag_lines(options: flags.FlagValues) -> list[str]:
    lines = ["Flags:"]
    for flag in {options[name].name: options[name] for name in options}.values():
        default = f" Default: {flag.default}." if flag.default else ""
        lines.append(_row(f"--{flag.name}", flag.help + default))
    return lines


def _describe(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return parameter.name
    if parameter.default is None:
        return f"[{parameter.name}]"
    default = json.dumps(parameter.default, default=repr).strip('"')
    return f"[{parameter.name}={default}]"


def _row(name: str, text: str) -> str:
    return textwrap.fill(text, 90, initial_indent=f"  {name:<20} ", subsequent_indent=" " * 23)
