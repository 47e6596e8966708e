"""A choice among a model's variables that survives saving."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

from lr_decay.ops import unwrap
from lr_decay.schedules.arguments import check


def path_of(variable: Any) -> str:
    return getattr(variable, "path", variable.name)


class Selection:
    """The given variables, and those whose name or path a regular expression is found in.

    Keras may name layers differently when it loads a model. So a config also records the positions
    that were chosen, and they hold for any model whose variables have the same shapes.
    """

    def __init__(self, patterns: Sequence[str] = (), variables: Sequence[Any] = ()) -> None:
        self.patterns = list(check("patterns", patterns, Sequence[str]))
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None
        self._variables = list(variables)
        self._positions: list[int] = []
        self._shapes_checksum: int | None = None

    def __bool__(self) -> bool:
        return bool(self.patterns or self._variables or self._positions)

    def resolve(self, variables: Sequence[Any]) -> list[int]:
        """The positions in `variables` of those that are chosen."""
        checksum = zlib.crc32(repr([tuple(variable.shape) for variable in variables]).encode())
        if checksum != self._shapes_checksum:
            self._shapes_checksum = checksum
            self._positions = [i for i, variable in enumerate(variables) if self._takes(variable)]
        return self._positions

    def _takes(self, variable: Any) -> bool:
        names = (variable.name, path_of(variable))
        if any(re.search(pattern, name) for pattern in self.patterns for name in names):
            return True
        # On TensorFlow a variable may be given with or without its Keras wrapper.
        return any(given is variable or given is unwrap(variable) for given in self._variables)

    def get_config(self) -> dict[str, Any]:
        paths = [f"^{re.escape(path_of(variable))}$" for variable in self._variables]
        return {
            "patterns": self.patterns + paths,
            "positions": self._positions,
            "shapes_checksum": self._shapes_checksum,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Selection":
        selection = cls(config["patterns"])
        selection._positions = list(config["positions"])
        selection._shapes_checksum = config["shapes_checksum"]
        return selection
