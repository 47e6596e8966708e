"""YAML 1.2, of which JSON is a part, to and from plain data, within limits."""

import dataclasses
import io
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from lr_decay.config.data import MAX_DEPTH
from lr_decay.config.errors import ConfigError

MAX_BYTES = 2**20
MAX_VALUES = 50_000


def _yaml() -> YAML:
    # The C parser reads YAML 1.1.
    return YAML(typ="safe", pure=True)


def parse(text: bytes) -> Any:
    if len(text) > MAX_BYTES:
        raise ConfigError(f"larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        _check_expanded_size(text)
        return _yaml().load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line
        cause = ", ".join(filter(None, (error.context, error.problem)))
        # The fault is often on the line before, and repr shows characters that an editor hides.
        near = b"\n".join(text.splitlines()[max(line - 1, 0) : line + 1]).decode(errors="replace")
        raise ConfigError(f"line {line + 1}: {cause:.300}, near {near!r:.200}") from None
    except YAMLError as error:
        raise ConfigError(f"not UTF-8 text: {str(error).splitlines()[0]}") from None


def dump(data: Any) -> str:
    yaml, text = _yaml(), io.StringIO()
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(data, text)
    return text.getvalue()


@dataclasses.dataclass
class _Extent:
    """How many values a node holds and how deep it goes, once its aliases are expanded."""

    anchor: str | None = None
    values: float = 1
    depth: int = 0


def _check_expanded_size(text: bytes) -> None:
    """Stops at the first event past a limit, before anything is built."""
    open_nodes, anchored, values = [_Extent()], {}, 0.0
    for event in _yaml().parse(text):
        if isinstance(event, events.CollectionStartEvent):
            open_nodes.append(_Extent(event.anchor, depth=1))
            # An alias met before the node closes would make the node hold itself.
            anchored[event.anchor] = _Extent(values=float("inf"))
            values += 1
        elif isinstance(event, events.CollectionEndEvent | events.NodeEvent):
            if isinstance(event, events.CollectionEndEvent):
                node = open_nodes.pop()
                anchored[node.anchor] = node
            elif isinstance(event, events.AliasEvent):
                node = anchored.get(event.anchor, _Extent())
                values += node.values
            else:
                node = anchored[event.anchor] = _Extent()
                values += 1
            open_nodes[-1].values += node.values
            open_nodes[-1].depth = max(open_nodes[-1].depth, node.depth + 1)
        if len(open_nodes) + open_nodes[-1].depth - 2 > MAX_DEPTH:
            raise ConfigError(f"nested more than {MAX_DEPTH} levels deep.")
        if values > MAX_VALUES:
            raise ConfigError(f"holds more than {MAX_VALUES:,} values, counting aliases in full.")
