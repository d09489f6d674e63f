"""The known keywords, and checks of their values. Later stages assume that the checks passed."""

import math
import reprlib
from collections.abc import Callable
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.references import Subschema
from edge_automata.frontends.json_schema.document.slots import EXTRACT_KEYWORD, LIST_KEYWORD
from edge_automata.places import join_pointer

TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_COUNTS = (
    "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties"
)
NUMERIC_KEYWORDS = f"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf {_COUNTS}".split()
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


_CHECK_GROUPS: list[tuple[str, Callable[[Any], bool], str]] = [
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
    (LIST_KEYWORD, lambda value: isinstance(value, str) and bool(value), "the name of a list"),
    (f"uniqueItems {EXTRACT_KEYWORD}", lambda value: isinstance(value, bool), "true or false"),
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
VALUE_CHECKS = {
    name: (check, expected) for names, check, expected in _CHECK_GROUPS for name in names.split()
}
"""For each keyword: a predicate for its value, and what an error says that the value must be."""
CONSTRAINING_KEYWORDS = frozenset({*VALUE_CHECKS, "const"} - {"$schema"})
"""The keywords that can make an instance invalid."""
_UNCHECKED = (
    "const nullable $id id $anchor $dynamicAnchor $recursiveAnchor $defs definitions $vocabulary "
    "$comment title description default examples deprecated readOnly writeOnly "
    "contentEncoding contentMediaType contentSchema discriminator"
)
KNOWN_KEYWORDS = frozenset({*VALUE_CHECKS, *_UNCHECKED.split()})
DRAFT_3_KEYWORDS = {"divisibleBy": "multipleOf", "disallow": "not", "extends": "allOf"}
"""The keywords that only draft 3 has, each with its replacement."""


def is_schema_like(value: Any) -> bool:
    """Whether `value` is an object with a constraining keyword. Any object is a legal schema.

    `format` does not count, since vendors' annotations use that word too.
    """
    return isinstance(value, dict) and any(
        key == "const"
        or (key in CONSTRAINING_KEYWORDS and key != "format" and VALUE_CHECKS[key][0](part))
        for key, part in value.items()
    )


def check_keywords(subschema: Subschema) -> None:
    """Raises for a keyword with a malformed value, an unknown `x-edge-` one, or one of draft 3."""
    for keyword, value in subschema.schema.items():
        if keyword in VALUE_CHECKS and not VALUE_CHECKS[keyword][0](value):
            reason = f"must be {VALUE_CHECKS[keyword][1]}, not {describe(value)}"
            raise GrammarError(reason, join_pointer(subschema.place, keyword))
        if str(keyword).startswith("x-edge-") and keyword not in VALUE_CHECKS:
            reason = f"no such keyword; write {LIST_KEYWORD} or {EXTRACT_KEYWORD}"
            raise GrammarError(reason, join_pointer(subschema.place, keyword))
        if keyword in DRAFT_3_KEYWORDS and not subschema.draft.is_declared:
            reason = f"this keyword of draft 3 is not supported; write {DRAFT_3_KEYWORDS[keyword]}"
            raise GrammarError(reason, join_pointer(subschema.place, keyword))


def check_names(names: Any, place: str) -> None:
    if not _is_names(names):
        raise GrammarError(f"must be a list of property names, not {describe(names)}", place)
    for name in names:
        check_text(name, place)


def check_text(text: str, place: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        reason = f"{describe(text)} holds a lone surrogate, which UTF-8 cannot encode; remove it"
        raise GrammarError(reason, place) from None


def describe(value: object) -> str:
    """Returns a shortened `repr` for an error message."""
    return reprlib.repr(value)
