"""Objects that are legal as JSON Schemas, but are plainly something else.

A validator ignores the keys that it does not know, so each of these would admit any JSON.
"""

import re
from typing import Any

from edge_automata.places import pointer
from edge_automata.schema.formats import STRING_FORMATS
from edge_automata.schema.keywords import (
    CONSTRAINTS,
    DRAFT_3,
    KNOWN,
    SHAPES,
    TYPES,
    describe,
    is_schema_like,
)
from edge_automata.schema.typos import intended_keyword

_VENDOR = re.compile(r"[xX]-|[$_/]|ui:")
_CUSTOMARY = (
    *("example", "externalDocs", "xml", "strict", "readonly", "javaType"),
    *("markdownDescription", "deprecationMessage", "errorMessage"),
)
"""Annotations of OpenAPI, editors and code generators that have no vendor's prefix."""
_FAMILIAR = {*KNOWN, *DRAFT_3, *_CUSTOMARY}
_TEXTS = ("title", "description", "id")
_ARGUMENTS = ("parameters", "input_schema", "inputSchema")
_TYPE_NAMES = (*TYPES, "str", "int", "float", "bool", "list", "dict")
_BARE_MAP = (
    "this looks like a bare map of properties, such as {}, which constrains nothing. Write "
    '{{"type": "object", "properties": {{...}}, "required": [...]}} with a schema for each property'
)


def lookalike(root: dict[str, Any]) -> str | None:
    """What the root of a document looks like, and what to write instead. None for a schema."""
    constraints = _constraints(root)
    if constraints <= {"required"} and (found := _other_format(root)):
        return found
    strangers = _strangers(root)
    if strangers and all(
        intended_keyword(key, root) and not is_schema_like(root[key]) for key in strangers
    ):
        return None  # a schema with typos, which have errors of their own
    if names := _bare_properties(root):
        return _BARE_MAP.format(describe(names[0]))
    if constraints:
        return None
    for keyword in ("$defs", "definitions"):
        if isinstance(defined := root.get(keyword), dict) and defined and "type" not in root:
            target = pointer("#", keyword, next(iter(defined)))
            return (
                "this holds definitions alone, so it would admit any JSON. Name the one that "
                f'answers must follow, as in "$ref": "{target}"'
            )
    if strangers and "json-schema.org" not in str(root.get("$schema")):
        return (
            f"this looks like an example of an answer, not a JSON Schema: {describe(strangers[0])} "
            'constrains nothing. Write {"type": "object", "properties": {...}} with a schema for '
            "each key. Start the name of an annotation of your own with x-"
        )
    return None


def _bare_properties(schema: dict[str, Any]) -> list[str]:
    """The keys that were meant to stand under `properties`, if the schema is no more than that."""
    # "items" is a common name for a property, and the others are about the object's keys.
    others = _constraints(schema) - {"items", "required"}
    if schema.get("type") == "object":
        others.remove("type")
    if isinstance(schema.get("additionalProperties"), bool):
        others.remove("additionalProperties")
    if others:
        return []
    names = [key for key in _strangers(schema) if _is_property(schema[key])]
    return names + [key for key in ("type", "format") if is_schema_like(schema.get(key))]


def _other_format(root: dict[str, Any]) -> str | None:
    if any(isinstance(root.get(key), str | float) for key in ("openapi", "swagger", "asyncapi")):
        home = "definitions" if "swagger" in root else "components/schemas"
        return (
            "this looks like an OpenAPI document, not a JSON Schema. Give one of its schemas, or "
            f'write a schema file that holds {{"$ref": "FILE#/{home}/NAME"}}'
        )
    if isinstance(root.get("tools", root.get("functions")), list):
        return (
            "this looks like a list of tools, not a JSON Schema. Give the list as tools: in a file "
            "named NAME.tools.json, as Tools([...]), or as a request's tools"
        )
    has_arguments = any(isinstance(root.get(key), dict) for key in _ARGUMENTS)
    if root.get("type") == "function" or (isinstance(root.get("name"), str) and has_arguments):
        return (
            "this looks like the definition of a function, not a JSON Schema. For its arguments "
            "alone, give its parameters. For a call, put it in a list of tools: in a file named "
            "NAME.tools.json, as Tools([...]), or as a request's tools"
        )
    for key in ("response_format", "json_schema", "schema"):
        if isinstance(root.get(key), dict):
            return (
                f"this looks like a wrapper around a JSON Schema, under {key!r}. Give the schema "
                f'alone, or, if {key!r} is a key of the answer, put it under "properties"'
            )
    return None


def _strangers(schema: dict[str, Any]) -> list[str]:
    """The keys that are neither keywords nor, by their names and values, annotations."""
    return [
        key
        for key, value in schema.items()
        if (key in _TEXTS and not isinstance(value, str | None))
        or (key not in _FAMILIAR and not _VENDOR.match(str(key)))
    ]


def _is_property(value: Any) -> bool:
    """A schema, or the name of a type in place of one."""
    return is_schema_like(value) or value in _TYPE_NAMES


def _constraints(schema: dict[str, Any]) -> set[str]:
    return {key for key, value in schema.items() if _constrains(key, value)}


def _constrains(key: str, value: Any) -> bool:
    """Whether a keyword is used as one. Data has keys such as "items" and "format" too."""
    match key:
        case "items":
            return any(map(is_schema_like, value if isinstance(value, list) else [value]))
        case "properties":
            parts = value.values() if isinstance(value, dict) else ()
            return any(isinstance(part, dict | bool) for part in parts)
        case "format":
            return isinstance(value, str) and value in STRING_FORMATS
    return key == "const" or (key in CONSTRAINTS and SHAPES[key][0](value))
