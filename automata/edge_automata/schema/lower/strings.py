"""Strings as JSON text. A free string takes every legal escape, and any other its canonical one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from edge_automata import ir, ranges
from edge_automata.automaton.dfa import listed_texts, minimal_dfa
from edge_automata.automaton.respelling import respelled
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.ranges import Ranges
from edge_automata.schema.scalars import Strings, tighter
from edge_automata.schema.slots import role_of


def chars(letters: str) -> ir.Chars:
    return ir.Chars(ranges.of_letters(letters))


def quoted(text: str) -> ir.Text:
    return ir.Text(json.dumps(text, ensure_ascii=False))


_QUOTE = ir.Text('"')
_ESCAPED: Ranges = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C))
_PLAIN = ranges.complement(_ESCAPED)
_HEX = chars("0123456789abcdefABCDEF")
_D = chars("dD")
_CODE_UNITS = ir.alt(
    ir.seq(chars("0123456789abcefABCEF"), _HEX, _HEX, _HEX),
    ir.seq(_D, chars("01234567"), _HEX, _HEX),
    ir.seq(_D, chars("89abAB"), _HEX, _HEX, ir.Text("\\u"), _D, chars("cdefCDEF"), _HEX, _HEX),
)
_ESCAPE = ir.seq(ir.Text("\\"), ir.alt(chars('"\\/bfnrt'), ir.seq(ir.Text("u"), _CODE_UNITS)))
_CHARACTER = ir.alt(ir.Chars(_PLAIN), _ESCAPE)
_FREE = ir.seq(_QUOTE, ir.Repeat(_CHARACTER), _QUOTE)
_FREE_COUNTED = ir.seq(_QUOTE, ir.Repeat(ir.seq(_CHARACTER, ir.Tick())), _QUOTE)


def string_rule(case: Strings) -> ir.Rule:
    counted = case.least > 0 or case.most is not None
    role = role_of(case.supplies)
    if case.values is not None:
        return ir.Rule(ir.Alt(tuple(map(quoted, sorted(case.values)))), role=role)
    if not case.languages and not case.excluded and not case.supplies:
        return ir.Rule(_FREE_COUNTED if counted else _FREE, "", case.least, case.most, role=role)
    if counted:
        case = _repeats_as_length(case)
    content = _content(case)
    if counted or case.supplies:
        inner: ir.Expr = _graph(content, case.place, ticks=counted)
    else:
        inner = _escaped(content, case.place)
    return ir.Rule(ir.seq(_QUOTE, inner, _QUOTE), case.place, case.least, case.most, role=role)


def language_of(cases: Sequence[Strings], place: str) -> ir.Expr:
    """The texts of some cases, unescaped, as a regular expression that spells out any lengths."""
    choices: list[ir.Expr] = []
    for case in cases:
        if case.values is not None:
            choices += [ir.Text(text) for text in sorted(case.values)]
        elif case.least or case.most is not None:
            if max(case.least, case.most or 0) > LIMITS.spelled_length:
                raise GrammarError(
                    "the length of a key or of a unique item can be bounded only up to "
                    f"{LIMITS.spelled_length:,}; lower the bound, or remove it",
                    place,
                )
            length = ir.Repeat(ir.ANY_CHAR, case.least, case.most)
            choices.append(ir.Intersect((_content(case), length)))
        else:
            choices.append(_content(case))
    return ir.alt(*choices)


def canonical(language: ir.Expr, place: str) -> ir.Expr:
    """Each text of a language in quotes, in one spelling only, as a regular expression."""
    if language is ir.ANY_TEXT:
        return _ANY_CANONICAL
    if isinstance(language, ir.Complement) and (names := listed_texts(language.item)):
        return ir.Intersect((_ANY_CANONICAL, ir.Complement(ir.Alt(tuple(map(quoted, names))))))
    return ir.seq(_QUOTE, _graph(language, place), _QUOTE)


def _repeats_as_length(case: Strings) -> Strings:
    """A pattern such as `^[a-z]{1,5000}$` need not be spelled out beside a length: it is one."""
    least, most, languages = case.least, case.most, []
    for language, inside in case.languages:
        match language.inside:
            case ir.Repeat(ir.Chars() as letter, fewest, longest) if inside:
                least, most = max(least, fewest), tighter(most, longest)
                language = replace(language, inside=ir.Repeat(letter))
        languages.append((language, inside))
    return replace(case, least=least, most=most, languages=tuple(languages))


def _content(case: Strings) -> ir.Expr:
    parts = case.expressions
    if case.excluded:
        parts += (ir.Complement(ir.Alt(tuple(map(ir.Text, sorted(case.excluded))))),)
    return parts[0] if len(parts) == 1 else ir.Intersect(parts) if parts else ir.ANY_TEXT


def _escaped(expr: ir.Expr, place: str) -> ir.Expr:
    """Piece by piece, so that a long repeat stays a repeat and is counted, not spelled out."""
    match expr:
        case ir.Text(text):
            return ir.Text(quoted(text).text[1:-1])
        case ir.Chars(members):
            return _spelling(members)
        case ir.Seq(items) | ir.Alt(items):
            return type(expr)(tuple([_escaped(item, place) for item in items]))
        case ir.Repeat(item, least, most):
            return ir.Repeat(_escaped(item, place), least, most)
    return _graph(expr, place)


def _graph(language: ir.Expr, place: str, *, ticks: bool = False) -> ir.Graph:
    return respelled(minimal_dfa(language, place), _spelling, ticks=ticks)


@lru_cache(maxsize=1024)
def _spelling(members: Ranges) -> ir.Expr:
    plain = ranges.intersect(members, _PLAIN)
    endings: dict[str, str] = defaultdict(str)
    for low, high in ranges.intersect(members, _ESCAPED):
        for code in range(low, high + 1):
            escape = quoted(chr(code)).text[2:-1]
            endings[escape[:-1]] += escape[-1]
    choices: list[ir.Expr] = [ir.Chars(plain)] if plain else []
    if endings:
        escapes = (ir.seq(ir.Text(start), chars(last)) for start, last in endings.items())
        choices.append(ir.seq(ir.Text("\\"), ir.alt(*escapes)))
    return ir.alt(*choices)


_ANY_CANONICAL = ir.seq(_QUOTE, ir.Repeat(_spelling(ranges.SCALARS)), _QUOTE)
