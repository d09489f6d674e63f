"""Detects documents that are legal JSON Schemas, but are clearly meant as something else.

Examples are an OpenAPI document, a tool definition and a sample answer. A validator ignores unknown
keys, so each of these would accept any JSON.
"""

import re
from typing import Any

from edge_automata.frontends.json_schema.document.formats import STRING_FORMATS
from edge_automata.frontends.json_schema.document.keywords import (
    CONSTRAINING_KEYWORDS,
    DRAFT_3_KEYWORDS,
    KNOWN_KEYWORDS,
    TYPES,
    VALUE_CHECKS,
    describe,
    is_schema_like,
)
from edge_automata.frontends.json_schema.document.typos import find_intended_keyword
from edge_automata.places import join_pointer

_VENDOR_PREFIX = re.compile(r"[xX]-|[$_/]|ui:")
_COMMON_ANNOTATIONS = (
    *("example", "externalDocs", "xml", "strict", "readonly", "javaType"),
    *("markdownDescription", "deprecationMessage", "errorMessage"),
)
"""Annotations of OpenAPI, editors and code generators that have no vendor's prefix."""
_RECOGNIZED_KEYS = {*KNOWN_KEYWORDS, *DRAFT_3_KEYWORDS, *_COMMON_ANNOTATIONS}
_TEXT_KEYWORDS = ("title", "description", "id")
_PARAMETER_KEYS = ("parameters", "input_schema", "inputSchema")
_TYPE_NAMES = (*TYPES, "str", "int", "float", "bool", "list", "dict")
_BARE_MAP_MESSAGE = (
    "this looks like a bare map of properties, such as {}, which constrains nothing. Write "
    '{{"type": "object", "properties": {{...}}, "required": [...]}} with a schema for each property'
)


def detect_lookalike(root: dict[str, Any]) -> str | None:
    """Returns an error message if the root of a document does not look like a schema, else None."""
    constraints = _find_constraints(root)
    if constraints <= {"required"} and (found := _detect_other_format(root)):
        return found
    unknown_keys = _find_unknown_keys(root)
    if unknown_keys and all(
        find_intended_keyword(key, root) and not is_schema_like(root[key]) for key in unknown_keys
    ):
        return None  # a schema with typos, which have errors of their own
    if names := _find_bare_properties(root):
        return _BARE_MAP_MESSAGE.format(describe(names[0]))
    if constraints:
        return None
    for keyword in ("$defs", "definitions"):
        if isinstance(defined := root.get(keyword), dict) and defined and "type" not in root:
            target = join_pointer("#", keyword, next(iter(defined)))
            return (
                "this holds definitions alone, so it would admit any JSON. Name the one that "
                f'answers must follow, as in "$ref": "{target}"'
            )
    if unknown_keys and "json-schema.org" not in str(root.get("$schema")):
        return (
            "this looks like an example of an answer, not a JSON Schema: "
            f"{describe(unknown_keys[0])} constrains nothing. "
            'Write {"type": "object", "properties": {...}} with a schema for '
            "each key. Start the name of an annotation of your own with x-"
        )
    return None


def _find_bare_properties(schema: dict[str, Any]) -> list[str]:
    """Returns the keys that belong under `properties`, if the schema has no other constraints."""
    # "items" is a common name for a property, and the others are about the object's keys.
    others = _find_constraints(schema) - {"items", "required"}
    if schema.get("type") == "object":
        others.remove("type")
    if isinstance(schema.get("additionalProperties"), bool):
        others.remove("additionalProperties")
    if others:
        return []
    names = [key for key in _find_unknown_keys(schema) if _is_property(schema[key])]
    return names + [key for key in ("type", "format") if is_schema_like(schema.get(key))]


def _detect_other_format(root: dict[str, Any]) -> str | None:
    if any(isinstance(root.get(key), str | float) for key in ("openapi", "swagger", "asyncapi")):
        section = "definitions" if "swagger" in root else "components/schemas"
        return (
            "this looks like an OpenAPI document, not a JSON Schema. Give one of its schemas, or "
            f'write a schema file that holds {{"$ref": "FILE#/{section}/NAME"}}'
        )
    if isinstance(root.get("tools", root.get("functions")), list):
        return (
            "this looks like a list of tools, not a JSON Schema. Give the list as tools: in a file "
            "named NAME.tools.json, as Tools([...]), or as a request's tools"
        )
    has_arguments = any(isinstance(root.get(key), dict) for key in _PARAMETER_KEYS)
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


def _find_unknown_keys(schema: dict[str, Any]) -> list[str]:
    """Returns the keys that are neither keywords nor, judging by name and value, annotations."""
    return [
        key
        for key, value in schema.items()
        if (key in _TEXT_KEYWORDS and not isinstance(value, str | None))
        or (key not in _RECOGNIZED_KEYS and not _VENDOR_PREFIX.match(str(key)))
    ]


def _is_property(value: Any) -> bool:
    """Whether `value` is a schema, or the name of a type written in place of one."""
    return is_schema_like(value) or value in _TYPE_NAMES


def _find_constraints(schema: dict[str, Any]) -> set[str]:
    return {key for key, value in schema.items() if _is_constraint(key, value)}


def _is_constraint(key: str, value: Any) -> bool:
    """Whether `key` is used as a constraining keyword. Data may have "items" or "format" too."""
    match key:
        case "items":
            return any(map(is_schema_like, value if isinstance(value, list) else [value]))
        case "properties":
            parts = value.values() if isinstance(value, dict) else ()
            return any(isinstance(part, dict | bool) for part in parts)
        case "format":
            return isinstance(value, str) and value in STRING_FORMATS
    return key == "const" or (key in CONSTRAINING_KEYWORDS and VALUE_CHECKS[key][0](value))
