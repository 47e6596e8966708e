"""Schedulers by name, and from the arguments of a training script."""

from typing import Any, Literal

from lr_decay import schedules
from lr_decay.config.errors import unknown
from lr_decay.schedules.arguments import AboveZero, NonNegative, PositiveCount, check
from lr_decay.stateful import cycles, decays, lambdas, plateau, warmup
from lr_decay.stateful.scheduler import Scheduler

_KINDS = {
    name: kind
    for module in (cycles, decays, lambdas, plateau, warmup)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and kind.__module__ == module.__name__ and name[0] != "_"
}


def build_scheduler(name: str, /, *args: Any, **kwargs: Any) -> Scheduler:
    """The scheduler whose class is called `name`, built from the other arguments.

    >>> build_scheduler("StepDecay", learning_rate=0.1, step_size=30)
    <StepDecay at 0, rate 0.1>
    """
    if name not in _KINDS:
        raise unknown("scheduler", name, sorted(_KINDS))
    return _KINDS[name](*args, **kwargs)


def build_lr_scheduler(args: Any, step_each_epoch: int) -> Scheduler:
    """The ResNet-50 recipe: a linear warmup, then a cosine to 0. Step it after each batch.

    `args` has `lr` and `epochs`, and may have `warmup_epochs`, `warmup_start_lr` and `start_epoch`
    (all 0 by default) and `lr_scheduler` ("Cosine"). A warmup is cut off at `epochs`.

    >>> from argparse import Namespace
    >>> args = Namespace(lr=0.1, epochs=90, warmup_epochs=5, warmup_start_lr=0.0, start_epoch=5)
    >>> build_lr_scheduler(args, step_each_epoch=625)
    <Scheduler at 3125, rate 0.1>
    """

    def setting(name: str, hint: Any, default: Any = None) -> Any:
        return check(f"args.{name}", getattr(args, name, default), hint)

    setting("lr_scheduler", Literal["Cosine"], "Cosine")
    per_epoch = check("step_each_epoch", step_each_epoch, PositiveCount)
    total_steps = round(setting("epochs", AboveZero) * per_epoch)
    schedule = schedules.warmup_cosine(
        peak=setting("lr", NonNegative),
        total_steps=total_steps,
        warmup_steps=min(round(setting("warmup_epochs", NonNegative, 0) * per_epoch), total_steps),
        start=setting("warmup_start_lr", NonNegative, 0),
    )
    return Scheduler(schedule, round(setting("start_epoch", NonNegative, 0) * per_epoch) - 1)
