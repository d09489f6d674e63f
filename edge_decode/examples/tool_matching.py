"""Finds the taught grammar that has the tools which a request brings, by name and schema."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from edge_automata import Tools
from edge_automata.runtime import ToolDefinition
from edge_decode.examples.labels import dump

_ANNOTATIONS = {"description", "title", "examples", "default", "$schema", "$comment"}
_BY_NAME = {"properties", "$defs", "definitions", "patternProperties"}
_DATA = {"const", "enum", "required"}


class ToolMatch(NamedTuple):
    grammar: str
    tools: frozenset[str]
    """The names of the request's tools that the grammar has too."""


class ToolIndex:
    def __init__(self, grammars: Mapping[str, Tools]) -> None:
        self._keys = {name: set(map(_make_key, it.tools)) for name, it in grammars.items()}

    def match(self, spec: Tools) -> ToolMatch | None:
        """Returns the grammar that shares most tools with `spec`, or None if none shares any."""
        wanted = set(map(_make_key, spec.tools)) if self._keys else set()
        shared = (
            ToolMatch(grammar, frozenset(name for name, _ in keys & wanted))
            for grammar, keys in self._keys.items()
        )
        return max((it for it in shared if it.tools), key=lambda it: len(it.tools), default=None)


def _make_key(tool: ToolDefinition) -> tuple[str, str]:
    return tool["name"], dump(_normalize({"type": "object"} | tool["parameters"]))


def _normalize(schema: Any) -> Any:
    """Leaves out what clients add or reword without changing which arguments are allowed."""
    if isinstance(schema, list):
        return list(map(_normalize, schema))
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        is_default = (key, value) in (("additionalProperties", False), ("required", []))
        if key in _ANNOTATIONS or is_default or (key in _BY_NAME and not value):
            continue
        if key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _normalize(member) for name, member in value.items()}
        elif key in _DATA:
            kept[key] = value if key == "const" else sorted(map(dump, value))
        else:
            kept[key] = _normalize(value)
    return kept
