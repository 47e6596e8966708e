"""An optimizer around another, which answers for the whole nest."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.internals import keras_private, names, settings
from lr_decay.optimizers.internals.averages import Averages
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.selection import Selection
from lr_decay.optimizers.internals.traces import Traces
from lr_decay.schedules.arguments import checks_of
from lr_decay.schedules.registry import short_name


def nest_of(optimizer: Optimizer) -> list[Optimizer]:
    """`optimizer` and all that it wraps, outermost first.

    >>> from lr_decay.optimizers import MetaOptimizer
    >>> [type(o).__name__ for o in nest_of(MetaOptimizer(keras.optimizers.SGD()))]
    ['MetaOptimizer', 'SGD']
    """
    inner = getattr(optimizer, "inner_optimizer", None)
    return [optimizer] if inner is None else [optimizer, *nest_of(inner)]


def setting_up(method: Callable[..., None]) -> Callable[..., None]:
    """While `method` runs, attributes are the wrapper's own, whatever they are called."""

    @functools.wraps(method)
    def set_up(self: "Wrapper", *args: Any, **kwargs: Any) -> None:
        with keras_private.lent(self, _is_setting_up=True):
            method(self, *args, **kwargs)

    return set_up


def loss_scale_kind() -> Any:
    """`LossScale`, which is a subclass and so cannot be imported here."""
    return keras.saving.get_registered_object("lr_decay>LossScale")


class Wrapper(keras_private.SharesMovingAverages, Optimizer):
    """Reads and sets the settings of all that it wraps. A write that cannot take effect raises."""

    _is_setting_up = False
    _scaled_by: str | None = None
    """The name of the loss scaling that `compile` has put around this wrapper."""

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            cls.__init__ = setting_up(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, inner_optimizer: Optimizer, name: str | None) -> None:
        # Not Keras's numbered name, since Orbax finds variables by it in another process.
        repeats = sum(type(member) is type(self) for member in nest_of(inner_optimizer))
        name = name or names.numbered(short_name(type(self)), repeats)
        Optimizer.__init__(self, learning_rate=0.0, name=name)
        for setting in settings.settings_of(Optimizer):
            self.__dict__.pop(setting, None)  # They are the inner optimizer's.
        self.inner_optimizer = inner_optimizer
        self._excluded = Selection()
        self._averages = Averages(nest_of(inner_optimizer)[-1])
        self._traces: Traces = getattr(inner_optimizer, "_traces", None) or Traces()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "inner_optimizer" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.inner_optimizer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or self._is_setting_up:
            super().__setattr__(name, value)
        elif name in settings.parameters_of(type(self)) and name != "name":
            checks = checks_of(type(self).__init__) if self._is_ours() else {}
            super().__setattr__(name, checks[name](name, value) if name in checks else value)
            self._traces.outdate()
        elif name in vars(self):
            super().__setattr__(name, value)
        elif self._is_inner_setting(name):
            self._set_inner(name, value)
            if name == "loss_scale_factor" and value is None:
                self._replace_keras_loss_scaling()
        elif self._is_ours() and (isinstance(value, numbers.Real) or hasattr(value, "dtype")):
            raise AttributeError(
                f"No optimizer in this nest has a setting {name!r}, so the value would be ignored. "
                f"They have: {', '.join(sorted(self._all_settings()))}."
            )
        else:
            super().__setattr__(name, value)

    def _is_ours(self) -> bool:
        return type(self).__module__.startswith("lr_decay.")

    def _is_inner_setting(self, name: str) -> bool:
        return name in self._all_settings() or name in vars(nest_of(self)[-1])

    def _all_settings(self) -> set[str]:
        own = {name for wrapper in self._wrappers for name in wrapper._settable()}
        return (
            own - {"inner_optimizer", "name"} | settings.settings_of(type(nest_of(self)[-1])).keys()
        )

    def _settable(self) -> list[str]:
        """The names under which a wrapper further out hands writes on to this one."""
        return list(settings.parameters_of(type(self)))

    def _set_inner(self, name: str, value: Any) -> None:
        inner = self.inner_optimizer
        if not isinstance(inner, Wrapper):
            settings.check_write(inner, name, value)
            if name != "learning_rate" or callable(value):
                self._traces.outdate()
        setattr(inner, name, value)

    def _replace_keras_loss_scaling(self) -> None:
        """Turns Keras's `LossScaleOptimizer` into ours, if it is wrapping us as in `compile`.

        Keras's would save the nest by position, check one replica alone, and hide `schedule`.
        """
        scaler: Any = keras_private.caller(keras.optimizers.LossScaleOptimizer)
        if type(scaler) is keras.optimizers.LossScaleOptimizer and scaler.inner_optimizer is self:
            arguments = scaler.initial_scale, scaler.dynamic_growth_steps, scaler.name
            scaler.__class__ = loss_scale_kind()
            vars(scaler).clear()
            type(scaler).__init__(scaler, self, *arguments)
            self._scaled_by = scaler.name

    @property
    def _wrappers(self) -> list[Any]:
        return [member for member in nest_of(self) if isinstance(member, Wrapper)]

    @property
    def iterations(self) -> Value:
        """How many updates have been applied."""
        return self.inner_optimizer.iterations

    @property
    def learning_rate(self) -> Value:
        return self.inner_optimizer.learning_rate

    def own_variables(self) -> list[keras.Variable]:
        """This wrapper's, without the counter and the rate that Keras gives every optimizer."""
        return keras_private.own_variables(self)[2:]
