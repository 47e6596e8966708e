"""A wrapper in Keras's files and configs."""

from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, Self

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.internals import files, settings
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.selection import Selection
from lr_decay.optimizers.internals.tf_checkpoint import NamedInCheckpoints
from lr_decay.optimizers.internals.wrapper import loss_scale_kind, nest_of


class SavedWrapper(NamedInCheckpoints):
    """The outermost wrapper saves and loads the variables of the whole nest."""

    _waiting: files.SavedState | None = None
    _mismatch: files.MismatchError | None = None

    def set_weights(self, weights: Sequence[Value]) -> None:
        variables = self.variables
        shapes = [tuple(variable.shape) for variable in variables]
        if not self.built or shapes != [tuple(weight.shape) for weight in weights]:
            raise ValueError(
                f"set_weights needs a built optimizer, and one weight of the right shape for each "
                f"of its {len(shapes)} variables. Got {len(weights)}."
            )
        for variable, weight in zip(variables, weights):
            variable.assign(weight)

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        self._saves += 1
        self._settle_all()
        files.save(nest_of(self), self._waiting, store)

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        self._traces.fetch_variables()
        if saved := files.SavedState.read(store):
            self._mismatch = None
            self._restore(saved)

    def _restore(self, saved: files.SavedState) -> None:
        try:
            self._waiting = saved.restore(nest_of(self))
        except files.MismatchError as error:
            self._waiting = saved.without_moments().restore(nest_of(self))
            if not any(wrapper._restart_without_moments() for wrapper in self._wrappers):
                # Raised by the first update, so that loading for inference works.
                self._mismatch = error
                self._traces.outdate()
        self._wrappers[-1]._averages.forget()
        self._settle_all()

    def _restart_without_moments(self) -> bool:
        """Whether this wrapper was told to start a new run, which needs nothing of the old one."""
        return False

    def _restore_what_waits(self) -> None:
        """Gives the variables that `build` has just made what an earlier load holds for them."""
        self._restore_from_checkpoint()
        if self._waiting:
            self._restore(self._waiting)

    def _require_fitting_state(self) -> None:
        if self._mismatch:
            raise self._mismatch
        self._refuse_plain_state()

    def _settle_all(self) -> None:
        for wrapper in self._wrappers:
            wrapper.settle()

    def settle(self) -> None:
        """Called before the state is used, for a kind that mirrors its variables in Python."""

    def __dir__(self) -> list[str]:
        # Keras saves each optimizer that dir() shows. It would store the inner one again, and on
        # loading skip it if it is not built yet.
        hidden = ("inner_optimizer", "_wrappers")
        return [name for name in super().__dir__() if name not in hidden]

    def __reduce__(self) -> tuple[Any, ...]:
        # A scheduler that is copied along with its optimizer must be followed by the copy.
        return _relinked, (*super().__reduce__(), getattr(self, "scheduler", None))

    def options(self) -> dict[str, Any]:
        """The arguments of this kind's `__init__`, besides the inner optimizer and the name."""
        _, *parameters = settings.parameters_of(type(self))
        return {name: getattr(self, name) for name in parameters if name != "name"}

    def get_config(self) -> dict[str, Any]:
        inner = keras.saving.serialize_keras_object(self.inner_optimizer)
        inner["config"].pop("scaled_by", None)
        config = {"inner_optimizer": inner, "name": self.name, **self.options()}
        # `compile` records the optimizer that it was given, not the loss scaling that it adds.
        scaling = {"scaled_by": self._scaled_by} if self._scaled_by else {}
        return config | {"excluded": self._excluded.get_config()} | scaling

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        options = dict(config)
        inner = keras.saving.deserialize_keras_object(
            options.pop("inner_optimizer"), custom_objects
        )
        excluded, scaled_by = options.pop("excluded"), options.pop("scaled_by", None)
        if "name" not in settings.parameters_of(cls):
            del options["name"]
        optimizer = cls._from_options(inner, options)
        optimizer._excluded = Selection.from_config(excluded)
        return loss_scale_kind()(optimizer, name=scaled_by) if scaled_by else optimizer

    @classmethod
    def _from_options(cls, inner: Optimizer, options: dict[str, Any]) -> Self:
        return cls(inner, **options)


def _relinked(load: Callable[..., Any], arguments: tuple[Any, ...], scheduler: Any) -> Any:
    optimizer = load(*arguments)
    if scheduler is not None:
        optimizer.follow(scheduler)
    return optimizer
