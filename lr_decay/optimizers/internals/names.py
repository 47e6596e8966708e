"""The names under which checkpoints keep the variables of a nest of optimizers.

`ScheduledOptimizer.offset` is a wrapper's own. `keras.momentum.3` is a slot: what the Keras
optimizer keeps for the model's fourth variable. No name depends on the other wrappers in the nest.
"""

import collections
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import keras

from lr_decay.optimizers.internals import keras_private
from lr_decay.optimizers.internals.selection import path_of

Nest: TypeAlias = Sequence[Any]
"""Wrappers, outermost first, and last the Keras optimizer."""

KERAS = "keras"


class Named(NamedTuple):
    scope: str
    role: str
    owner: int | None
    """For a slot, the position of the model's variable."""
    variable: keras.Variable

    @property
    def key(self) -> str:
        return f"{self.scope}.{self.role}" + ("" if self.owner is None else f".{self.owner}")

    @property
    def is_moment(self) -> bool:
        """Whether the Keras optimizer would go wrong without it."""
        return self.scope == KERAS and self.role not in ("iteration", "learning_rate")


def numbered(name: str, repeats: int) -> str:
    return f"{name}_{repeats}" if repeats else name


def scopes(kinds: list[str]) -> list[str]:
    """For a nest's wrappers: each one's kind, with a number if the same kind stands inside it."""
    return [numbered(kind, kinds[depth + 1 :].count(kind)) for depth, kind in enumerate(kinds)]


def named_variables(nest: Nest) -> list[Named]:
    held = [*(wrapper.own_variables() for wrapper in nest[:-1]), nest[-1].variables]
    prefixes = [*scopes([type(wrapper).__name__ for wrapper in nest[:-1]]), KERAS]
    return [named for parts in zip(prefixes, nest, held) for named in _name(*parts)]


def slots(nest: Nest) -> dict[int, list[keras.Variable]]:
    """What changes with each variable. The moving average is left out: it follows all alike."""
    by_owner = collections.defaultdict(list)
    for _, role, owner, variable in named_variables(nest):
        if owner is not None and role != "average":
            by_owner[owner].append(variable)
    return by_owner


def _name(scope: str, optimizer: Any, variables: list[keras.Variable]) -> list[Named]:
    model = keras_private.built_on(optimizer)
    # Keras optimizers keep their slots in lists that run parallel to the model's variables.
    owners = {
        id(slot): position
        for name, slots in vars(optimizer).items()
        if isinstance(slots, list) and len(slots) == len(model) and name != "_variables"
        for position, slot in enumerate(slots)
    }
    single = {id(value) for value in vars(optimizer).values()}
    prefixes = [re.sub("[/:]", "_", path_of(variable)) + "_" for variable in model]
    named: list[Named] = []
    seen: collections.Counter[tuple[str, int | None]] = collections.Counter()
    for variable in variables:
        owner = owners.get(id(variable))
        if (
            owner is None and id(variable) not in single and scope == KERAS
        ):  # Or else their names begin with the variable's path.
            fitting = [i for i, prefix in enumerate(prefixes) if variable.name.startswith(prefix)]
            owner = max(fitting, key=lambda i: len(prefixes[i]), default=None)
        role = _role(variable.name, None if owner is None else prefixes[owner])
        named.append(Named(scope, numbered(role, seen[role, owner]), owner, variable))
        seen[role, owner] += 1
    return named


def _role(name: str, prefix: str | None) -> str:
    """A variable's name without what differs from process to process."""
    if prefix is None:
        return "variable" if re.fullmatch(r"variable_\d+", name) else name
    return name.removeprefix(prefix) if name.startswith(prefix) else "variable"
