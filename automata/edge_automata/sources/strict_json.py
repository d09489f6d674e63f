"""JSON without what Python's parser lets through: repeated keys, NaN and overflowing numbers."""

import json
import math
import re
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.places import line_and_column
from edge_automata.sources.decimals import read_decimal, refuse_rounded
from edge_automata.sources.text import MAX_DEPTH, TOO_DEEP

_TOKEN = re.compile(
    r"""(?P<string>"[^"\\]*(?:\\.[^"\\]*)*")(?P<colon>\s*:)?
      | (?P<open>[\[{]) | (?P<close>[\]}])
      | (?P<number>NaN|-?Infinity|-?[0-9][-+.0-9eE]*)""",
    re.VERBOSE,
)


def parse_json(text: str) -> Any:
    try:
        value = json.loads(text, parse_float=read_decimal)
    except json.JSONDecodeError as error:
        raise GrammarError(
            f"is not JSON: {error.msg.removesuffix(' at')}. JSON takes double quotes, and has no "
            "comments or trailing commas",
            line_and_column(text, error.pos),
        ) from error
    except (RecursionError, ValueError) as error:
        _check(text)
        raise GrammarError(f"cannot be parsed: {error}") from error
    _check(text)
    refuse_rounded(value)
    return value


def _check(text: str) -> None:
    """The parser's hooks are given no positions, so this reads the text again."""
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        fault = None
        if token["open"]:
            open_keys.append(set())
            if len(open_keys) > MAX_DEPTH:
                fault = TOO_DEEP
        elif token["close"]:
            open_keys.pop()
        elif token["colon"]:
            key = json.loads(token["string"])
            if key in open_keys[-1]:
                fault = f"the key {key!r} appears twice in this object. Remove one"
            open_keys[-1].add(key)
        elif token["number"] and not math.isfinite(float(token["number"])):
            fault = f"{token['number']:.30} is not a finite number. Use one, or leave it out"
        if fault:
            raise GrammarError(fault, line_and_column(text, token.start()))
