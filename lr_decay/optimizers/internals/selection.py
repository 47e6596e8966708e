"""A choice among a model's variables that survives saving."""

import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from lr_decay.ops import unwrap
from lr_decay.schedules.arguments import check

_BIASES_AND_NORMS = ("bias", "beta", "gamma", "scale")


def path_of(variable: Any) -> str:
    return getattr(variable, "path", variable.name)


def is_bias_or_norm(variable: Any) -> bool:
    """By its rank, or by Keras's name for it, since attention's biases have two axes."""
    return len(variable.shape) < 2 or variable.name in _BIASES_AND_NORMS


def shapes_checksum(variables: Sequence[Any]) -> int:
    return zlib.crc32(repr([tuple(variable.shape) for variable in variables]).encode())


def short_path(variable: Any) -> str:
    """The names of its layer and of itself. Those above them may change when a model loads."""
    return "/".join(path_of(variable).split("/")[-2:])


def _path_from(layer: Any, variable: Any) -> str:
    parts = path_of(variable).split("/")
    is_named = layer.name in parts[:-2]
    return "/".join(parts[parts.index(layer.name) :]) if is_named else short_path(variable)


class LayerPattern(str):
    """A pattern that stands for the variables of `layer`, whatever their names are."""

    layer: Any = None


class Selection:
    """The given variables, and those whose name or path a regular expression is found in.

    Keras may name layers differently when it loads a model. So a config also records the positions
    that were chosen, and they hold for any model whose variables have the same shapes.
    """

    def __init__(
        self,
        patterns: Sequence[str] = (),
        variables: Sequence[Any] = (),
        biases_and_norms: bool = False,
    ) -> None:
        patterns = check("patterns", patterns, Sequence[str])
        self._layers = [p.layer for p in patterns if isinstance(p, LayerPattern)]
        self.patterns = [p for p in patterns if not isinstance(p, LayerPattern)]
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None
        self._variables, self._biases_and_norms = list(variables), biases_and_norms
        self._stored: dict[str, Any] | None = None
        self._resolved: list[tuple[Any, bool]] = []

    def resolve(
        self, variables: Sequence[Any], also: Callable[[Any], bool] = lambda _: False
    ) -> list[int]:
        """The positions in `variables` of those that are chosen, or that `also` accepts."""
        if self._stored and self._stored["shapes_checksum"] == shapes_checksum(variables):
            positions = list(self._stored["positions"])
        else:
            # On TensorFlow a variable may be given with or without its Keras wrapper.
            given = {id(form) for v in self._given() for form in (v, unwrap(v))}
            positions = [
                position
                for position, variable in enumerate(variables)
                if id(variable) in given or self._describes(variable) or also(variable)
            ]
        chosen = set(positions)
        self._resolved = [(v, position in chosen) for position, v in enumerate(variables)]
        return positions

    @property
    def is_of_layers(self) -> bool:
        return bool(self._layers)

    def require_a_match(self, argument: str, variables: Sequence[Any]) -> None:
        """Patterns that find nothing are a mistake, unless they did before the model was saved."""
        held = {id(form) for variable in variables for form in (variable, unwrap(variable))}
        for layer in self._layers:
            trained = [id(unwrap(weight)) in held for weight in layer.trainable_weights]
            if not layer.built or (trained and not any(trained)):
                raise ValueError(
                    f"{argument}: the layer {layer.name!r} is not one of the model's. After "
                    "load_model or clone_model, take the layers from the new model."
                )
        if self._stored or not self.patterns or any(map(self._matches, variables)):
            return
        paths = ", ".join(map(path_of, variables))
        raise ValueError(
            f"{argument}: {', '.join(map(repr, self.patterns))} matches none of {paths:.500}. If "
            "that layer is frozen for now, call optimizer.build(model.weights) before training."
        )

    def _given(self) -> list[Any]:
        return [*self._variables, *(weight for layer in self._layers for weight in layer.weights)]

    def _describes(self, variable: Any) -> bool:
        return self._matches(variable) or (self._biases_and_norms and is_bias_or_norm(variable))

    def _matches(self, variable: Any) -> bool:
        names = (variable.name, path_of(variable))
        return any(re.search(pattern, name) for pattern in self.patterns for name in names)

    def get_config(self) -> dict[str, Any]:
        if self._stored and not self._resolved:
            return self._stored
        # Keras builds a loaded optimizer for the variables that were trainable when it was saved.
        trained = [(variable, chosen) for variable, chosen in self._resolved if variable.trainable]
        tails = [*map(short_path, self._variables)]
        tails += [_path_from(layer, weight) for layer in self._layers for weight in layer.weights]
        paths = [f"(^|/){re.escape(tail)}$" for tail in tails]
        return {
            "patterns": self.patterns + paths,
            "biases_and_norms": self._biases_and_norms,
            "positions": [position for position, (_, chosen) in enumerate(trained) if chosen],
            "shapes_checksum": shapes_checksum([variable for variable, _ in trained]),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Selection":
        selection = cls(config["patterns"], (), config.get("biases_and_norms", False))
        selection._stored = config
        return selection
