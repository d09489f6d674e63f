"""A strict JSON parser for schemas: no repeated keys, NaN, overflow or silently rounded numbers."""

import json
import math
import re
from decimal import Decimal
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.keywords import NUMERIC_KEYWORDS
from edge_automata.limits import LIMITS
from edge_automata.places import join_pointer, locate_offset

MAX_DEPTH = 3 * LIMITS.nesting
"""The deepest nesting of brackets. A level of schemas takes two, and a constant may add more."""
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it with $ref"

_TOKEN = re.compile(
    r"""(?P<string>"[^"\\]*(?:\\.[^"\\]*)*")(?P<colon>\s*:)?
      | (?P<open>[\[{]) | (?P<close>[\]}])
      | (?P<number>NaN|-?Infinity|-?[0-9][-+.0-9eE]*)""",
    re.VERBOSE,
)

_VALUE_KEYWORDS = ("enum", "const")


def parse_json(text: str) -> Any:
    """Parses JSON text. Raises GrammarError with the line and column of any problem."""
    try:
        value = json.loads(text, parse_float=read_decimal)
    except json.JSONDecodeError as error:
        raise GrammarError(
            f"is not JSON: {error.msg.removesuffix(' at')}. JSON takes double quotes, and has no "
            "comments or trailing commas",
            locate_offset(text, error.pos),
        ) from error
    except (RecursionError, ValueError) as error:
        _check_tokens(text)
        raise GrammarError(f"cannot be parsed: {error}") from error
    _check_tokens(text)
    check_not_rounded(value)
    return value


def _check_tokens(text: str) -> None:
    """Rescans the text for what `json.loads` lets through, since its hooks get no positions."""
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        problem = None
        if token["open"]:
            open_keys.append(set())
            if len(open_keys) > MAX_DEPTH:
                problem = TOO_DEEP
        elif token["close"]:
            open_keys.pop()
        elif token["colon"]:
            key = json.loads(token["string"])
            if key in open_keys[-1]:
                problem = f"the key {key!r} appears twice in this object. Remove one"
            open_keys[-1].add(key)
        elif token["number"] and not math.isfinite(float(token["number"])):
            problem = f"{token['number']:.30} is not a finite number. Use one, or leave it out"
        if problem:
            raise GrammarError(problem, locate_offset(text, token.start()))


class _RoundedFloat(float):
    """Marks a float whose `repr` differs in value from the number that was written."""


def read_decimal(text: str) -> int | float:
    """Parses a number to an int or float whose `repr` has the same value, or else marks it."""
    nearest = float(text)
    if not math.isfinite(nearest):  # callers reject these; this also bounds the int below
        return nearest
    if not nearest:  # the exponent may be too large for a Decimal
        return _RoundedFloat(nearest) if text.lower().partition("e")[0].strip("+-.0") else nearest
    written = Decimal(text)
    if written == Decimal(repr(nearest)):
        return nearest
    return int(written) if written == written.to_integral_value() else _RoundedFloat(nearest)


def check_not_rounded(value: Any, steps: tuple[str | int, ...] = ()) -> None:
    """Raises GrammarError if a rounded number may constrain an answer. In a `default` it cannot."""
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(part, dict | list | _RoundedFloat):
                check_not_rounded(part, (*steps, step))
    elif isinstance(value, _RoundedFloat) and _is_constraint(steps):
        raise GrammarError(
            f"this fraction is finer than a 64-bit float. Write {value!r} if that is meant",
            join_pointer("#", *steps),
        )


def _is_constraint(steps: tuple[str | int, ...]) -> bool:
    return bool(steps) and (
        steps[-1] in NUMERIC_KEYWORDS or any(step in _VALUE_KEYWORDS for step in steps)
    )
