"""Tells misspelt keywords from custom annotations among the unknown keys of a schema.

Only constraining keywords count: a misspelt `description` lets no wrong answer through.
"""

import re
from functools import lru_cache
from typing import Any

from edge_automata.frontends.json_schema.document.formats import STRING_FORMATS
from edge_automata.frontends.json_schema.document.keywords import (
    CONSTRAINING_KEYWORDS,
    KNOWN_KEYWORDS,
    NUMERIC_KEYWORDS,
    TYPES,
    VALUE_CHECKS,
    is_schema_like,
)

_PUNCTUATION = re.compile(r"""[-_$#:"'\s]""")
_ANNOTATION_PREFIX = re.compile(r"x-(?!edge)|[_/@]|#\s", re.IGNORECASE)
"""The prefixes of vendors' keys, and of keywords that an author has commented out."""
_VALUE_IN_KEY = re.compile(r"([$\w]+)[:=]\s*\S")
"""YAML reads `{maxLength:9}`, with no blank after the colon, as a key without a value."""
_MIN_LENGTH_FOR_TWO_EDITS = 9
"""A keyword of this length is recognised after two edits, and a shorter one after one."""
_MIN_UNAMBIGUOUS_LENGTH = 6
"""A vendor may give a shorter key, such as "Type" or "ref", a meaning of its own."""
_WORDS_NEAR_CONST = ("cost", "coast")
"""Real words one edit from `const`. It takes any value, so the value cannot reveal a typo."""


def _normalize(key: str) -> str:
    return _PUNCTUATION.sub("", key).lower()


_BY_LETTERS = {
    _normalize(keyword): keyword for keyword in sorted({*CONSTRAINING_KEYWORDS, "nullable"})
}


def find_intended_keyword(key: object, schema: dict[str, Any]) -> str | None:
    """Returns the keyword that `key` of `schema` is a misspelling of, or None."""
    if not isinstance(key, str) or key in KNOWN_KEYWORDS or _ANNOTATION_PREFIX.match(key):
        return None
    if value_in_key := _VALUE_IN_KEY.match(key):
        return _BY_LETTERS.get(_normalize(value_in_key[1])) if schema[key] is None else None
    value, letters = schema[key], _normalize(key)
    for keyword in _find_similar_keywords(letters):
        if (keyword in schema and schema[keyword] == value) or _has_no_effect(
            keyword, value, schema
        ):
            continue
        if letters == _normalize(keyword):
            is_typo = len(letters) >= _MIN_UNAMBIGUOUS_LENGTH or _is_typical_value(keyword, value)
        else:
            # A short key may be another word, such as "types" or "patterns", that goes with it.
            is_free = keyword not in schema or len(keyword) >= _MIN_LENGTH_FOR_TWO_EDITS
            is_typo = (
                is_free and letters not in _WORDS_NEAR_CONST and _is_typical_value(keyword, value)
            )
        if is_typo:
            return keyword
    return None


def _has_no_effect(keyword: str, value: Any, schema: dict[str, Any]) -> bool:
    """Whether the keyword, had it been spelt right, would have made no instance invalid."""
    match keyword:
        case "additionalItems":
            return not isinstance(schema.get("items"), list) and "prefixItems" not in schema
        case "additionalProperties":
            return value is True
        case "minLength" | "minItems" | "minProperties":
            return bool(value == 0)
        case "uniqueItems":
            return value is False
    return False


@lru_cache(maxsize=1024)
def _find_similar_keywords(letters: str) -> tuple[str, ...]:
    """Returns the keywords that are a few edits from a normalized key, the nearest first."""
    found = [
        keyword
        for edits in range(3)
        for known, keyword in _BY_LETTERS.items()
        if edits <= (len(known) >= len("type")) + (len(known) >= _MIN_LENGTH_FOR_TWO_EDITS)
        and _is_within_edits(letters, known, edits)
    ]
    if len(letters) >= _MIN_UNAMBIGUOUS_LENGTH:  # as in "maxLen"
        found += [keyword for keyword in NUMERIC_KEYWORDS if keyword.lower().startswith(letters)]
    return tuple(dict.fromkeys(found))


def _is_within_edits(one: str, other: str, edits: int) -> bool:
    """Whether the Damerau-Levenshtein distance of two strings is at most `edits`."""
    if one == other:
        return True
    if not edits or abs(len(one) - len(other)) > edits:
        return False
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_is_within_edits(*rest, edits - 1) for rest in rests)


def _is_typical_value(keyword: str, value: Any) -> bool:
    """Whether `value` is typical for `keyword`, and not merely legal."""
    match keyword:
        case "$ref":
            return isinstance(value, str) and bool(re.search(r"^#|\.(json|ya?ml)(#|$)", value))
        case "format":
            return isinstance(value, str) and value in STRING_FORMATS
        case "const":
            return True
        case "required":
            return isinstance(value, bool) or VALUE_CHECKS[keyword][0](value)
        case "nullable":
            return value is True
        case "not" | "if" | "then" | "else" | "contains":
            return is_schema_like(value)
        case "items":
            return is_schema_like(value) or value in TYPES
        case "properties" | "patternProperties":
            return isinstance(value, dict) and any(map(is_schema_like, value.values()))
    is_quoted = keyword in NUMERIC_KEYWORDS and isinstance(value, str) and value[-1:].isdigit()
    return is_quoted or VALUE_CHECKS[keyword][0](value)
