"""The private members of Keras and TensorFlow that the optimizers touch. None has a public twin."""

import contextlib
import re
import sys
import typing
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TypeAlias, TypeVar

import keras
from keras.src.backend.common import stateless_scope

Optimizer: TypeAlias = keras.optimizers.Optimizer
Kind = TypeVar("Kind")

in_stateless_scope = stateless_scope.in_stateless_scope


def rate_source(optimizer: Optimizer) -> Any:
    """The variable, schedule or callable that `optimizer.learning_rate` evaluates."""
    return optimizer._learning_rate


def call_counter(optimizer: Optimizer) -> keras.Variable:
    """The variable behind `iterations`. Under Keras's accumulation it counts batches."""
    return optimizer._iterations


def own_tensor(value: Any) -> Any:
    """`unwrap` in a tenth of the time on torch, where not `in_stateless_scope`."""
    return getattr(value, "_value", value)


def built_on(optimizer: Optimizer) -> list[Any]:
    """The model's variables that `optimizer` was built for."""
    while inner := vars(optimizer).get("inner_optimizer"):
        optimizer = inner
    return list(vars(optimizer).get("_built_on", optimizer._trainable_variables))


def average_only_the_trained(optimizer: Optimizer) -> list[tuple[Any, keras.Variable]]:
    """Narrows the two lists that the moving average goes by, and returns their pairs."""
    own = vars(optimizer)
    variables = own.setdefault("_built_on", optimizer._trainable_variables)
    averages = own.setdefault("_all_averages", optimizer._model_variables_moving_average)
    pairs = [pair for pair in zip(variables, averages) if pair[0].trainable]
    own["_trainable_variables"] = [variable for variable, _ in pairs]
    own["_model_variables_moving_average"] = [average for _, average in pairs]
    return pairs


def new_twin(optimizer: Optimizer) -> Optimizer:
    """An optimizer like this one and built for the same variables, which has never trained."""
    strategy = getattr(optimizer, "_distribution_strategy", None)
    with strategy.scope() if strategy else contextlib.nullcontext():
        twin = type(optimizer).from_config(optimizer.get_config())
        twin.build(built_on(optimizer))
    return twin


def own_variables(optimizer: Optimizer) -> list[keras.Variable]:
    """Its variables without those of any optimizer inside it, the counter and the rate first."""
    return list(optimizer._variables)


def position_of(optimizer: Optimizer, variable: Any) -> int:
    """The index in `built_on` of `variable`, or of the mirrored variable that it is a copy of."""
    return optimizer._get_variable_index(variable)


def is_known(optimizer: Optimizer, variable: Any) -> bool:
    return optimizer._var_key(variable) in optimizer._trainable_variables_indices


def is_lent_to_jax(optimizer: Optimizer) -> bool:
    """Whether `fit` has emptied the variables. Reading one would quietly give its initial value."""
    return optimizer._iterations._value is None


def in_running_jax_step(model: keras.Model, index: int) -> Any:
    """The value of `model.optimizer.variables[index]`, without fetching all that `fit` holds."""
    return model._jax_state["optimizer_variables"][index]


def is_excluded_by(optimizer: Optimizer, variable: Any) -> bool:
    """Whether the Keras optimizer's own `exclude_from_weight_decay` was given `variable`."""
    pattern = vars(optimizer).get("_exclude_from_weight_decay_pattern")
    keys = vars(optimizer).get("_exclude_from_weight_decay", ())
    return optimizer._var_key(variable) in keys or bool(
        pattern and re.search(pattern, variable.name)
    )


def muon_leaves_to_adam(optimizer: Optimizer, variable: Any) -> bool:
    return hasattr(optimizer, "adam_weight_decay") and optimizer._should_use_adamw(variable)


def copy_exclusions(source: Optimizer, target: Optimizer) -> None:
    for name in ("_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern"):
        if name in vars(source):
            vars(target)[name] = vars(source)[name]


def inner_store(store: Any) -> Any:
    """What a weights file holds for the optimizer inside that of `store`, which is then spent."""
    return store.get(f"{store._h5_entry_path}/inner_optimizer")


class SharesMovingAverages:
    """`SwapEMAWeights` looks for the averages only one wrapper deep, under these names."""

    inner_optimizer: Optimizer

    @property
    def _trainable_variables(self) -> list[Any]:
        return self.inner_optimizer._trainable_variables

    @_trainable_variables.setter
    def _trainable_variables(self, variables: list[Any]) -> None:
        pass  # Keras's `build` gives every member of the nest the same.

    @property
    def _model_variables_moving_average(self) -> list[keras.Variable]:
        return self.inner_optimizer._model_variables_moving_average


# Loans

_ABSENT = object()
_loans: dict[tuple[int, str], list[list[Any]]] = {}
"""By object and attribute: the attribute's own value, then each loan in force."""


@contextlib.contextmanager
def lent(borrower: object, **attributes: Any) -> Iterator[None]:
    """Sets attributes for one call only, so that no tensor reaches a config or a checkpoint.

    Replicas take turns on threads, so their loans overlap and may end in any order.
    """
    own, boxes = vars(borrower), {name: [value] for name, value in attributes.items()}
    for name, box in boxes.items():
        _loans.setdefault((id(borrower), name), [[own.get(name, _ABSENT)]]).append(box)
    own.update(attributes)
    try:
        yield
    finally:
        for name, box in boxes.items():
            key = id(borrower), name
            left = _loans[key] = [other for other in _loans[key] if other is not box]
            own[name] = left[-1][0]
            if len(left) == 1:
                del _loans[key]
                if own[name] is _ABSENT:
                    del own[name]


def rate_replaced(optimizer: Optimizer, rate: Any) -> contextlib.AbstractContextManager[None]:
    """Lends a tensor as the rate; or None, for which `get_config` reports a plain number."""
    return lent(optimizer, _learning_rate=rate)


def all_reduce_skipped(optimizer: Optimizer) -> contextlib.AbstractContextManager[None]:
    """For gradients that have been summed over the replicas already."""
    return lent(optimizer, _all_reduce_sum_gradients=list)


def updates_replaced(
    optimizer: Optimizer, decay: Callable[..., None], step: Callable[..., None]
) -> contextlib.AbstractContextManager[None]:
    """Has `apply` call these, once it has clipped, in place of the two functions below."""
    return lent(optimizer, _apply_weight_decay=decay, _backend_update_step=step)


def decay_weights(optimizer: Optimizer, variables: list[Any], rate: Any) -> None:
    if decayed := [variable for variable in variables if optimizer._use_weight_decay(variable)]:
        with rate_replaced(optimizer, rate):
            type(optimizer)._apply_weight_decay(optimizer, decayed)


def step_weights(
    optimizer: Optimizer, gradients: list[Any], variables: list[Any], rate: Any
) -> None:
    with rate_replaced(optimizer, rate):
        type(optimizer)._backend_update_step(optimizer, gradients, variables, rate)


# Callers. Keras gives an optimizer or a callback no handle on the object that drives it.


def caller(kind: type[Kind]) -> Kind | None:
    """The nearest object of that kind with one of its framework's methods on the call stack."""
    return next(_objects_above(sys._getframe(1), kind), None)


def callers(kind: type[Kind]) -> list[Kind]:
    """All such objects on any thread, since a replica runs on a thread of its own."""
    # A variable that held this very frame would be a cycle, and keep all of `fit`'s data alive.
    return [found for top in sys._current_frames().values() for found in _objects_above(top, kind)]


def _objects_above(frame: FrameType | None, kind: type[Kind]) -> Iterator[Kind]:
    package = kind.__module__.partition(".")[0] + "."
    while frame:
        # Reading a frame's locals keeps them alive, so the user's frames are left unread.
        is_theirs = frame.f_globals.get("__name__", "").startswith(package)
        is_method = is_theirs and frame.f_code.co_varnames[:1] == ("self",)
        if is_method and kind in type(found := frame.f_locals.get("self")).__mro__:
            yield typing.cast(Kind, found)
        frame = frame.f_back


def forget_traces(function: Any) -> None:
    """Has a `tf.function` trace again. TensorFlow's only public way is to make a new one."""
    function._function_cache.clear()


def _callers_caller() -> str:
    return sys._getframe(3).f_code.co_name


def jax_step_is_next() -> bool:
    """Asked by a getter: whether JAX's `fit` has called it to take the variables for a step."""
    return _callers_caller() == "_get_jax_state"


def is_asked_for_a_plain_jax_step() -> bool:
    """Asked by a getter: whether the variables are for the state of Keras's own `train_step`."""
    askers = ("_get_jax_state", "_get_state_sharding_spec", "_purge_model_variables")
    return _callers_caller() in askers and has_plain_step(caller(keras.Model))


def has_plain_step(model: Any) -> bool:
    return type(model).train_step is keras.Model.train_step


def is_asked_for_orbax() -> bool:
    """Asked by a getter: whether the variables are about to be written as a state tree."""
    return _callers_caller() == "get_state_tree"


def is_set_from_a_tree() -> bool:
    """Asked by a setter: whether the value comes from a state tree, which is matched by path."""
    return _callers_caller() == "_assign_variable_values"


def jax_step_is_over() -> bool:
    """Asked by a setter: whether JAX's `fit` has called it to hand the variables back."""
    return _callers_caller() in ("state_sync", "jax_state_sync")
