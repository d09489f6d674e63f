"""GBNF's syntax tree to rules, one for each definition."""

import re
from typing import Any, TypeAlias

from lark import Token

from edge_automata import ir
from edge_automata.automaton.work import pass_time
from edge_automata.errors import GrammarError
from edge_automata.gbnf.literals import lower_class, lower_string
from edge_automata.gbnf.parser import check_depth, place_of
from edge_automata.limits import LIMITS
from edge_automata.regex.bounds import OPERATORS, Bounds, repeat_bounds

_Tree: TypeAlias = Any
"""A node of lark's tree. The grammar in parser.py fixes what its children are."""

_TERM_STEPS = 5
_NEGATED_ID = re.compile(r"!<\[([0-9]{1,10})\]>")
_ID_SPAN = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


def lower_definitions(tree: _Tree) -> ir.Rule:
    definitions = [definition.children for definition in tree.children]
    rules: dict[str, ir.Rule] = {}
    for name, _ in definitions:
        if name.value in rules:
            raise GrammarError(
                f"the rule {name} is already defined at {rules[name.value].place}; "
                "join the two with |, or rename one",
                place_of(name),
            )
        rules[name.value] = ir.Rule(place=place_of(name))
    if "root" not in rules:
        raise GrammarError(
            "no rule is named root; add root ::= ... for the whole answer", "line 1, column 1"
        )
    lowering = _Lowering(rules)
    for name, body in definitions:
        rules[name.value].body = lowering.alternatives(body, 0)
    return rules["root"]


class _Lowering:
    def __init__(self, rules: dict[str, ir.Rule]) -> None:
        self._rules = rules
        self._token_ids = 0

    def alternatives(self, tree: _Tree, depth: int) -> ir.Expr:
        branches = []
        for sequence in tree.children:
            terms = sequence.children
            items = list(map(self._term, terms, [depth] * len(terms)))
            branches.append(ir.seq(*items) if items else ir.EMPTY)
        return ir.alt(*branches)

    def _term(self, tree: _Tree, depth: int) -> ir.Expr:
        pass_time(_TERM_STEPS)
        atom, *repeats = _negated_token(tree) or tree.children
        is_group = not isinstance(atom, Token)
        depth += is_group + len(repeats[1:])
        check_depth(depth, atom.children[0] if is_group else atom)
        bounds = [_bounds(repeat) for repeat in repeats]
        if is_group:
            expr = self.alternatives(atom.children[1], depth)
        elif atom.startswith("!"):
            expr = _text_without(atom, bounds.pop(0) if bounds else (1, 1))
        else:
            expr = self._atom(atom)
        for least, most in bounds:
            expr = ir.Repeat(expr, least, most)
        return expr

    def _atom(self, atom: Token) -> ir.Expr:
        match atom.type:
            case "STRING":
                return lower_string(atom)
            case "CLASS":
                return lower_class(atom)
            case "DOT":
                return ir.ANY_CHAR
            case "TOKEN":
                # A rule of its own, so that a token that the vocabulary lacks has its place.
                body = self._token_list(atom) if atom.startswith("<[") else ir.Token(str(atom))
                return ir.Call(ir.Rule(body, place_of(atom)))
        if atom.value not in self._rules:
            raise GrammarError(
                f"the rule {atom} is not defined; add {atom} ::= ..., or put text in double quotes",
                place_of(atom),
            )
        return ir.Call(self._rules[atom.value])

    def _token_list(self, atom: Token) -> ir.Expr:
        ids: list[int] = []
        for span in atom[2:].removesuffix("]>").split(","):
            found = _ID_SPAN.fullmatch(span)
            run = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
            if not run:
                raise GrammarError("token ids are written <[7]> or <[7,10-12]>", place_of(atom))
            self._token_ids += len(run)
            if self._token_ids > LIMITS.token_references:
                raise GrammarError(
                    f"the grammar names over {LIMITS.token_references:,} token ids; "
                    "describe text with classes instead",
                    place_of(atom),
                )
            ids.extend(run)
        return ir.alt(*map(ir.Token, ids))


def _negated_token(term: _Tree) -> list[_Tree] | None:
    """A term that is one negated token, within any brackets: the token, then all its repeats."""
    atom, *repeats = term.children
    while not isinstance(atom, Token):
        sequences = atom.children[1].children
        if len(sequences) != 1 or len(sequences[0].children) != 1:
            return None
        atom, *inner = sequences[0].children[0].children
        repeats = inner + repeats
    return [atom, *repeats] if atom.startswith("!") else None


def _bounds(repeat: Token) -> Bounds:
    if repeat.type == "OPERATOR":
        return OPERATORS[repeat.value]
    least, comma, most = "".join(repeat[1:-1].split()).partition(",")
    return repeat_bounds(least, most if comma else least, place_of(repeat))


def _text_without(atom: Token, bounds: Bounds) -> ir.Expr:
    """A run of tokens other than one. Only here does the way that text is split not matter."""
    by_id = _NEGATED_ID.fullmatch(atom)
    if (atom.startswith("!<[") and not by_id) or bounds not in ((0, None), (1, None)):
        raise GrammarError(
            "a negated token can be enforced only singly and in a run; write !<name>* or !<[7]>+",
            place_of(atom),
        )
    if by_id:
        run = ir.Token(int(by_id[1]), absent=True)
        return ir.Call(ir.Rule(run if bounds[0] else ir.alt(run, ir.EMPTY), place_of(atom)))
    holding = ir.seq(ir.ANY_TEXT, ir.Text(atom[1:]), ir.ANY_TEXT)
    return ir.Complement(ir.alt(holding, ir.EMPTY) if bounds[0] else holding)
