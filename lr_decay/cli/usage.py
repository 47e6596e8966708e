"""The text of `--help`, whose list of types comes from the schedules themselves."""

import inspect
import json
import textwrap

from absl import flags

from lr_decay.schedules import registry

_INTRODUCTION = """\
See a learning-rate schedule before you train with it.

  lr-decay show  SCHEDULE      its phases, peak, final rate and curve
  lr-decay table SCHEDULE      CSV with the columns step and learning_rate
  lr-decay plot  SCHEDULE...   a picture of one or several

A SCHEDULE is a YAML or JSON file, or a type, followed by any key=value arguments:

  lr-decay show recipe.yaml peak=1e-3
  lr-decay table warmup_cosine peak=3e-4 total_steps=10000 warmup_steps=5% --every 100

A length is steps, epochs (5ep; give steps_per_epoch) or a share (5%; give total_steps)."""


def usage(options: flags.FlagValues) -> str:
    own_flags = {options[name].name: options[name] for name in options}.values()
    lines = [_INTRODUCTION, "", "Flags:"]
    for flag in own_flags:
        default = f" Default: {flag.default}." if flag.default else ""
        lines.append(_row(f"--{flag.name}", flag.help + default))
    lines += ["", "Types and their arguments:"]
    for name, builder in sorted(registry.builders().items()):
        if name == registry.name_of(builder):
            parameters = inspect.signature(builder).parameters.values()
            lines.append(_row(name, " ".join(map(_describe, parameters))))
    return "\n".join(lines)


def _describe(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return parameter.name
    if parameter.default is None:
        return f"[{parameter.name}]"
    default = json.dumps(parameter.default, default=repr).strip('"')
    return f"[{parameter.name}={default}]"


def _row(name: str, text: str) -> str:
    return textwrap.fill(text, 90, initial_indent=f"  {name:<20} ", subsequent_indent=" " * 23)
