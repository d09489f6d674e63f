"""What a grammar says about one field of its answers: its type, options and limits.

This reads the schema loosely, and only guides choices. The compiled grammar alone decides what is
valid.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any

from edge_automata import Choice, Gbnf, JsonSchema, Lark, Regex, Template, Tools, Xml
from edge_automata.runtime import IntegerSlot, Spec, follow_reference, parse_template, split_pointer

FieldPath = tuple[str, ...]
"""The steps of a JSON pointer."""

_MAX_BRANCHES = 64
_MAX_DEPTH = 8
_COMBINATORS = ("$ref", "allOf", "anyOf", "oneOf")


@dataclass(frozen=True)
class FieldType:
    """One field, as the alternatives that its schema has for it."""

    branches: tuple[dict[str, Any], ...] = ()
    """Schemas without combinators. None at all means that the grammar does not say."""
    root: Any = None
    """The schema that their `$ref`s point into."""
    is_json: bool = True
    """If false, the value is bare text, without quotes or escapes."""

    @classmethod
    def from_schema(cls, schema: Any) -> "FieldType":
        return cls(_expand([schema], schema), schema)

    def get_child(self, step: str) -> "FieldType":
        """Returns the type of an object's member, or of an array's item."""
        children = (child for branch in self.branches for child in _find_children(branch, step))
        return FieldType(_expand(list(children), self.root), self.root)

    def get_descendant(self, path: Sequence[str]) -> "FieldType":
        return self.get_child(path[0]).get_descendant(path[1:]) if path else self

    def get_keyword(self, name: str) -> Any:
        """Returns a keyword's value in the first branch that has it, or None."""
        return next((branch[name] for branch in self.branches if name in branch), None)

    @property
    def keys(self) -> list[str]:
        """The declared keys of an object, in order."""
        return list(dict.fromkeys(k for it in self.branches for k in it.get("properties", ())))

    @property
    def types(self) -> set[str]:
        named = (branch.get("type", ()) for branch in self.branches)
        return {name for each in named for name in ([each] if isinstance(each, str) else each)}

    @property
    def options(self) -> list[Any]:
        """The values other than null that it may have. Empty unless the schema lists them all."""
        listed = [_list_options(branch) for branch in self.branches]
        if None in listed:
            return []
        return [option for each in listed for option in each or () if option is not None]

    @cached_property
    def text_options(self) -> tuple[str, ...]:
        if not self.is_json:
            return tuple(self.get_keyword("enum") or ())  # a long catalog is not copied
        return tuple(option for option in self.options if isinstance(option, str))

    @cached_property
    def is_nullable(self) -> bool:
        listed = (_list_options(branch) or () for branch in self.branches)
        return self.is_json and ("null" in self.types or any(None in each for each in listed))


def find_field_type(spec: Spec, path: FieldPath, tool: str | None = None) -> FieldType | None:
    """Returns the type at a path in the value, or None for free text. `tool` is its call's."""
    match spec, path:
        case JsonSchema(schema), _:
            return FieldType.from_schema(schema).get_descendant(path)
        case Choice(options), _:
            return FieldType(({"enum": options},), is_json=False)
        case Regex() | Gbnf() | Lark() | Xml(), _:
            return FieldType(is_json=False)
        case Tools(), ("calls", _, "name"):
            return FieldType(({"enum": [each["name"] for each in spec.tools]},), is_json=False)
        case Tools(), ("calls", _, "arguments", *rest):
            schema = next((it["parameters"] for it in spec.tools if it["name"] == tool), {})
            return FieldType.from_schema(schema).get_descendant(rest)
        case Template(), (name, *rest):
            kind = next((it.kind for it in parse_template(spec).slots if it.name == name), None)
            if isinstance(kind, IntegerSlot):
                return FieldType.from_schema({"type": "integer"})
            return find_field_type(kind, tuple(rest), tool) if isinstance(kind, Spec) else None
    return None


def name_field(pointer: str) -> str:
    """Returns a field's name for a message, such as "minutes" for "/calls/0/arguments/minutes"."""
    path = split_pointer(re.sub(r"^/calls/\d+/arguments(?=/)", "", pointer))
    name = "/".join(path) or "the answer"
    return f"item {name}" if name.isdigit() else name


def _list_options(branch: dict[str, Any]) -> Sequence[Any] | None:
    if "const" in branch:
        return [branch["const"]]
    if "enum" in branch:
        return list(branch["enum"])
    kinds = FieldType((branch,)).types
    if kinds and kinds <= {"boolean", "null"}:
        return [True, False] * ("boolean" in kinds)
    return None


def _find_children(branch: dict[str, Any], step: str) -> Iterator[Any]:
    items = branch.get("items")
    prefix = items if isinstance(items, list) else branch.get("prefixItems", [])
    if step in branch.get("properties", ()):
        yield branch["properties"][step]
    elif step.isdecimal() and (items or prefix):
        yield prefix[int(step)] if int(step) < len(prefix) else items
    else:
        yield branch.get("additionalProperties")


def _expand(schemas: Sequence[Any], root: Any, depth: int = 0) -> tuple[dict[str, Any], ...]:
    """Returns the alternatives of any of the schemas, with references and `allOf` merged in."""
    branches: list[dict[str, Any]] = []
    for schema in schemas:
        if not isinstance(schema, dict) or depth > _MAX_DEPTH or len(branches) > _MAX_BRANCHES:
            continue
        own = {key: value for key, value in schema.items() if key not in _COMBINATORS}
        choices = [[each] for each in schema.get("allOf", ())]
        choices += [schema[key] for key in ("anyOf", "oneOf") if key in schema]
        choices += [[follow_reference(schema["$ref"], root)]] if "$ref" in schema else []
        expanded = (_expand(each, root, depth + 1) or ({},) for each in choices)
        branches += map(_merge, islice(product([own], *expanded), _MAX_BRANCHES))
    return tuple(branches)


def _merge(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    merged = {key: value for part in parts for key, value in part.items()}
    properties = {key: it for part in parts for key, it in part.get("properties", {}).items()}
    return merged | {"properties": properties}
