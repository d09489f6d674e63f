"""The JSON types that each argument of a tool may have, for a format that does not quote strings.

There `12` is a number or a string as the schema says. This reads the schema loosely, so that a
device needs no front end for it. The grammar is held to the same reading: a type that is missed
here cannot be written, and is never read back wrongly.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any
from urllib.parse import unquote

from edge_automata.places import split_pointer

Types = frozenset[str]
"""Names of JSON types. An integer is a "number"."""

ALL_TYPES: Types = frozenset({"null", "boolean", "number", "string", "array", "object"})

_BY_CLASS = {bool: "boolean", int: "number", float: "number", str: "string", dict: "object"}


def get_type(value: Any) -> str:
    named = (name for kind, name in _BY_CLASS.items() if isinstance(value, kind))
    return "null" if value is None else next(named, "array")


class ArgumentTypes:
    def __init__(self, parameters: dict[str, Any]) -> None:
        self._root = parameters
        self._types: dict[int, Types] = {}  # by a subschema's identity
        self._properties: dict[int, dict[str, Types]] = {}

    def get(self, name: str | None) -> Types:
        """Returns the types of one argument, or for None of those that are not declared."""
        return self._undeclared if name is None else self.declared.get(name, self._undeclared)

    @cached_property
    def declared(self) -> dict[str, Types]:
        return self._find_properties(self._root)

    @cached_property
    def _undeclared(self) -> Types:
        has_patterns = "patternProperties" in self._root
        return self._find_types(None if has_patterns else self._root.get("additionalProperties"))

    def _find_properties(self, schema: Any) -> dict[str, Types]:
        """The first declaration decides, so a schema that `allOf` narrows is read as before."""
        if not isinstance(schema, dict):
            return {}
        if id(schema) not in self._properties:
            self._properties[id(schema)] = {}  # in case it refers to itself
            own = schema.get("properties")
            members = own.items() if isinstance(own, dict) else ()
            found = {name: self._find_types(it) for name, it in members}
            found = self._find_properties(self._resolve(schema)) | found
            either: dict[str, Types] = {}
            for branch in _get_list(schema, "anyOf") + _get_list(schema, "oneOf"):
                for name, types in self._find_properties(branch).items():
                    either[name] = either.get(name, types) | types
            found = either | found
            for part in _get_list(schema, "allOf"):
                found = self._find_properties(part) | found
            self._properties[id(schema)] = found
        return self._properties[id(schema)]

    def _find_types(self, schema: Any) -> Types:
        if not isinstance(schema, dict):
            return ALL_TYPES
        if id(schema) not in self._types:
            self._types[id(schema)] = types = ALL_TYPES  # in case it refers to itself
            if named := schema.get("type"):
                names = map(str, named if isinstance(named, list) else [named])
                types &= {"number" if name == "integer" else name for name in names}
            if listed := [schema["const"]] if "const" in schema else _get_list(schema, "enum"):
                types &= set(map(get_type, listed))
            for part in [self._resolve(schema), *_get_list(schema, "allOf")]:
                types &= self._find_types(part)
            for branches in filter(None, (_get_list(schema, it) for it in ("anyOf", "oneOf"))):
                types &= frozenset().union(*map(self._find_types, branches))
            self._types[id(schema)] = types | {"null"} if schema.get("nullable") is True else types
        return self._types[id(schema)]

    def _resolve(self, schema: dict[str, Any]) -> Any:
        return follow_reference(schema.get("$ref"), self._root)


def follow_reference(reference: object, root: Any) -> Any:
    """Follows a `$ref` that is a JSON pointer within the schema. Any other kind gives None."""
    if not (isinstance(reference, str) and reference[:2] in ("#", "#/")):
        return None
    for step in split_pointer(unquote(reference)):
        root = root.get(step) if isinstance(root, dict) else None
    return root


def _get_list(schema: dict[str, Any], keyword: str) -> list[Any]:
    items = schema.get(keyword)
    return items if isinstance(items, list) else []
