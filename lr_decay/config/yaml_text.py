"""YAML 1.2, of which JSON is a part, to and from plain data, within limits."""

import dataclasses
import io
import re
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import Reader

from lr_decay.config.data import MAX_DEPTH
from lr_decay.config.errors import ConfigError

MAX_BYTES = 2**20
MAX_VALUES = 50_000

_INDENT_OR_TAB = re.compile(r"(?P<indent>^[ \t]++(?=[^\s#]))|\t", re.MULTILINE)


def _yaml() -> YAML:
    # The C parser reads YAML 1.1.
    return YAML(typ="safe", pure=True)


def parse(text: bytes) -> Any:
    if len(text) > MAX_BYTES:
        raise ConfigError(f"larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        source = Reader(text).prefix(len(text)).rstrip("\0")
    except YAMLError as error:
        raise ConfigError(f"not UTF-8 text: {str(error).splitlines()[0]}") from None
    # YAML allows a tab anywhere but in the indentation, and ruamel's scanner almost nowhere.
    source = _INDENT_OR_TAB.sub(lambda match: match["indent"] or " ", source)
    try:
        _check_expanded_size(source)
        return _yaml().load(source)
    except MarkedYAMLError as error:
        line = error.problem_mark.line
        cause = ", ".join(filter(None, (error.context, error.problem)))
        # The fault is often on the line before, and repr shows characters that an editor hides.
        near = "\n".join(source.splitlines()[max(line - 1, 0) : line + 1])
        raise ConfigError(f"line {line + 1}: {cause:.300}, near {near!r:.200}") from None
    except ConfigError:
        raise
    except Exception as error:  # ruamel lets through whatever a bad tag, escape or version raises.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise ConfigError(
            f"a tag, an escape, a date or a %YAML line is not valid ({cause:.200})."
        ) from None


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


def _check_expanded_size(text: str) -> None:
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
