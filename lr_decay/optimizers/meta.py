"""The base of optimizers that wrap another."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

import keras

from lr_decay.ops import Value, unconverted
from lr_decay.optimizers.internals import backend, keras_private, replicas, settings
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.saving import SavedWrapper
from lr_decay.optimizers.internals.selection import Selection
from lr_decay.optimizers.internals.variables import Dial, Text
from lr_decay.optimizers.internals.wrapper import nest_of, setting_up
from lr_decay.optimizers.strategy import Strategy, Switch
from lr_decay.schedules.arguments import check

Kind = TypeVar("Kind")

_UNKNOWN_VARIABLE = (
    "The optimizer was built without a variable that is trained now. To thaw layers later, call "
    "optimizer.build(model.weights) before the first fit, and resume from .weights.h5 files. Or "
    "compile with a new optimizer."
)


def find(optimizer: Optimizer, kind: type[Kind]) -> Kind | None:
    """The outermost optimizer of that kind in `optimizer`'s nest, or None.

    >>> find(MetaOptimizer(keras.optimizers.SGD(momentum=0.5)), keras.optimizers.SGD).momentum
    0.5
    """
    return next((member for member in nest_of(optimizer) if isinstance(member, kind)), None)


def with_gradients(gradients: list[Value], variables: list[Any]) -> tuple[list[Value], list[Any]]:
    """Both lists, without the variables whose gradient is None."""
    pairs = [pair for pair in zip(gradients, variables) if pair[0] is not None]
    if not pairs:
        raise ValueError("No gradients provided for any variable.")
    return [gradient for gradient, _ in pairs], [variable for _, variable in pairs]


def _apply_on_a_replica(optimizer: Optimizer, gradients: list[Value], variables: list[Any]) -> None:
    with contextlib.ExitStack() as stack:
        stack.enter_context(replicas.advising_on_accumulation(optimizer))
        if optimizer.global_clipnorm or optimizer.clipnorm or optimizer.clipvalue:
            # Keras would clip each replica's part by itself.
            gradients, variables = with_gradients(gradients, variables)
            gradients = replicas.total(gradients)
            stack.enter_context(replicas.handing_on_totals(optimizer))
        optimizer.apply(gradients, variables)


class MetaOptimizer(SavedWrapper):
    """The base of optimizers that wrap another. Subclass it to add a kind of your own.

    The outermost wrapper answers for the whole nest: the settings of all that it wraps can be read
    and set on it, and it saves their variables by name.

    A kind overrides `update`, and `create_variables` if it has state. It keeps each argument of its
    `__init__` after the first in an attribute of the same name, from which the config is made. To
    join a `Strategy` it also sets `white_list`, `black_list` and `cannot_apply`.

    Args:
        inner_optimizer: A Keras optimizer, or another wrapper.
        name: By default the class's, in snake case.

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
    def cannot_apply(cls, optimizer: Optimizer, strategy: Strategy) -> str | None:
        """Why this kind cannot be used with that Keras optimizer and strategy, if it cannot."""
        return None

    def __init__(self, inner_optimizer: Optimizer, name: str | None = None) -> None:
        base = nest_of(check("inner_optimizer", inner_optimizer, Optimizer))[-1]
        if isinstance(inner_optimizer, keras.optimizers.LossScaleOptimizer):
            raise ValueError(
                f"Loss scaling must be outermost: put it around {type(self).__name__}."
            )
        if reason := self.cannot_apply(base, Strategy()):
            raise ValueError(f"{type(self).__name__} cannot apply: {reason}")
        super().__init__(inner_optimizer, name)

    @property
    def variables(self) -> list[keras.Variable]:
        self._settle_all()
        own = [variable for wrapper in self._wrappers for variable in wrapper.own_variables()]
        dials, texts = ([v for v in own if isinstance(v, kind)] for kind in (Dial, Text))
        moving = [v for v in own if not isinstance(v, Dial | Text)] + nest_of(self)[-1].variables
        self._saves += keras_private.is_asked_for_orbax()
        if backend.NAME != "jax":
            return moving + dials + texts
        if keras_private.jax_step_is_next():
            self._before_jax_step(keras_private.caller(keras.Model))
        if not keras_private.is_asked_for_a_plain_jax_step():
            return moving + dials + texts
        # Each array costs the step time. Keras zips the lists, so the last ones can be left off.
        return moving + dials if any(dial.is_in_use() for dial in dials) else moving

    def _before_jax_step(self, model: Any) -> None:
        """Raises now what the step would. Once JAX holds the weights, an error loses them."""
        self._traces.note_jax_model(model)
        if keras_private.has_plain_step(model):
            self._trained(len(model.trainable_variables))
        self._before_update()

    @property
    def strategy(self) -> Strategy:
        """The strategy in force."""
        fields: dict[str, Any] = {"extra": {}}
        for wrapper in self._wrappers:
            if wrapper._is_ours():
                fields |= wrapper._strategy_fields()
            else:
                fields["extra"][type(wrapper)] = wrapper._switch()
        return Strategy(**fields)

    def _strategy_fields(self) -> dict[str, Any]:
        return {}

    def _switch(self) -> Switch:
        parameters = settings.parameters_of(type(self))
        return {k: v for k, v in self.options().items() if v != parameters[k].default} or True

    # Building

    @setting_up
    def build(self, variables: Sequence[Any]) -> None:
        if self.built:
            return
        variables, inner = list(variables), self.inner_optimizer
        if not isinstance(inner, MetaOptimizer):
            variables = self._build_keras_optimizer(variables)
        else:
            inner.build(variables)
            variables = keras_private.built_on(inner)
        with keras_private.lent(self, use_ema=False, gradient_accumulation_steps=None):
            Optimizer.build(self, variables)
        self.create_variables(variables)
        self._restore_what_waits()

    def _build_keras_optimizer(self, variables: list[Any]) -> list[Any]:
        inner = self.inner_optimizer
        variables = keras_private.built_on(inner) if inner.built else variables
        self._spared = frozenset(self.spared(variables))
        if not inner.built:
            inner.exclude_from_weight_decay(var_list=[variables[i] for i in self._spared])
            inner.build(variables)
        self._averages.refresh()
        return variables

    def create_variables(self, variables: Sequence[Any]) -> None:
        """Creates the state that depends on the model's `variables`. Scalars go in `__init__`."""

    def exclude_from_weight_decay(
        self,
        var_list: Sequence[Any] | None = None,
        var_names: Sequence[str] | None = None,
        biases_and_norms: bool = False,
    ) -> None:
        """Spares variables from every kind of weight decay.

        Args:
            var_list: The variables themselves.
            var_names: Regular expressions, searched for in each variable's name and path.
            biases_and_norms: Whether to spare all biases and the scales of normalization layers.
        """
        if nest_of(self)[-1].built:
            raise ValueError("Exclude variables from weight decay before the optimizer is built.")
        self._wrappers[-1]._excluded = Selection(var_names or (), var_list or (), biases_and_norms)

    def spared(self, variables: Sequence[Any]) -> list[int]:
        """The positions of those `variables` that no weight decay touches."""
        excluded, inner = self._wrappers[-1]._excluded, nest_of(self)[-1]
        excluded.require_a_match("exclude_from_weight_decay", variables)
        return excluded.resolve(variables, functools.partial(keras_private.is_excluded_by, inner))

    # Updating

    @unconverted
    def apply(
        self, grads: Sequence[Value], trainable_variables: Iterable[Any] | None = None
    ) -> None:
        if trainable_variables is None and not self.built:
            raise ValueError("Pass trainable_variables, or call build(variables) first.")
        variables = list(
            keras_private.built_on(self) if trainable_variables is None else trainable_variables
        )
        if len(grads) != len(variables):
            raise ValueError(f"Got {len(grads)} gradients for {len(variables)} variables.")
        if not variables:
            return
        if not self.built:
            self.build(variables)
        self._before_update()
        self._traces.note_update()
        try:
            self.update(list(grads), variables)
        except Exception as error:
            # Keras looks for unknown variables in every update, and gives no advice.
            if not all(keras_private.is_known(self, variable) for variable in variables):
                raise ValueError(_UNKNOWN_VARIABLE) from error
            raise

    def _before_update(self) -> None:
        """Raises if the state that was loaded cannot be trained on."""
        self._require_fitting_state()
        if isinstance(self.inner_optimizer, MetaOptimizer):
            self.inner_optimizer._before_update()
        else:
            self._averages.refresh()

    def update(self, gradients: list[Value], variables: list[Any]) -> None:
        """Hands one step's gradients, some of which may be None, to the inner optimizer."""
        inner = self.inner_optimizer
        if isinstance(inner, MetaOptimizer):
            inner.update(gradients, variables)
        elif replicas.is_replicated():
            _apply_on_a_replica(inner, gradients, variables)
        else:
            inner.apply(gradients, variables)

    def changed_by_update(self, variables: Sequence[Any]) -> list[Any]:
        """All that an update of `variables` may assign to, and the state that it reads."""
        waiting = [variable for variable in keras_private.built_on(self) if variable.trainable]
        state = [variable for variable in self.variables if not isinstance(variable, Text)]
        return list({id(v): v for v in (*variables, *waiting, *state)}.values())

    def stateless_apply(
        self, optimizer_variables: list[Value], grads: list[Value], trainable_variables: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        """Keras's, but layers may have been frozen since the optimizer was built."""
        own = self.variables
        if all(isinstance(variable, Dial | Text) for variable in own[len(optimizer_variables) :]):
            own = own[: len(optimizer_variables)]
        if backend.NAME == "tensorflow" or not self.built or len(optimizer_variables) != len(own):
            return Optimizer.stateless_apply(self, optimizer_variables, grads, trainable_variables)
        trained = self._trained(len(trainable_variables))
        mapping = [*zip(trained, trainable_variables), *zip(own, optimizer_variables)]
        with keras.StatelessScope(state_mapping=mapping) as scope:
            self.apply(grads, trained)
        return tuple([scope.get_current_value(v) for v in part] for part in (trained, own))  # type: ignore[return-value]

    def _trained(self, count: int) -> list[Any]:
        """The variables that JAX has values for, of which it passes only the `count`."""
        trained = [variable for variable in keras_private.built_on(self) if variable.trainable]
        if len(trained) != count:
            raise ValueError(_UNKNOWN_VARIABLE)
        return trained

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
        inner = self.inner_optimizer
        if isinstance(inner, MetaOptimizer) or not inner.use_ema:
            inner.finalize_variable_values(var_list)
        elif not keras_private.is_lent_to_jax(inner) and backend.to_numpy(inner.iterations):
            # Before the first update the average is all zeros.
            self._averages.refresh()
            inner.finalize_variable_values(var_list)
            # Each weight now shares its average's buffer, which a JAX step cannot take twice.
            for variable in var_list if backend.NAME == "jax" else ():
                variable.assign(backend.copy_of(variable))
