"""Lowers a GBNF syntax tree to IR, with one rule for each definition."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from lark import Token, Tree

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.embedded import TokenReferences
from edge_automata.frontends.gbnf.parser import check_depth, format_place
from edge_automata.frontends.regex import lower_regex
from edge_automata.frontends.regex.scanner import OPERATORS, RepeatBounds, parse_repeat_bounds
from edge_automata.fsm.compile_budget import locate_errors, poll_interrupt
from edge_automata.ranges import SCALARS, complement, intersect, merge

_Tree: TypeAlias = Any
"""A node of lark's tree. The grammar in parser.py determines its children."""

_TERM_STEPS = 5
_NEGATED_ID = re.compile(r"!<\[([0-9]{1,10})\]>")
_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
_IN_STRING = re.compile(f"({_CHARACTER})", re.DOTALL)
_IN_CLASS = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_CONTROLS = {"t": 0x09, "n": 0x0A, "r": 0x0D, "a": 7, "b": 8, "v": 11, "f": 12, "e": 27, "0": 0}


def lower_definitions(tree: _Tree) -> ir.Rule:
    """Returns the `root` rule, through which the other rules are reached."""
    definitions = [definition.children for definition in tree.children]
    rules: dict[str, ir.Rule] = {}
    for name, *_ in definitions:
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
    for name, body, _, lookahead in definitions:
        rules[name.value].body = lowerer.lower_alternatives(body, 0)
        # A lookahead only repeats what the callers say, to speed XGrammar up. It is just checked.
        if lookahead:
            lowerer.lower_alternatives(lookahead, 0)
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
        before: list[ir.Expr] = []
        if is_group and atom.data == "macro":
            expr = self._lower_macro(atom.children[0], atom.children[1:])
        elif is_group:
            expr = self.lower_alternatives(atom.children[1], depth)
        elif atom.startswith("!"):
            expr = _lower_negated_token(atom, bounds.pop(0) if bounds else (1, 1))
        elif atom.type == "NAME":
            *before, expr = self._lower_name(atom)
        else:
            expr = self._lower_atom(atom)
        for least, most in bounds:
            expr = ir.Repeat(expr, least, most)
        return ir.seq(*before, expr)

    def _lower_atom(self, atom: Token) -> ir.Expr:
        match atom.type:
            case "STRING":
                return ir.Text(_decode_string(atom))
            case "CLASS":
                return _lower_class(atom)
            case "DOT":
                return ir.ANY_CHAR
        return ir.Call(self._tokens.lower(str(atom), format_place(atom)))

    def _lower_name(self, name: Token) -> list[ir.Expr]:
        """Unless a rule is named `a.b`, that means `a`, any character and `b`, as in llama.cpp."""
        parts = re.split(r"(\.)", name)
        if name.value in self._rules or not self._rules.keys() >= set(parts[::2]):
            return [self._call(name)]
        return [ir.ANY_CHAR if part == "." else ir.Call(self._rules[part]) for part in parts]

    def _call(self, name: Token) -> ir.Expr:
        if name.value not in self._rules:
            raise GrammarError(
                f"the rule {name} is not defined; add {name} ::= ..., or put text in double quotes",
                format_place(name),
            )
        return ir.Call(self._rules[name.value])

    def _lower_macro(self, macro: Token, arguments: list[_Tree]) -> ir.Expr:
        place = format_place(macro)
        match macro.value, arguments:
            case "TagDispatch(", _:
                return self._lower_tag_dispatch(arguments, place)
            case "Token(", _ if all(isinstance(each, Token) for each in arguments):
                return ir.Call(self._tokens.lower(f"<[{','.join(arguments)}]>", place))
            case "Regex(", [Token(type="STRING") as pattern]:
                with locate_errors(place):
                    return ir.Call(ir.Rule(lower_regex(_decode_string(pattern)).body, place))
        raise GrammarError(
            f'{macro}...) is not supported in this form; use Token(7, 8), Regex("..."), '
            "TagDispatch(...) or !<name>*",
            place,
        )

    def _lower_tag_dispatch(self, arguments: list[_Tree], place: str) -> ir.Expr:
        """Lowers free text in which each tag must be followed by a match of its rule."""
        calls: list[tuple[ir.Text, ir.Expr]] = []
        excluded, loops = [], True
        for argument in arguments:
            match getattr(argument, "data", None), getattr(argument, "children", None):
                case "tuple", [_, Token(type="STRING") as tag, Token(type="NAME") as name]:
                    calls.append((ir.Text(_decode_string(tag)), self._call(name)))
                case "option", ["loop_after_dispatch", "true" | "false" as value]:
                    loops = value == "true"
                case "option", ["excludes", Tree() as texts] if all(
                    getattr(text, "type", None) == "STRING" for text in texts.children[1:]
                ):
                    excluded = [
                        ir.Text(_decode_string(text)) for text in argument.children[1].children[1:]
                    ]
                case "option", ["stop_eos", "true"] | ["stop_str", Tree(children=[_])]:
                    pass  # older releases of XGrammar print these defaults
                case _:
                    raise GrammarError(
                        'TagDispatch takes pairs ("tag", rule), loop_after_dispatch=true or false, '
                        'and excludes=("text", ...)',
                        place,
                    )
        stopped = ir.seq(ir.ANY_TEXT, ir.alt(*(tag for tag, _ in calls), *excluded))
        overrun = ir.Complement(ir.seq(stopped, ir.ANY_CHAR, ir.ANY_TEXT))
        dispatch = ir.alt(
            *(ir.seq(ir.Intersect((ir.seq(ir.ANY_TEXT, tag), overrun)), it) for tag, it in calls)
        )
        free = ir.Complement(ir.seq(stopped, ir.ANY_TEXT))
        return ir.seq(ir.Repeat(dispatch), free) if loops else ir.alt(dispatch, free)


def _unwrap_negated_token(term: _Tree) -> list[_Tree] | None:
    """If the term is one negated token, in any parentheses, returns it and all its repeats."""
    atom, *repeats = term.children
    while not isinstance(atom, Token):
        sequences = atom.children[1].children if atom.data == "group" else []
        if len(sequences) != 1 or len(sequences[0].children) != 1:
            return None
        atom, *inner = sequences[0].children[0].children
        repeats = inner + repeats
    return [atom, *repeats] if atom.startswith("!") else None


def _parse_repeat(repeat: Token) -> RepeatBounds:
    if repeat.type == "OPERATOR":
        return OPERATORS[repeat.value]
    least, comma, most = "".join(repeat[1:-1].replace("-1", "").split()).partition(",")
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


def _decode_string(token: Token) -> str:
    return "".join(_iter_characters(token))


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
    if not spans and not negated:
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
