"""Lowers a string. An unconstrained one allows every escape, and others only canonical escapes."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from edge_automata import ir, ranges
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.formats import StringLanguage
from edge_automata.frontends.json_schema.document.slots import get_string_role
from edge_automata.frontends.json_schema.formula.scalars import StringCase, min_upper_bound
from edge_automata.frontends.value_syntax import DOUBLE_QUOTES, Quoting
from edge_automata.fsm.conversion import build_minimal_dfa, dfa_to_graph, get_literals
from edge_automata.limits import LIMITS
from edge_automata.ranges import Ranges


@dataclass(frozen=True)
class Quotes:
    """A quoting, as one vocabulary writes it."""

    quoting: Quoting
    mark: ir.Expr
    """Its quote, as text or as a control token."""
    misread: tuple[ir.Expr, ...] = ()
    """The strings that would be read back as values of another type."""

    @property
    def spellable(self) -> StringCase:
        """The strings that can be written."""
        parts = self.misread
        if forbidden := self.quoting.forbidden:
            parts += (ir.seq(ir.ANY_TEXT, ir.Text(forbidden), ir.ANY_TEXT),)
        language = StringLanguage(ir.Complement(ir.Alt(parts)), ir.Alt(parts), "")
        return StringCase(languages=((language, True),) if parts else ())

    def spell(self, text: str) -> ir.Expr:
        if isinstance(self.mark, ir.Text):
            return ir.Text(self.quoting.write(text))
        return ir.seq(self.mark, ir.Text(self.quoting.escape(text)), self.mark)

    def restrict(self, case: StringCase, place: str) -> StringCase:
        """Leaves out the strings that cannot be written. Raises if the case lists one of them."""
        if not (spellable := self.spellable).languages:
            return case
        if case.values is None:
            return replace(case, languages=spellable.languages + case.languages)
        for text in sorted(case.values):
            if not spellable.accepts(text):
                raise GrammarError(
                    f"this call format has no escapes, so the string {text!r:.80} would be read "
                    'back as something else; change it, or use format="json"',
                    place,
                )
        return case


def char_class(letters: str) -> ir.Chars:
    return ir.Chars(ranges.from_chars(letters))


def quote(text: str) -> ir.Text:
    return ir.Text(json.dumps(text, ensure_ascii=False))


_QUOTE = ir.Text('"')
JSON_QUOTES = Quotes(DOUBLE_QUOTES, _QUOTE)
_PLAIN = ranges.complement(ranges.from_chars("".join(DOUBLE_QUOTES.escapes)))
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


def lower_string(case: StringCase, quotes: Quotes, place: str) -> ir.Rule:
    quoting, case = quotes.quoting, quotes.restrict(case, place)
    role = get_string_role(case.slots) if case.slots else quoting.role
    if case.values is not None:
        return ir.Rule(ir.Alt(tuple(map(quotes.spell, sorted(case.values)))), role=role)
    # Without escapes the content becomes a DFA, in which a long repeat would be unrolled.
    if _is_counted(case) or quoting.forbidden:
        case = _move_repeats_to_length(case)
    counted, least, most = _is_counted(case), case.min_length, case.max_length
    if quoting is DOUBLE_QUOTES and not (case.languages or case.excluded or case.slots):
        return ir.Rule(_ANY_COUNTED_STRING if counted else _ANY_STRING, "", least, most, role=role)
    content, closing = _build_content(case), quotes.mark
    if counted or case.slots:
        inner: ir.Expr = _build_escaped_graph(content, quoting, case.place, ticks=counted)
    else:
        inner = _escape(content, quoting, case.place)
    if counted and quoting.forbidden and isinstance(closing, ir.Text):
        # The closing quote may yet turn out to be content, so it has to tick as content does.
        least, most = least + len(closing.text), None if most is None else most + len(closing.text)
        closing = ir.seq(*(ir.seq(ir.Text(char), ir.Tick()) for char in closing.text))
    return ir.Rule(ir.seq(quotes.mark, inner, closing), case.place, least, most, role=role)


def _is_counted(case: StringCase) -> bool:
    return case.min_length > 0 or case.max_length is not None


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


def quote_language(language: ir.Expr, place: str, quotes: Quotes = JSON_QUOTES) -> ir.Expr:
    """Matches the strings of `language` with their quotes, in one spelling each."""
    if quotes is JSON_QUOTES:
        if language is ir.ANY_TEXT:
            return _ANY_CANONICAL
        if isinstance(language, ir.Complement) and (names := get_literals(language.item)):
            return ir.Intersect((_ANY_CANONICAL, ir.Complement(ir.Alt(tuple(map(quote, names))))))
    return ir.seq(quotes.mark, _build_escaped_graph(language, quotes.quoting, place), quotes.mark)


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


def _escape(expr: ir.Expr, quoting: Quoting, place: str) -> ir.Expr:
    """Applies the escapes node by node, so that a long repeat is counted and not unrolled."""
    match expr:
        case ir.Text(text) if quoting is DOUBLE_QUOTES:
            return ir.Text(quoting.escape(text))
        case ir.Text(text):
            return ir.Seq(tuple(_escape_chars(ranges.from_chars(char), quoting) for char in text))
        case ir.Chars(members):
            return _escape_chars(members, quoting)
        case ir.Seq(items) | ir.Alt(items):
            return type(expr)(tuple([_escape(item, quoting, place) for item in items]))
        case ir.Repeat(item, min_count, max_count):
            return ir.Repeat(_escape(item, quoting, place), min_count, max_count)
    return _build_escaped_graph(expr, quoting, place)


def _build_escaped_graph(
    language: ir.Expr, quoting: Quoting, place: str, *, ticks: bool = False
) -> ir.Graph:
    dfa = build_minimal_dfa(language, place)
    return dfa_to_graph(dfa, lambda members: _escape_chars(members, quoting), ticks=ticks)


@lru_cache(maxsize=1024)
def _escape_chars(members: Ranges, quoting: Quoting) -> ir.Expr:
    escaped = ranges.from_chars("".join(quoting.escapes))
    plain = ranges.intersect(members, ranges.complement(escaped))
    endings: dict[str, str] = defaultdict(str)
    for low, high in ranges.intersect(members, escaped):
        for code in range(low, high + 1):
            for spelling in quoting.escapes[chr(code)]:
                endings[spelling[:-1]] += spelling[-1]
    choices: list[ir.Expr] = [ir.Chars(plain)] if plain else []
    if bare := endings.pop("", ""):
        choices.append(char_class(bare))
    if endings:
        escapes = (ir.seq(ir.Text(start[1:]), char_class(last)) for start, last in endings.items())
        choices.append(ir.seq(ir.Text("\\"), ir.alt(*escapes)))
    return ir.alt(*choices)


_ANY_CANONICAL = ir.seq(_QUOTE, ir.Repeat(_escape_chars(ranges.SCALARS, DOUBLE_QUOTES)), _QUOTE)
