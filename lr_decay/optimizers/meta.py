"""The base of optimizers that wrap another."""

import inspect
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, TypeVar

import keras

from lr_decay import optimizers
from lr_decay.ops import Value, unconverted
from lr_decay.optimizers import backend, internals, replicas, state
from lr_decay.optimizers.selection import Selection
from lr_decay.schedules.arguments import check

if TYPE_CHECKING:
    from lr_decay.optimizers.strategy import Strategy

Optimizer: TypeAlias = keras.optimizers.Optimizer
Kind = TypeVar("Kind")


def nest_of(optimizer: Optimizer) -> list[Optimizer]:
    """`optimizer` and all that it wraps, outermost first."""
    inner = getattr(optimizer, "inner_optimizer", None)
    return [optimizer] if inner is None else [optimizer, *nest_of(inner)]


def find(optimizer: Optimizer, kind: type[Kind]) -> Kind | None:
    """The outermost optimizer of that kind in `optimizer`'s nest."""
    return next((member for member in nest_of(optimizer) if isinstance(member, kind)), None)


def _forwarded(name: str) -> property:
    def read(self: "MetaOptimizer") -> Any:
        return getattr(self.inner_optimizer, name) if self._forwarding else None

    def write(self: "MetaOptimizer", value: Any) -> None:
        if self._forwarding:
            setattr(self.inner_optimizer, name, value)

    return property(read, write, doc=f"The inner optimizer's `{name}`.")


class MetaOptimizer(internals.SharesMovingAverages, Optimizer):
    """Wraps a Keras optimizer, and shares its learning rate, step count and settings.

    A kind overrides `update`, and `create_variables` if it has state. Each argument of its
    `__init__` after the first is kept in an attribute of the same name, from which the config is
    made. To join a `Strategy` it also sets `white_list`, `black_list` and `cannot_apply`.

    >>> class Ascent(MetaOptimizer):
    ...     def update(self, gradients, variables):
    ...         super().update([-gradient for gradient in gradients], variables)
    >>> weight = keras.Variable(0.0)
    >>> Ascent(keras.optimizers.SGD(0.5)).apply([keras.ops.ones(())], [weight])
    >>> float(weight.numpy())
    0.5
    """

    white_list: ClassVar[tuple[type, ...]] = ()
    """The kinds that this one may wrap. `MetaOptimizer` means any that does not list this one."""

    black_list: ClassVar[tuple[type, ...]] = ()
    """The kinds that cannot be used together with this one."""

    @classmethod
    def cannot_apply(cls, optimizer: Optimizer, strategy: "Strategy") -> str | None:
        """Why this kind cannot be used with that Keras optimizer and strategy, if it cannot."""
        return None

    # Off while Keras's base class sets its defaults, and while it would create state for them.
    _forwarding = False
    _under_keras_loss_scaling = False

    clipnorm = _forwarded("clipnorm")
    clipvalue = _forwarded("clipvalue")
    ema_momentum = _forwarded("ema_momentum")
    ema_overwrite_frequency = _forwarded("ema_overwrite_frequency")
    global_clipnorm = _forwarded("global_clipnorm")
    gradient_accumulation_steps = _forwarded("gradient_accumulation_steps")
    iterations = _forwarded("iterations")
    learning_rate = _forwarded("learning_rate")
    loss_scale_factor = _forwarded("loss_scale_factor")
    use_ema = _forwarded("use_ema")
    weight_decay = _forwarded("weight_decay")

    def __init__(self, inner_optimizer: Optimizer, name: str | None = None) -> None:
        Optimizer.__init__(self, learning_rate=0.0, name=name)
        check("inner_optimizer", inner_optimizer, Optimizer)
        if isinstance(inner_optimizer, keras.optimizers.LossScaleOptimizer):
            raise ValueError(
                f"Loss scaling must be outermost: put it around {type(self).__name__}."
            )
        if reason := self.cannot_apply(nest_of(inner_optimizer)[-1], optimizers.Strategy()):
            raise ValueError(f"{type(self).__name__} cannot apply: {reason}")
        self.inner_optimizer = inner_optimizer
        self._excluded = Selection()
        self._saved: state.SavedState | None = None
        self._forwarding = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "loss_scale_factor" and value is None and self._forwarding:
            # The one sign that Keras's LossScaleOptimizer has wrapped us, as `compile` makes it do.
            self._under_keras_loss_scaling = True
            nest_of(self)[-1].loss_scale_factor = None
        else:
            super().__setattr__(name, value)

    @property
    def variables(self) -> list[keras.Variable]:
        return internals.own_variables(self) + self.inner_optimizer.variables

    @property
    def strategy(self) -> "Strategy":
        """The strategy in force."""
        return optimizers.Strategy.of(self)

    # Building

    def build(self, variables: Sequence[Any]) -> None:
        if self.built:
            return
        variables, inner = list(variables), self.inner_optimizer
        if self._excluded:
            excluded = [variables[position] for position in self._excluded.resolve(variables)]
            inner.exclude_from_weight_decay(var_list=excluded)
        if not inner.built:
            inner.build(variables)
        self.create_variables(variables)
        self._forwarding = False
        Optimizer.build(self, variables)
        self._forwarding = True
        if self._saved:
            self._saved = self._saved.restore(nest_of(self))

    def create_variables(self, variables: Sequence[Any]) -> None:
        """Creates the state that depends on the model's `variables`. Scalars go in `__init__`."""

    def exclude_from_weight_decay(
        self, var_list: Sequence[Any] | None = None, var_names: Sequence[str] | None = None
    ) -> None:
        """Spares variables, given as such or by patterns, from every kind of weight decay."""
        if nest_of(self)[-1].built:
            raise ValueError("Exclude variables from weight decay before the optimizer is built.")
        self._innermost_wrapper()._excluded = Selection(var_names or (), var_list or ())

    def _innermost_wrapper(self) -> "MetaOptimizer":
        return [member for member in nest_of(self) if isinstance(member, MetaOptimizer)][-1]

    # Updating

    @unconverted
    def apply(
        self, grads: Sequence[Value], trainable_variables: Iterable[Any] | None = None
    ) -> None:
        if trainable_variables is None and not self.built:
            raise ValueError("Pass trainable_variables, or call build(variables) first.")
        variables = list(
            internals.built_on(self) if trainable_variables is None else trainable_variables
        )
        if len(grads) != len(variables):
            raise ValueError(f"Got {len(grads)} gradients for {len(variables)} variables.")
        if not variables:
            return
        self.build(variables)
        if self._under_keras_loss_scaling and replicas.is_replicated():
            # Keras has checked the first replica alone.
            parts = [keras.ops.all(keras.ops.isfinite(g)) for g in grads if g is not None]
            finite = replicas.on_all_replicas(keras.ops.all(keras.ops.stack(parts)))
            changed = variables + self.variables
            replicas.run_if(finite, lambda own: self.update(own, variables), changed, list(grads))
        else:
            self.update(list(grads), variables)

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        """Hands one step's gradients, some of which may be None, to the inner optimizer."""
        inner = self.inner_optimizer
        clips = inner.global_clipnorm or inner.clipnorm or inner.clipvalue
        if clips and not isinstance(inner, MetaOptimizer) and replicas.is_replicated():
            # Keras would clip each replica's part by itself.
            present = [gradient for gradient in gradients if gradient is not None]
            whole = iter(replicas.on_first_replica(replicas.total(present)))
            gradients = [None if gradient is None else next(whole) for gradient in gradients]
        inner.apply(gradients, variables)

    @unconverted
    def apply_gradients(self, grads_and_vars: Iterable[tuple[Value, Any]]) -> Value:
        """Applies pairs of a gradient and its variable, and returns `iterations`."""
        pairs = list(grads_and_vars)
        self.apply([gradient for gradient, _ in pairs], [variable for _, variable in pairs])
        return self.iterations

    def backward(
        self, loss_fn: Callable[[], Value], variables: Sequence[Any]
    ) -> list[tuple[Value, Any]]:
        """The pairs for `apply_gradients`. Under loss scaling the gradients are still scaled."""
        return list(zip(backend.gradients(loss_fn, self.scale_loss, variables)[1], variables))

    def minimize(self, loss_fn: Callable[[], Value], variables: Sequence[Any]) -> Value:
        """One step of a TensorFlow loop, loss scaling included. Returns the loss, unscaled."""
        loss, gradients = backend.gradients(loss_fn, self.scale_loss, variables)
        self.apply(gradients, variables)
        return loss

    def scale_loss(self, loss: Value) -> Value:
        return self.inner_optimizer.scale_loss(loss)

    def finalize_variable_values(self, var_list: Sequence[Any]) -> None:
        self.inner_optimizer.finalize_variable_values(var_list)

    # Saving

    def set_weights(self, weights: Sequence[Value]) -> None:
        shapes = [tuple(variable.shape) for variable in self.variables]
        if not self.built or shapes != [tuple(weight.shape) for weight in weights]:
            raise ValueError(
                f"set_weights needs a built optimizer, and one weight of the right shape for each "
                f"of its {len(shapes)} variables. Got {len(weights)}."
            )
        for variable, weight in zip(self.variables, weights):
            variable.assign(weight)

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        state.save(nest_of(self), self._saved, store)

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        self._saved = state.SavedState(store).restore(nest_of(self))
        for member in nest_of(self):
            if isinstance(member, MetaOptimizer):
                member.after_load()

    def after_load(self) -> None:
        """Called once Keras has restored the variables, for state that Python mirrors."""

    def __dir__(self) -> list[str]:
        # Keras saves each optimizer that dir() shows. It would store the inner one again, and on
        # loading skip it if it is not built yet.
        return [name for name in super().__dir__() if name != "inner_optimizer"]

    def options(self) -> dict[str, Any]:
        """The arguments of this kind's `__init__`, besides the inner optimizer and the name."""
        _, *parameters = inspect.signature(type(self)).parameters.values()
        named = (p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return {name: getattr(self, name) for name in named if name != "name"}

    def get_config(self) -> dict[str, Any]:
        return {
            "inner_optimizer": keras.saving.serialize_keras_object(self.inner_optimizer),
            "name": self.name,
            "excluded": self._excluded.get_config(),
            **self.options(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        options = dict(config)
        inner = keras.saving.deserialize_keras_object(
            options.pop("inner_optimizer"), custom_objects
        )
        name, excluded = options.pop("name"), options.pop("excluded")
        optimizer = cls(inner, **options)
        optimizer.name, optimizer._excluded = name, Selection.from_config(excluded)
        return optimizer
