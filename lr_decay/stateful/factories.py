"""Schedulers by name, and from the arguments of a training script."""

from typing import Any, Literal

from lr_decay import schedules
from lr_decay.config.errors import unknown
from lr_decay.schedules.arguments import AboveZero, NonNegative, Steps, check
from lr_decay.schedules.sizes import Sizes
from lr_decay.stateful import cycles, decays, lambdas, plateau, warmup
from lr_decay.stateful.scheduler import Scheduler

_KINDS = {
    name: kind
    for module in (cycles, decays, lambdas, plateau, warmup)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and kind.__module__ == module.__name__ and name[0] != "_"
}


def build_scheduler(name: str, /, *args: Any, **kwargs: Any) -> Scheduler:
    """Builds the scheduler whose class is called `name`.

    Use it when a config file or a command line picks the scheduler.

    Args:
        name: One of the 17 class names, such as "StepDecay". Any other raises, and lists them.
        *args: That class's arguments.
        **kwargs: That class's keyword arguments.

    >>> build_scheduler("StepDecay", learning_rate=0.1, step_size=30)
    <StepDecay at 0, rate 0.1>
    """
    if name not in _KINDS:
        raise unknown("scheduler", name, sorted(_KINDS))
    return _KINDS[name](*args, **kwargs)


def build_lr_scheduler(args: Any, step_each_epoch: int) -> Scheduler:
    """The ResNet-50 recipe from a script's arguments: a linear warmup, then a cosine to 0.

    Use it in place of the function of this name in Paddle training scripts. Step the result after
    each batch, as `lr_decay.keras.StepScheduler` does by default.

    Args:
        args: An object with `lr` and `epochs`. It may have `warmup_epochs`, `warmup_start_lr` and
            `start_epoch`, all 0 by default, and `lr_scheduler`, which must be "Cosine". A warmup is
            cut off at `epochs`. Nothing in `args` is changed.
        step_each_epoch: The steps in one epoch.

    >>> from argparse import Namespace
    >>> args = Namespace(lr=0.1, epochs=90, warmup_epochs=5, warmup_start_lr=0.0, start_epoch=5)
    >>> build_lr_scheduler(args, step_each_epoch=625)
    <Scheduler at 3125, rate 0.1>
    """

    def setting(name: str, hint: Any, default: Any = None) -> Any:
        return check(f"args.{name}", getattr(args, name, default), hint)

    setting("lr_scheduler", Literal["Cosine"], "Cosine")
    sizes = Sizes().updated(steps_per_epoch=check("step_each_epoch", step_each_epoch, AboveZero))

    def in_steps(name: str, hint: Any, default: Any = None) -> Any:
        return sizes.steps(check(f"args.{name}", f"{setting(name, hint, default)}ep", Steps))

    total_steps = in_steps("epochs", AboveZero)
    schedule = schedules.warmup_cosine(
        peak=setting("lr", NonNegative),
        total_steps=total_steps,
        warmup_steps=min(in_steps("warmup_epochs", NonNegative, 0), total_steps),
        start=setting("warmup_start_lr", NonNegative, 0),
    )
    scheduler = Scheduler(schedule, in_steps("start_epoch", NonNegative, 0) - 1)
    scheduler.every = "batch"
    return scheduler
