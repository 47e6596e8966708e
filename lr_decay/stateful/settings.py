"""A scheduler's settings as attributes, as Paddle has them, but read-only."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from lr_decay.schedules.arguments import checked

Kind = TypeVar("Kind", bound=type)


class _Setting:
    """Fixed once the scheduler has a rate. A change is in no state dict, so a resume loses it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, scheduler: Any, kind: type | None = None) -> Any:
        try:
            return self if scheduler is None else scheduler.__dict__[self._name]
        except KeyError:
            raise AttributeError(self._name) from None

    def __set__(self, scheduler: Any, value: Any) -> None:
        if hasattr(scheduler, "_rate"):
            raise AttributeError(
                f"{self._name} is fixed once a {type(scheduler).__name__} is built. Build a new "
                "one, and go on with new.set_state_dict(old.state_dict())."
            )
        vars(scheduler)[self._name] = value


def with_settings(*derived: str) -> Callable[[Kind], Kind]:
    """Checks a scheduler's arguments by their annotations, and keeps each under its own name.

    `base_lr` is `learning_rate`. The constructor may replace any of these, and sets `derived`.
    """

    def decorate(kind: Any) -> Any:
        build, signature = kind.__init__, inspect.signature(kind.__init__)
        names = set(signature.parameters) - {"self", "last_epoch", "verbose"}
        for name in {*names, *derived, "base_lr"}:
            setattr(kind, name, _Setting(name))

        @functools.wraps(build)
        def build_and_keep(self: Any, *args: Any, **kwargs: Any) -> None:
            given = signature.bind(self, *args, **kwargs)
            given.apply_defaults()
            settings = {name: given.arguments[name] for name in names}
            vars(self).update(settings, base_lr=settings.get("learning_rate"))
            build(self, *args, **kwargs)

        kind.__init__ = checked(build_and_keep)
        return kind

    return decorate
