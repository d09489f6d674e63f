"""The shape that each keyword's value must have. Later stages take these shapes for granted."""

import math
import reprlib
from collections.abc import Callable
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.places import pointer
from edge_automata.schema.references import Site
from edge_automata.schema.slots import EXTRACT, LIST

TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_COUNTS = (
    "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties"
)
NUMERIC = f"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf {_COUNTS}".split()
"""The keywords that take a number."""


def is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return is_number(value) and value >= 0 and value == int(value)


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_map(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(key, str) for key in value)


def _is_type(value: Any) -> bool:
    return all(name in TYPES for name in (value if isinstance(value, list) else [value]))


_GROUPS: list[tuple[str, Callable[[Any], bool], str]] = [
    ("type", _is_type, f"one of {', '.join(TYPES)}, or a list of them ('null' in quotes)"),
    ("enum prefixItems", lambda value: isinstance(value, list), "a list"),
    ("allOf anyOf oneOf", lambda v: isinstance(v, list) and bool(v), "a list of 1 or more schemas"),
    ("items", lambda value: isinstance(value, dict | bool | list), "a schema or a list of them"),
    ("required", _is_names, "a list of property names, beside `properties`"),
    ("minimum maximum", is_number, "a finite number"),
    (
        "exclusiveMinimum exclusiveMaximum",
        lambda value: is_number(value) or isinstance(value, bool),
        "a finite number",
    ),
    ("multipleOf", lambda value: is_number(value) and value > 0, "a number above 0"),
    (_COUNTS, _is_count, "a whole number, 0 or more"),
    (LIST, lambda value: isinstance(value, str) and bool(value), "the name of a list"),
    (f"uniqueItems {EXTRACT}", lambda value: isinstance(value, bool), "true or false"),
    (
        "pattern format $ref $dynamicRef $recursiveRef $schema",
        lambda value: isinstance(value, str),
        "a string",
    ),
    (
        "properties patternProperties dependencies dependentSchemas",
        _is_map,
        "an object with strings for keys",
    ),
    (
        "dependentRequired",
        lambda value: _is_map(value) and all(map(_is_names, value.values())),
        "an object of lists of property names",
    ),
    (
        "additionalItems additionalProperties contains propertyNames not if then else "
        "unevaluatedItems unevaluatedProperties",
        _is_schema,
        "a schema (an object, true or false)",
    ),
]
SHAPES = {name: (fits, shape) for names, fits, shape in _GROUPS for name in names.split()}
CONSTRAINTS = frozenset({*SHAPES, "const"} - {"$schema"})
_FREE_IN_SHAPE = (
    "const nullable $id id $anchor $dynamicAnchor $recursiveAnchor $defs definitions $vocabulary "
    "$comment title description default examples deprecated readOnly writeOnly "
    "contentEncoding contentMediaType contentSchema discriminator"
)
KNOWN = frozenset({*SHAPES, *_FREE_IN_SHAPE.split()})
DRAFT_3 = {"divisibleBy": "multipleOf", "disallow": "not", "extends": "allOf"}


def is_schema_like(value: Any) -> bool:
    """Whether this is an object that constrains something. Any object at all is a legal schema.

    `format` does not count, since vendors' annotations use that word too.
    """
    return isinstance(value, dict) and any(
        key == "const" or (key in CONSTRAINTS and key != "format" and SHAPES[key][0](part))
        for key, part in value.items()
    )


def check_keywords(site: Site) -> None:
    for keyword, value in site.schema.items():
        if keyword in SHAPES and not SHAPES[keyword][0](value):
            reason = f"must be {SHAPES[keyword][1]}, not {describe(value)}"
            raise GrammarError(reason, pointer(site.place, keyword))
        if str(keyword).startswith("x-edge-") and keyword not in SHAPES:
            reason = f"no such keyword; write {LIST} or {EXTRACT}"
            raise GrammarError(reason, pointer(site.place, keyword))
        if keyword in DRAFT_3 and not site.draft.named:
            reason = f"this keyword of draft 3 is not supported; write {DRAFT_3[keyword]}"
            raise GrammarError(reason, pointer(site.place, keyword))


def check_names(names: Any, place: str) -> None:
    if not _is_names(names):
        raise GrammarError(f"must be a list of property names, not {describe(names)}", place)
    for name in names:
        check_text(name, place)


def check_text(text: str, place: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        reason = f"{describe(text)} holds a lone surrogate, which UTF-8 cannot spell; remove it"
        raise GrammarError(reason, place) from None


def describe(value: object) -> str:
    return reprlib.repr(value)
