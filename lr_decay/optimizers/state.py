"""The variables of a nest of optimizers, in and out of Keras's weights files."""

import warnings
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import keras
import numpy as np

from lr_decay.optimizers import backend, internals

Nest = Sequence[keras.optimizers.Optimizer]
_BUILT = "built"


def _named_variables(nest: Nest) -> dict[str, keras.Variable]:
    return {
        f"{depth}-{type(optimizer).__name__}-{index}": variable
        for depth, optimizer in enumerate(nest)
        for index, variable in enumerate(internals.own_variables(optimizer))
    }


def save(nest: Nest, loaded: "SavedState | None", store: MutableMapping[str, Any]) -> None:
    """Writes the nest's variables, and what was `loaded` for those that it has yet to create."""
    store[_BUILT] = np.int8(nest[0].built or loaded is not None)
    for name, variable in _named_variables(nest).items():
        store[name] = backend.to_numpy(variable)
    for name, value in loaded._waiting.items() if loaded else ():
        store[name] = value


class SavedState:
    """Values from a file. Those of variables that `build` has yet to create wait here for it."""

    def __init__(self, store: Mapping[str, Any]) -> None:
        self._waiting = {name: np.asarray(store[name][...]) for name in list(store.keys())}
        self._was_built = bool(self._waiting.pop(_BUILT, True))
        self._assigned: set[str] = set()

    def restore(self, nest: Nest) -> "SavedState | None":
        """Assigns all that can be, or nothing on a mismatch. Returns itself if some must wait."""
        if not self._waiting and not self._assigned:
            warnings.warn("The file holds no optimizer state, so none is restored.", stacklevel=2)
            return None
        variables = {n: v for n, v in _named_variables(nest).items() if n not in self._assigned}
        self._check(variables, nest)
        for name in variables.keys() & self._waiting.keys():
            backend.assign_now(variables[name], self._waiting.pop(name))
            self._assigned.add(name)
        return self if self._waiting else None

    def _check(self, variables: dict[str, keras.Variable], nest: Nest) -> None:
        def unmatched(name: str) -> bool:
            if name not in variables:
                return nest[0].built
            if name not in self._waiting:
                return self._was_built or name.endswith("-0")
            return tuple(variables[name].shape) != self._waiting[name].shape

        if names := sorted(filter(unmatched, {*variables, *self._waiting})):
            kinds = "(".join(type(optimizer).__name__ for optimizer in nest) + ")" * (len(nest) - 1)
            raise ValueError(
                f"The saved optimizer state does not fit {kinds}: it differs at {names[0]}. "
                "The schedule would start again. Build the optimizer as it was saved; or load the "
                "weights before compile, and pass the step to go on from as the optimizer's offset."
            )
