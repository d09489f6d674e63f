"""GBNF's strings and character classes."""

import re
from collections.abc import Iterator

from lark import Token

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.ranges import SCALARS, complement, intersect, merge

_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
_IN_STRING = re.compile(f"({_CHARACTER})", re.DOTALL)
_IN_CLASS = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_CONTROLS = {"t": 0x09, "n": 0x0A, "r": 0x0D}


def lower_string(token: Token) -> ir.Expr:
    return ir.Text("".join(_characters(token)))


def lower_class(token: Token) -> ir.Expr:
    negated = token.startswith("[^")
    spans = []
    for found in _IN_CLASS.finditer(token, 1 + negated, len(token) - 1):
        low = _code_point(token, found, 1)
        high = _code_point(token, found, 2) if found[2] else low
        if low > high:
            reason = "this range runs backwards; swap its ends, or put the - last in the class"
            raise _error(token, found.start(), reason)
        spans.append((low, high))
    if not spans:
        raise _error(token, 0, "this class is empty; write \\] for a bracket, or . for anything")
    ranges = intersect(merge(spans), SCALARS)
    return ir.Chars(complement(ranges) if negated else ranges)


def _characters(token: Token) -> Iterator[str]:
    for found in _IN_STRING.finditer(token, 1, len(token) - 1):
        point = _code_point(token, found, 1)
        if not any(low <= point <= high for low, high in SCALARS):
            reason = f"U+{point:04X} is no character; write one as \\UHHHHHHHH, up to 0010FFFF"
            raise _error(token, found.start(), reason)
        yield chr(point)


def _code_point(token: Token, found: re.Match[str], group: int) -> int:
    spelling = found[group]
    if len(spelling) > 2:
        return int(spelling[2:], 16)
    char = spelling[-1]
    if len(spelling) == 1 or not char.isalnum():
        return ord(char)
    if char in _CONTROLS:
        return _CONTROLS[char]
    raise _error(
        token,
        found.start(group),
        f"this {spelling} is no escape of GBNF; there are \\t, \\n, \\r, \\xHH, \\uHHHH and "
        "\\UHHHHHHHH, and \\\\ for a backslash",
    )


def _error(token: Token, offset: int, reason: str) -> GrammarError:
    assert token.line and token.column
    line = token.line + token.count("\n", 0, offset)
    line_end = token.rfind("\n", 0, offset)
    column = token.column + offset if line_end < 0 else offset - line_end
    return GrammarError(reason, f"line {line}, column {column}")
