"""Gives each group of variables a rate of its own, inside one update of one Keras optimizer.

The optimizer clips all gradients together, and then decays and steps each group at that group's
rate. So a group ends where a plain optimizer at that rate would take it.
"""

import collections
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import keras

from lr_decay.ops import Value
from lr_decay.optimizers.internals import backend, keras_private, names, replicas
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.selection import Selection, path_of
from lr_decay.schedules import Schedule

_STILL_AT_RATE_0 = {
    *("Adadelta", "Adafactor", "Adagrad", "Adam", "Adamax", "AdamW", "Lamb", "Lion", "Muon"),
    "Nadam",
}
_STILL_WITHOUT_MOMENTUM = {"RMSprop", "SGD"}


def _moves_at_rate_0(optimizer: Optimizer) -> bool:
    kind = type(optimizer)
    if not kind.__module__.startswith("keras."):
        return True
    if kind.__name__ in _STILL_WITHOUT_MOMENTUM:
        return optimizer.momentum != 0
    return kind.__name__ not in _STILL_AT_RATE_0


class _Group(NamedTuple):
    rate: Value
    """None for a group that never moves."""
    is_thawed: Value
    """Whether its multiplier is above 0: a bool, or a tensor in a traced step."""


class Groups:
    """Which of the model's variables each key of `lr_multipliers` stands for."""

    def __init__(self, optimizer: Optimizer, keys: Sequence[str]) -> None:
        self._optimizer = optimizer
        self.selections = [Selection([key]) for key in keys]
        self._divides_by_rate = isinstance(optimizer, keras.optimizers.Ftrl)
        self.are_needed = bool(keys) or self._divides_by_rate

    def assign(self, multipliers: Mapping[str, Any], variables: Sequence[Any]) -> list[str | None]:
        """Each variable's key, or None. A variable that two layers share goes with the first."""
        keys: list[str | None] = [None] * len(variables)
        for (key, factor), selection in zip(multipliers.items(), self.selections):
            selection.require_a_match("lr_multipliers", variables)
            for position in selection.resolve(variables):
                first = keys[position] = keys[position] or key
                is_shared = selection.is_of_layers and hasattr(first, "layer")
                if multipliers[first] != factor and not is_shared:
                    raise ValueError(
                        f"lr_multipliers: {path_of(variables[position])} matches {first!r} and "
                        f"{key!r}, which has a different factor."
                    )
        return keys

    def build(self, multipliers: Mapping[str, Any], variables: Sequence[Any]) -> None:
        self._keys = self.assign(multipliers, variables)
        self._slots = names.slots([self._optimizer]) if self._divides_by_rate else {}

    @contextlib.contextmanager
    def at_their_rates(
        self, rate: Value, multipliers: Mapping[str, Any], factors: Mapping[str, Value]
    ) -> Iterator[None]:
        """For one update. `factors` are the `multipliers`' values at this step."""
        groups: dict[str | None, _Group] = {None: _Group(rate, True)}
        for key, factor in factors.items():
            stays_out = not isinstance(multipliers[key], Schedule) and factor == 0
            groups[key] = _Group(None if stays_out else rate * factor, factor > 0)

        def decay(variables: list[Any]) -> None:
            for group, members in self._split(groups, variables):
                keras_private.decay_weights(
                    self._optimizer, [variables[i] for i in members], group.rate
                )

        def step(gradients: list[Value], variables: list[Any], _: Value) -> None:
            # Nadam advances a product in each call, which must happen once in an update.
            shared = [(variable, backend.copy_of(variable)) for variable in self._shared_state()]
            for group, members in self._split(groups, variables):
                for variable, value in shared:
                    variable.assign(value)
                self._step(group, [gradients[i] for i in members], [variables[i] for i in members])

        with contextlib.ExitStack() as stack:
            stack.enter_context(keras_private.updates_replaced(self._optimizer, decay, step))
            # Keras applies constraints last, to every variable.
            for own_key, variable in zip(self._keys, keras_private.built_on(self._optimizer)):
                if variable.constraint and variable.trainable:
                    is_thawed = groups[own_key].is_thawed
                    stack.enter_context(replicas.undone_unless(is_thawed, [variable]))
            yield

    def _split(
        self, groups: Mapping[str | None, _Group], variables: list[Any]
    ) -> list[tuple[_Group, list[int]]]:
        members = collections.defaultdict(list)
        for index, variable in enumerate(variables):
            members[self._keys[keras_private.position_of(self._optimizer, variable)]].append(index)
        return [(groups[key], own) for key, own in members.items() if groups[key].rate is not None]

    def _shared_state(self) -> list[keras.Variable]:
        held = {id(value) for value in vars(self._optimizer).values()}
        return [variable for variable in self._optimizer.variables[2:] if id(variable) in held]

    def _step(self, group: _Group, gradients: list[Value], variables: list[Any]) -> None:
        counts, changed = group.is_thawed, variables
        if self._divides_by_rate:
            positions = [keras_private.position_of(self._optimizer, v) for v in variables]
            counts = group.rate > 0
            changed = [*variables, *(slot for p in positions for slot in self._slots[p])]
        elif not _moves_at_rate_0(self._optimizer):
            counts = True
        with replicas.undone_unless(counts, changed):
            keras_private.step_weights(self._optimizer, gradients, variables, group.rate)
