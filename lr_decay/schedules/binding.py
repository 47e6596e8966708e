"""How a schedule holds lengths with units, and turns them into steps."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

from lr_decay.ops import Value, is_number, unconverted
from lr_decay.schedules import arguments
from lr_decay.schedules.declared import Declared
from lr_decay.schedules.lengths import SIZE_OF, Measure
from lr_decay.schedules.sizes import Sizes


class Bindable(Declared):
    """The part of `Schedule` that waits for the run's sizes."""

    missing_sizes = frozenset[str]()
    """The arguments of `bind` that this schedule still needs. It gives rates once this is empty."""

    _shares = dict[str, Any]()
    """The arguments that were written as shares of this schedule's own `total_steps`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if own := vars(cls).get("__post_init__"):
            cls.__post_init__ = _once_bound(own)  # type: ignore[method-assign,assignment]

    def __post_init__(self) -> None:
        if any(map(_sizes_needed, self._check_arguments())):
            self._take_in_units()
        self._check()
        if not self.missing_sizes:
            self._prepare()

    def _check(self) -> None:
        """Refuses arguments that do not go together. Lengths may still have their units."""

    def _prepare(self) -> None:
        """Works out, once the lengths are steps, what `formula` would compute on every call."""

    def _written(self) -> dict[str, Any]:
        return self.arguments() | self._shares

    @unconverted
    def bind(
        self,
        total_steps: Value = None,
        steps_per_epoch: Value = None,
        tokens_per_step: Value = None,
    ) -> Self:
        """This schedule for a run of these sizes, with its lengths in steps.

        `FitToRun` and the trainers' adapters call this for you. A length goes to the nearest step.
        One whose size is not given keeps its unit, and a size that no length needs is ignored.

        Args:
            total_steps: The updates in the run, for shares such as "5%". It may itself be in
                epochs or tokens.
            steps_per_epoch: The updates in an epoch, for "90ep". It may be fractional.
            tokens_per_step: The tokens in one update, on all devices, for "2B tokens".

        >>> from lr_decay.schedules import Cosine
        >>> Cosine(0.1, "95%").warmup("5%").bind(total_steps="10ep", steps_per_epoch=100)
        Cosine(learning_rate=0.1, decay_steps=950).warmup(steps=50)
        """
        return self._bind(Sizes().updated(total_steps, steps_per_epoch, tokens_per_step))

    def _bind(self, sizes: Sizes) -> Self:
        if not self.missing_sizes:
            return self
        schedule = self
        if (total := self._own_total()) is not None:
            schedule = type(self)(**self._written() | {"total_steps": sizes.steps(total)})
            sizes = dataclasses.replace(sizes, total_steps=None)
        return type(self)(**schedule._in_steps(sizes))

    def _in_steps(self, sizes: Sizes) -> dict[str, Any]:
        """The arguments, with each length in steps as far as `sizes` allow."""
        return {name: _in_steps(value, sizes) for name, value in self._written().items()}

    def _own_total(self) -> float | Measure | None:
        """The `total_steps` of a schedule that has one. Its other shares are shares of that."""
        total = self.arguments().get("total_steps")
        return total if is_number(total) or isinstance(total, Measure) else None

    def _take_in_units(self) -> None:
        given, total = self.arguments(), self._own_total()
        if is_number(total):
            for name, value in self._in_steps(Sizes(total)).items():
                if "total_steps" in _sizes_needed(given[name]):
                    self._set("_shares", self._shares | {name: given[name]})
                    self._set(name, arguments.checks_of(type(self))[name](name, value))
        missing = _sizes_needed(tuple(self.arguments().values()))
        if total is not None:
            missing = missing - {"total_steps"} | _sizes_needed(total)
        if missing:
            self._set("missing_sizes", missing)
            # In place of a test on every call of a bound schedule.
            for method in ("formula", "span", "phases"):
                self._set(method, self._refuse_unbound)

    def _refuse_unbound(self, *_: Any) -> NoReturn:
        keywords = ", ".join(f"{name}=..." for name in sorted(self.missing_sizes))
        raise ValueError(
            f"{self._why_unbound()}. In Keras, pass lr_decay.keras.FitToRun() to fit as a "
            f"callback. Elsewhere, call schedule.bind({keywords})."
        )

    def _why_unbound(self) -> str:
        """Names a length for each missing size."""
        reasons: dict[str, str] = {}
        for name, length in self._measures():
            if (size := SIZE_OF[length.unit]) in self.missing_sizes:
                whole = (name, length) == ("total_steps", "100%")  # Often a default, and unseen.
                subject = "a schedule that fits the run" if whole else f"{name}={length!r}"
                reasons.setdefault(size, f"{subject} needs the run's {size}")
        return ", and ".join(reasons.values())

    def _measures(self) -> Iterator[tuple[str, Measure]]:
        for name, value in self.arguments().items():
            for item in value if isinstance(value, tuple) else [value]:
                if isinstance(item, Measure):
                    yield name, item
                elif isinstance(item, Bindable):
                    yield from item._measures()


def _once_bound(post_init: Callable[[Bindable], None]) -> Callable[[Bindable], None]:
    """Puts off a subclass's `__post_init__` until its lengths are steps, as it may expect."""

    @functools.wraps(post_init)
    def when_bound(self: Bindable) -> None:
        Bindable.__post_init__(self)
        if not self.missing_sizes:
            post_init(self)

    return when_bound


def _sizes_needed(value: Any) -> frozenset[str]:
    if isinstance(value, Measure):
        return frozenset([SIZE_OF[value.unit]])
    if type(value) is tuple:
        return frozenset().union(*map(_sizes_needed, value))
    return value.missing_sizes if isinstance(value, Bindable) else frozenset()


def _in_steps(value: Any, sizes: Sizes) -> Any:
    if type(value) is tuple:
        return tuple(_in_steps(item, sizes) for item in value)
    return value._bind(sizes) if isinstance(value, Bindable) else sizes.steps(value)
