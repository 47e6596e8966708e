"""A nest of optimizers in and out of Keras's weights files, by the names in `names`."""

import dataclasses
import warnings
import zlib
from collections.abc import Mapping, MutableMapping
from typing import Any

import keras
import numpy as np

from lr_decay.ops import unwrap
from lr_decay.optimizers.internals import backend, format_1, keras_private, names
from lr_decay.optimizers.internals.names import KERAS, Named, Nest
from lr_decay.optimizers.internals.selection import short_path
from lr_decay.optimizers.internals.variables import Text, as_bytes, from_bytes

FORMAT_VERSION = 2
_HEADER = "lr_decay"
_SAME_MOMENTS = {"AdamW": "Adam", "Lamb": "Adam"}


class MismatchError(ValueError):
    """The saved moments are not those of this Keras optimizer and this model."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The saved optimizer state does not fit: {cause}. The schedule would start again. "
            "Build the optimizer as it was saved. Or, to start with new moments, pass the step to "
            "go on from as its offset, and load the weights before compile."
        )


def traits(optimizer: keras.optimizers.Optimizer) -> dict[str, Any]:
    """What must agree, besides the variables, for one Keras optimizer's state to fit another."""
    steps = optimizer.gradient_accumulation_steps
    return {"class": type(optimizer).__name__, "gradient_accumulation_steps": steps}


def check_traits(saved: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    for trait, value in saved.items():
        if _SAME_MOMENTS.get(value, value) != _SAME_MOMENTS.get(own[trait], own[trait]):
            raise MismatchError(f"its {trait} was {value}, and is now {own[trait]}")


def save(nest: Nest, waiting: "SavedState | None", store: MutableMapping[str, Any]) -> None:
    """Writes the nest's variables, and what is `waiting` for those that it has yet to create."""
    model = [_fingerprint(variable) for variable in keras_private.built_on(nest[-1])]
    header = {"traits": traits(nest[-1]), "built": nest[-1].built, "model": model}
    values = {named.key: named.variable for named in names.named_variables(nest)}
    if waiting:
        header, values = waiting.header, values | waiting.values
    store[_HEADER] = as_bytes({**header, "format_version": FORMAT_VERSION})
    for key, value in values.items():
        store[key] = as_bytes(value.data) if isinstance(value, Text) else backend.to_numpy(value)


def _fingerprint(variable: Any) -> dict[str, Any]:
    with backend.outside_traces():
        start = backend.to_numpy(keras.ops.reshape(unwrap(variable), [-1])[:16])
    shape, trainable = list(variable.shape), bool(variable.trainable)
    sample = zlib.crc32(start.tobytes())
    return {"name": short_path(variable), "shape": shape, "trainable": trainable, "sample": sample}


def _start_afresh(nest: Nest, entries: list[Named]) -> None:
    """What a file lacks must not stay as an earlier run of this very optimizer has left it."""
    for entry in entries:
        if entry.scope == "GradientMerge":
            backend.assign_now(entry.variable, np.zeros(tuple(entry.variable.shape), np.int32))
    stale = [entry for entry in entries if entry.is_moment]
    if stale and any(backend.to_numpy(entry.variable).any() for entry in stale):
        with backend.outside_traces():
            fresh = {
                n.key: n.variable for n in names.named_variables([keras_private.new_twin(nest[-1])])
            }
        for entry in stale:
            backend.assign_now(entry.variable, backend.to_numpy(fresh[entry.key]))


def _contents(store: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {key: np.asarray(store[key][...]) for key in list(store.keys())}


@dataclasses.dataclass
class SavedState:
    """Values from a file. Those of variables that `build` has yet to create wait here for it."""

    header: dict[str, Any]
    values: dict[str, np.ndarray]
    _restored: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def read(cls, store: Mapping[str, Any]) -> "SavedState | None":
        values = _contents(store)
        if not values:
            warnings.warn("The file holds no optimizer state, so none is restored.", stacklevel=2)
            return None
        if _HEADER not in values:
            return cls(*format_1.migrate(values, _contents(keras_private.inner_store(store))))
        header = from_bytes(values.pop(_HEADER))
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"The optimizer state has format {header['format_version']}, and this release of "
                f"lr_decay reads up to {FORMAT_VERSION}."
            )
        return cls(header, values)

    def restore(self, nest: Nest) -> "SavedState | None":
        """Assigns all that can be, or nothing on a mismatch. Returns itself if some must wait.

        A wrapper that the file lacks starts afresh, and one that the nest lacks is passed over.
        """
        check_traits(self.header["traits"], traits(nest[-1]))
        has_moments = nest[-1].built and self.header["built"]
        named = names.named_variables(nest)
        pairs = list(zip(named, self._keys(nest, named, has_moments)))
        if has_moments:
            self._check_moments(pairs)
        _start_afresh(nest, [entry for entry, key in pairs if self._lacks(entry, key)])
        for entry, key in pairs:
            if entry.key not in self._restored:
                self._assign(entry, self.values.pop(key, None) if key else None)
        return self if self.header["built"] and not nest[-1].built else None

    def without_moments(self) -> "SavedState":
        """The step and the wrappers' scalars alone, which fit any nest."""
        kept = {
            key: value
            for key, value in self.values.items()
            if key == f"{KERAS}.iteration" or not key.startswith((KERAS, "GradientMerge"))
        }
        return SavedState({"traits": {}, "built": False, "model": []}, kept, self._restored)

    def _lacks(self, entry: Named, key: str | None) -> bool:
        return entry.key not in self._restored and key not in self.values

    def _assign(self, entry: Named, value: np.ndarray | None) -> None:
        if isinstance(entry.variable, Text):
            entry.variable.load("file", {} if value is None else from_bytes(value))
        elif value is not None and value.shape == tuple(entry.variable.shape):
            backend.assign_now(entry.variable, value)
        else:
            return
        self._restored.add(entry.key)

    def _keys(self, nest: Nest, named: list[Named], has_moments: bool) -> list[str | None]:
        """The file's key for each variable, or None for a slot of one that was not trained then."""
        if self.header["model"] is None:
            return format_1.keys(named, self.values, has_moments)
        places: dict[int | None, int | None] = {None: None}
        if has_moments and any(entry.owner is not None for entry in named):
            places.update(self._places(keras_private.built_on(nest[-1])))
        return [n._replace(owner=places[n.owner]).key if n.owner in places else None for n in named]

    def _places(self, variables: list[Any]) -> list[tuple[int, int]]:
        """Each variable's position now and in the file. Freezing a layer shifts the others."""
        saved, now = self.header["model"], [_fingerprint(variable) for variable in variables]
        by_name = {variable["name"]: place for place, variable in enumerate(saved)}
        named = [(i, by_name[v["name"]]) for i, v in enumerate(now) if v["name"] in by_name]
        named = named if len(by_name) == len(saved) else []

        def have_same_values(pairs: list[tuple[int, int]]) -> bool:
            return all(
                now[position]["sample"] == saved[place]["sample"] for position, place in pairs
            )

        # Keras numbers layers' names by the process, so the order is trusted before the names.
        trained = [place for place, variable in enumerate(saved) if variable["trainable"]]
        for places in (trained, range(len(saved))):
            if [saved[place]["shape"] for place in places] == [v["shape"] for v in now]:
                ordered = list(enumerate(places))
                is_other_layer = named and have_same_values(named) and not have_same_values(ordered)
                return named if is_other_layer else ordered
        if not named:
            raise MismatchError(f"its {len(saved)} variables are not the model's {len(now)}")
        return named

    def _check_moments(self, pairs: list[tuple[Named, str | None]]) -> None:
        for entry, key in pairs:
            if key and entry.is_moment and entry.key not in self._restored:
                shape = tuple(entry.variable.shape)
                if key not in self.values or self.values[key].shape != shape:
                    raise MismatchError(f"it has no {entry.role} of shape {shape}")
        roles = {key.split(".")[1] for entry, key in pairs if key and entry.scope == KERAS}
        for scope, role, *_ in (key.split(".") for key in self.values):
            if scope == KERAS and role not in {*roles, "iteration", "learning_rate"}:
                raise MismatchError(f"this optimizer has no use for its {role}")
