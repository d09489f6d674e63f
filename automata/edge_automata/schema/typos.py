"""Which unknown keys of a schema are misspelt keywords, and which are annotations.

Only keywords that constrain count: a misspelt `description` lets no wrong answer through.
"""

import re
from functools import lru_cache
from typing import Any

from edge_automata.schema.formats import STRING_FORMATS
from edge_automata.schema.keywords import (
    CONSTRAINTS,
    KNOWN,
    NUMERIC,
    SHAPES,
    TYPES,
    is_schema_like,
)

_NOISE = re.compile(r"""[-_$#:"'\s]""")
_SET_ASIDE = re.compile(r"x-(?!edge)|[_/@]|#\s", re.IGNORECASE)
"""How vendors start their keys, and how authors switch a keyword off."""
_VALUE_IN_KEY = re.compile(r"([$\w]+)[:=]\s*\S")
"""YAML reads `{maxLength:9}`, with no blank after the colon, as a key without a value."""
_LONG = 9
"""A keyword of this many letters is still recognised after two edits, a shorter one after one."""
_DISTINCT = 6
"""A vendor may use a shorter word, such as "Type" or "ref", in a sense of its own."""
_WORDS = ("cost", "coast")
"""Words next to `const`, which takes any value, so that its value cannot tell them from it."""


def _letters(key: str) -> str:
    return _NOISE.sub("", key).lower()


_BY_LETTERS = {_letters(keyword): keyword for keyword in sorted({*CONSTRAINTS, "nullable"})}


def intended_keyword(key: object, schema: dict[str, Any]) -> str | None:
    """The keyword that `key` of `schema` misspells, if it does."""
    if not isinstance(key, str) or key in KNOWN or _SET_ASIDE.match(key):
        return None
    if value_in_key := _VALUE_IN_KEY.match(key):
        return _BY_LETTERS.get(_letters(value_in_key[1])) if schema[key] is None else None
    value, letters = schema[key], _letters(key)
    for keyword in _near(letters):
        if keyword in schema and schema[keyword] == value:
            continue
        if letters == _letters(keyword):
            is_typo = len(letters) >= _DISTINCT or _suits(keyword, value)
        else:
            # A short key may be another word, such as "types" or "patterns", that goes with it.
            is_free = keyword not in schema or len(keyword) >= _LONG
            is_typo = is_free and letters not in _WORDS and _suits(keyword, value)
        if is_typo:
            return keyword
    return None


@lru_cache(maxsize=1024)
def _near(letters: str) -> tuple[str, ...]:
    """The keywords that are spelt almost so, the nearest first."""
    found = [
        keyword
        for edits in range(3)
        for known, keyword in _BY_LETTERS.items()
        if edits <= (len(known) >= len("type")) + (len(known) >= _LONG)
        and _within(letters, known, edits)
    ]
    if len(letters) >= _DISTINCT:  # as in "maxLen"
        found += [keyword for keyword in NUMERIC if keyword.lower().startswith(letters)]
    return tuple(dict.fromkeys(found))


def _within(one: str, other: str, edits: int) -> bool:
    """Whether so many insertions, deletions, replacements or swaps turn one into the other."""
    if one == other:
        return True
    if not edits or abs(len(one) - len(other)) > edits:
        return False
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, edits - 1) for rest in rests)


def _suits(keyword: str, value: Any) -> bool:
    """Whether the value is what one would give that keyword, and not just legal for it."""
    match keyword:
        case "$ref":
            return isinstance(value, str) and bool(re.search(r"^#|\.(json|ya?ml)(#|$)", value))
        case "format":
            return isinstance(value, str) and value in STRING_FORMATS
        case "const":
            return True
        case "required":
            return isinstance(value, bool) or SHAPES[keyword][0](value)
        case "nullable":
            return value is True
        case "not" | "if" | "then" | "else" | "contains":
            return is_schema_like(value)
        case "items":
            return is_schema_like(value) or value in TYPES
        case "properties" | "patternProperties":
            return isinstance(value, dict) and any(map(is_schema_like, value.values()))
    is_quoted = keyword in NUMERIC and isinstance(value, str) and value[-1:].isdigit()
    return is_quoted or SHAPES[keyword][0](value)
