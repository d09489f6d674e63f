"""Lowers a string. An unconstrained one allows every escape, and others only canonical escapes."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from edge_automata import ir, ranges
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.slots import get_string_role
from edge_automata.frontends.json_schema.formula.scalars import StringCase, min_upper_bound
from edge_automata.fsm.conversion import build_minimal_dfa, dfa_to_graph, get_literals
from edge_automata.limits import LIMITS
from edge_automata.ranges import Ranges


def char_class(letters: str) -> ir.Chars:
    return ir.Chars(ranges.from_chars(letters))


def quote(text: str) -> ir.Text:
    return ir.Text(json.dumps(text, ensure_ascii=False))


_QUOTE = ir.Text('"')
_ESCAPED: Ranges = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C))
_PLAIN = ranges.complement(_ESCAPED)
_HEX = char_class("0123456789abcdefABCDEF")
_D = char_class("dD")
_CODE_UNITS = ir.alt(
    ir.seq(char_class("0123456789abcefABCEF"), _HEX, _HEX, _HEX),
    ir.seq(_D, char_class("01234567"), _HEX, _HEX),
    ir.seq(
        _D, char_class("89abAB"), _HEX, _HEX, ir.Text("\\u"), _D, char_class("cdefCDEF"), _HEX, _HEX
    ),
)
_ESCAPE = ir.seq(ir.Text("\\"), ir.alt(char_class('"\\/bfnrt'), ir.seq(ir.Text("u"), _CODE_UNITS)))
_CHARACTER = ir.alt(ir.Chars(_PLAIN), _ESCAPE)
_ANY_STRING = ir.seq(_QUOTE, ir.Repeat(_CHARACTER), _QUOTE)
_ANY_COUNTED_STRING = ir.seq(_QUOTE, ir.Repeat(ir.seq(_CHARACTER, ir.Tick())), _QUOTE)


def lower_string(case: StringCase) -> ir.Rule:
    counted = case.min_length > 0 or case.max_length is not None
    role = get_string_role(case.slots)
    if case.values is not None:
        return ir.Rule(ir.Alt(tuple(map(quote, sorted(case.values)))), role=role)
    if not case.languages and not case.excluded and not case.slots:
        body = _ANY_COUNTED_STRING if counted else _ANY_STRING
        return ir.Rule(body, "", case.min_length, case.max_length, role=role)
    if counted:
        case = _move_repeats_to_length(case)
    content = _build_content(case)
    if counted or case.slots:
        inner: ir.Expr = _build_escaped_graph(content, case.place, ticks=counted)
    else:
        inner = _escape(content, case.place)
    return ir.Rule(
        ir.seq(_QUOTE, inner, _QUOTE), case.place, case.min_length, case.max_length, role=role
    )


def build_language(cases: Sequence[StringCase], place: str) -> ir.Expr:
    """Returns a regular expression for the unescaped strings of `cases`, with lengths unrolled."""
    choices: list[ir.Expr] = []
    for case in cases:
        if case.values is not None:
            choices += [ir.Text(text) for text in sorted(case.values)]
        elif case.min_length or case.max_length is not None:
            if max(case.min_length, case.max_length or 0) > LIMITS.spelled_length:
                raise GrammarError(
                    "the length of a key or of a unique item can be bounded only up to "
                    f"{LIMITS.spelled_length:,}; lower the bound, or remove it",
                    place,
                )
            length = ir.Repeat(ir.ANY_CHAR, case.min_length, case.max_length)
            choices.append(ir.Intersect((_build_content(case), length)))
        else:
            choices.append(_build_content(case))
    return ir.alt(*choices)


def quote_language(language: ir.Expr, place: str) -> ir.Expr:
    """Returns a regular expression for the strings of `language` as JSON, in one spelling each."""
    if language is ir.ANY_TEXT:
        return _ANY_CANONICAL
    if isinstance(language, ir.Complement) and (names := get_literals(language.item)):
        return ir.Intersect((_ANY_CANONICAL, ir.Complement(ir.Alt(tuple(map(quote, names))))))
    return ir.seq(_QUOTE, _build_escaped_graph(language, place), _QUOTE)


def _move_repeats_to_length(case: StringCase) -> StringCase:
    """Turns the count in a pattern such as `^[a-z]{1,5000}$` into length bounds, to save states."""
    min_length, max_length, languages = case.min_length, case.max_length, []
    for language, inside in case.languages:
        match language.inside:
            case ir.Repeat(ir.Chars() as letter, min_count, max_count) if inside:
                min_length = max(min_length, min_count)
                max_length = min_upper_bound(max_length, max_count)
                language = replace(language, inside=ir.Repeat(letter))
        languages.append((language, inside))
    return replace(case, min_length=min_length, max_length=max_length, languages=tuple(languages))


def _build_content(case: StringCase) -> ir.Expr:
    parts = case.expressions
    if case.excluded:
        parts += (ir.Complement(ir.Alt(tuple(map(ir.Text, sorted(case.excluded))))),)
    return parts[0] if len(parts) == 1 else ir.Intersect(parts) if parts else ir.ANY_TEXT


def _escape(expr: ir.Expr, place: str) -> ir.Expr:
    """Applies JSON's escapes node by node, so that a long repeat is counted and not unrolled."""
    match expr:
        case ir.Text(text):
            return ir.Text(quote(text).text[1:-1])
        case ir.Chars(members):
            return _escape_chars(members)
        case ir.Seq(items) | ir.Alt(items):
            return type(expr)(tuple([_escape(item, place) for item in items]))
        case ir.Repeat(item, min_count, max_count):
            return ir.Repeat(_escape(item, place), min_count, max_count)
    return _build_escaped_graph(expr, place)


def _build_escaped_graph(language: ir.Expr, place: str, *, ticks: bool = False) -> ir.Graph:
    return dfa_to_graph(build_minimal_dfa(language, place), _escape_chars, ticks=ticks)


@lru_cache(maxsize=1024)
def _escape_chars(members: Ranges) -> ir.Expr:
    plain = ranges.intersect(members, _PLAIN)
    endings: dict[str, str] = defaultdict(str)
    for low, high in ranges.intersect(members, _ESCAPED):
        for code in range(low, high + 1):
            escape = quote(chr(code)).text[2:-1]
            endings[escape[:-1]] += escape[-1]
    choices: list[ir.Expr] = [ir.Chars(plain)] if plain else []
    if endings:
        escapes = (ir.seq(ir.Text(start), char_class(last)) for start, last in endings.items())
        choices.append(ir.seq(ir.Text("\\"), ir.alt(*escapes)))
    return ir.alt(*choices)


_ANY_CANONICAL = ir.seq(_QUOTE, ir.Repeat(_escape_chars(ranges.SCALARS)), _QUOTE)
