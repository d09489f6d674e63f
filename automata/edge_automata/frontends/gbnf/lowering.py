"""Lowers a GBNF syntax tree to IR, with one rule for each definition."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from lark import Token

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.embedded import TokenReferences
from edge_automata.frontends.gbnf.parser import check_depth, format_place
from edge_automata.frontends.regex.scanner import OPERATORS, RepeatBounds, parse_repeat_bounds
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.ranges import SCALARS, complement, intersect, merge

_Tree: TypeAlias = Any
"""A node of lark's tree. The grammar in parser.py determines its children."""

_TERM_STEPS = 5
_NEGATED_ID = re.compile(r"!<\[([0-9]{1,10})\]>")
_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
_IN_STRING = re.compile(f"({_CHARACTER})", re.DOTALL)
_IN_CLASS = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_CONTROLS = {"t": 0x09, "n": 0x0A, "r": 0x0D}


def lower_definitions(tree: _Tree) -> ir.Rule:
    """Returns the `root` rule, through which the other rules are reached."""
    definitions = [definition.children for definition in tree.children]
    rules: dict[str, ir.Rule] = {}
    for name, _ in definitions:
        if name.value in rules:
            raise GrammarError(
                f"the rule {name} is already defined at {rules[name.value].place}; "
                "join the two with |, or rename one",
                format_place(name),
            )
        rules[name.value] = ir.Rule(place=format_place(name))
    if "root" not in rules:
        raise GrammarError(
            "no rule is named root; add root ::= ... for the whole answer", "line 1, column 1"
        )
    lowerer = _GbnfLowerer(rules)
    for name, body in definitions:
        rules[name.value].body = lowerer.lower_alternatives(body, 0)
    return rules["root"]


class _GbnfLowerer:
    def __init__(self, rules: dict[str, ir.Rule]) -> None:
        self._rules = rules
        self._tokens = TokenReferences()

    def lower_alternatives(self, tree: _Tree, depth: int) -> ir.Expr:
        branches = []
        for sequence in tree.children:
            terms = sequence.children
            items = list(map(self._lower_term, terms, [depth] * len(terms)))
            branches.append(ir.seq(*items) if items else ir.EMPTY)
        return ir.alt(*branches)

    def _lower_term(self, tree: _Tree, depth: int) -> ir.Expr:
        poll_interrupt(_TERM_STEPS)
        atom, *repeats = _unwrap_negated_token(tree) or tree.children
        is_group = not isinstance(atom, Token)
        depth += is_group + len(repeats[1:])
        check_depth(depth, atom.children[0] if is_group else atom)
        bounds = [_parse_repeat(repeat) for repeat in repeats]
        if is_group:
            expr = self.lower_alternatives(atom.children[1], depth)
        elif atom.startswith("!"):
            expr = _lower_negated_token(atom, bounds.pop(0) if bounds else (1, 1))
        else:
            expr = self._lower_atom(atom)
        for least, most in bounds:
            expr = ir.Repeat(expr, least, most)
        return expr

    def _lower_atom(self, atom: Token) -> ir.Expr:
        match atom.type:
            case "STRING":
                return _lower_string(atom)
            case "CLASS":
                return _lower_class(atom)
            case "DOT":
                return ir.ANY_CHAR
            case "TOKEN":
                return ir.Call(self._tokens.lower(str(atom), format_place(atom)))
        if atom.value not in self._rules:
            raise GrammarError(
                f"the rule {atom} is not defined; add {atom} ::= ..., or put text in double quotes",
                format_place(atom),
            )
        return ir.Call(self._rules[atom.value])


def _unwrap_negated_token(term: _Tree) -> list[_Tree] | None:
    """If the term is one negated token, in any parentheses, returns it and all its repeats."""
    atom, *repeats = term.children
    while not isinstance(atom, Token):
        sequences = atom.children[1].children
        if len(sequences) != 1 or len(sequences[0].children) != 1:
            return None
        atom, *inner = sequences[0].children[0].children
        repeats = inner + repeats
    return [atom, *repeats] if atom.startswith("!") else None


def _parse_repeat(repeat: Token) -> RepeatBounds:
    if repeat.type == "OPERATOR":
        return OPERATORS[repeat.value]
    least, comma, most = "".join(repeat[1:-1].split()).partition(",")
    return parse_repeat_bounds(least, most if comma else least, format_place(repeat))


def _lower_negated_token(atom: Token, bounds: RepeatBounds) -> ir.Expr:
    """Lowers `!<token>*` or `!<token>+` to text that does not contain the token.

    Any other count is refused, because it would depend on how the text is split into tokens.
    """
    by_id = _NEGATED_ID.fullmatch(atom)
    if (atom.startswith("!<[") and not by_id) or bounds not in ((0, None), (1, None)):
        raise GrammarError(
            "a negated token must be a single token followed by * or +, as in !<name>* or !<[7]>+",
            format_place(atom),
        )
    if by_id:
        run = ir.Token(int(by_id[1]), absent=True)
        return ir.Call(ir.Rule(run if bounds[0] else ir.alt(run, ir.EMPTY), format_place(atom)))
    containing = ir.seq(ir.ANY_TEXT, ir.Text(atom[1:]), ir.ANY_TEXT)
    return ir.Complement(ir.alt(containing, ir.EMPTY) if bounds[0] else containing)


def _lower_string(token: Token) -> ir.Expr:
    return ir.Text("".join(_iter_characters(token)))


def _lower_class(token: Token) -> ir.Expr:
    negated = token.startswith("[^")
    spans = []
    for found in _IN_CLASS.finditer(token, 1 + negated, len(token) - 1):
        low = _decode_character(token, found, 1)
        high = _decode_character(token, found, 2) if found[2] else low
        if low > high:
            reason = "this range is backwards; swap its ends, or put the - last in the class"
            raise _make_literal_error(token, found.start(), reason)
        spans.append((low, high))
    if not spans:
        raise _make_literal_error(
            token, 0, "this class is empty; write \\] for a bracket, or . for anything"
        )
    ranges = intersect(merge(spans), SCALARS)
    return ir.Chars(complement(ranges) if negated else ranges)


def _iter_characters(token: Token) -> Iterator[str]:
    for found in _IN_STRING.finditer(token, 1, len(token) - 1):
        point = _decode_character(token, found, 1)
        if not any(low <= point <= high for low, high in SCALARS):
            reason = (
                f"U+{point:04X} is not a valid character; write one as \\UHHHHHHHH, up to 0010FFFF"
            )
            raise _make_literal_error(token, found.start(), reason)
        yield chr(point)


def _decode_character(token: Token, found: re.Match[str], group: int) -> int:
    """Returns the code point of one character or escape in a string or class."""
    spelling = found[group]
    if len(spelling) > 2:
        return int(spelling[2:], 16)
    char = spelling[-1]
    if len(spelling) == 1 or not char.isalnum():
        return ord(char)
    if char in _CONTROLS:
        return _CONTROLS[char]
    raise _make_literal_error(
        token,
        found.start(group),
        f"{spelling} is not a valid escape in GBNF; use \\t, \\n, \\r, \\xHH, \\uHHHH or "
        "\\UHHHHHHHH, and \\\\ for a backslash",
    )


def _make_literal_error(token: Token, offset: int, reason: str) -> GrammarError:
    """Returns an error at `offset` within a literal, which may span lines."""
    assert token.line and token.column
    line = token.line + token.count("\n", 0, offset)
    line_end = token.rfind("\n", 0, offset)
    column = token.column + offset if line_end < 0 else offset - line_end
    return GrammarError(reason, f"line {line}, column {column}")
