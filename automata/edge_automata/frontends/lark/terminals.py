"""Lowers the terminals of a Lark grammar to regular IR.

A terminal is first joined into one regex syntax tree, since a lazy quantifier or an assertion in
one of its parts looks at the others. Only `&`, `~` and `%regex` have no such tree, and become IR at
once.
"""

from dataclasses import replace

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.lark.syntax import (
    Definition,
    Item,
    Name,
    Operation,
    Pattern,
    Repetition,
    String,
    Substring,
    is_terminal_name,
)
from edge_automata.frontends.regex import Dialect
from edge_automata.frontends.regex.lookaround import make_assertion_budget
from edge_automata.frontends.regex.lowering import lower_tree
from edge_automata.frontends.regex.parser import parse_pattern
from edge_automata.frontends.regex.syntax import (
    END,
    START,
    Alternation,
    CharClass,
    Concat,
    Lookaround,
    Node,
    Quantified,
    concat,
    walk,
)
from edge_automata.fsm.compile_budget import CompileBudget, locate_errors

_CHARACTER_STEPS = 8


def find_definition(definitions: dict[str, Definition], name: Name) -> Definition:
    """Returns what a name refers to, after checking that it has the right number of arguments."""
    if name.text not in definitions:
        remedy = "import it" if is_terminal_name(name.text) else "put text in double quotes"
        raise GrammarError(
            f"{name.text} is not defined; add {name.text}: ..., or {remedy}", name.place
        )
    definition = definitions[name.text]
    if len(name.arguments) != len(definition.parameters):
        form = f"{{{', '.join(definition.parameters)}}}" if definition.parameters else ""
        reason = f"{name.text} has the wrong number of arguments; write {name.text}{form}"
        raise GrammarError(reason, name.place)
    return definition


class TerminalLowerer:
    def __init__(self, definitions: dict[str, Definition]) -> None:
        self._definitions = definitions
        self._expanding: set[str] = set()
        self._patterns: dict[Pattern, Node] = {}

    def lower(self, item: Item) -> ir.Expr:
        """Returns the texts that a lexer could take as one match of `item`."""
        return _to_expr(self.expand(item), item.place)

    def expand(self, item: Item) -> Node | ir.Expr:
        """Replaces names by their definitions. Each copy is charged, since copies can multiply."""
        length = len(item.text) if isinstance(item, String | Pattern) else 1
        budget = CompileBudget(item.place)
        budget.spend(_CHARACTER_STEPS * (length + 1))
        match item:
            case String(text):
                return concat(*(CharClass(((point, point),)) for point in map(ord, text)))
            case Pattern():
                if item not in self._patterns:
                    self._patterns[item] = _parse_regex(item)
                return self._patterns[item]
            case Substring(chunks):
                budget.spend(_CHARACTER_STEPS * len(chunks))
                nodes = range(1, len(chunks) + 1)
                edges = [(at, ir.Text(it), at + 1) for at, it in zip(nodes, chunks, strict=True)]
                entries = [(0, ir.EMPTY, node) for node in nodes]
                return ir.Graph((*entries, *edges), tuple(range(len(chunks) + 2)))
            case Name():
                return self._expand_name(item)
            case Repetition(inner, least, most):
                part = self.expand(inner)
                if isinstance(part, Node):
                    return Quantified(part, least, most)
                return ir.Repeat(part, least, most)
            case Operation():
                return _combine(item, list(map(self.expand, item.items)))
        reason = "a special token or %json cannot be part of a terminal; move it to a rule"
        raise GrammarError(reason, item.place)

    def _expand_name(self, name: Name) -> Node | ir.Expr:
        definition = find_definition(self._definitions, name)
        if not is_terminal_name(name.text):
            reason = f"the rule {name.text} cannot be part of a terminal; name it in upper case"
            raise GrammarError(reason, name.place)
        if name.text in self._expanding:
            reason = f"the terminal {name.text} contains itself; name it in lower case, as a rule"
            raise GrammarError(reason, name.place)
        self._expanding.add(name.text)
        expanded = self.expand(definition.body)
        self._expanding.remove(name.text)
        return expanded


def _parse_regex(pattern: Pattern) -> Node:
    if "l" in pattern.flags:
        raise GrammarError("the flag l depends on the locale; remove it", pattern.place)
    prefix = f"(?{pattern.flags})" if pattern.flags else ""
    try:
        return parse_pattern(prefix + pattern.text, Dialect.PYTHON)
    except GrammarError as error:
        offset = int(error.place.removeprefix("column ")) - len(prefix)
        place = f"{pattern.place}, character {offset} of the regex"
        raise GrammarError(error.reason, place) from None


def _combine(operation: Operation, parts: list[Node | ir.Expr]) -> Node | ir.Expr:
    nodes = [part for part in parts if isinstance(part, Node)]
    if len(nodes) == len(parts) and operation.operator in ("", "|"):
        return Alternation(tuple(nodes)) if operation.operator else concat(*nodes)
    exprs = tuple(_to_expr(part, operation.place) for part in parts)
    if operation.operator == "~":
        return ir.Complement(*exprs)
    return (
        ir.Intersect(exprs)
        if operation.operator == "&"
        else (ir.Alt(exprs) if operation.operator else ir.Seq(exprs))
    )


def _to_expr(part: Node | ir.Expr, place: str) -> ir.Expr:
    if not isinstance(part, Node):
        return part
    if _looks_outside(part, behind=True) or _looks_outside(part, behind=False):
        raise GrammarError(
            "an assertion such as \\b or (?!...) looks past the edge of this terminal, which "
            "cannot be enforced; remove it, and put any separator in the rule",
            place,
        )
    with locate_errors(place):
        return lower_tree(_resolve_lazy(part, Concat(())), False, False, make_assertion_budget())


def _looks_outside(node: Node, behind: bool) -> bool:
    """Returns whether a lookbehind can come first, or a lookahead last. Anchors do not count."""
    match node:
        case Lookaround():
            return node.behind == behind and node not in (START, END)
        case Concat(items):
            for item in items if behind else reversed(items):
                if _looks_outside(item, behind):
                    return True
                if not _can_be_empty(item):
                    break
        case Alternation(items):
            return any(_looks_outside(item, behind) for item in items)
        case Quantified(item):
            return _looks_outside(item, behind)
    return False


def _can_be_empty(node: Node) -> bool:
    match node:
        case Concat(items):
            return all(map(_can_be_empty, items))
        case Alternation(items):
            return any(map(_can_be_empty, items))
        case Quantified(item, least):
            return least == 0 or _can_be_empty(item)
    return isinstance(node, Lookaround)


def _resolve_lazy(node: Node, rest: Node) -> Node:
    """Makes each lazy quantifier take another copy only where `rest`, which follows, cannot match.

    So `".*?"` ends at the first closing quote, as it does in a lexer.
    """
    if not _has_lazy(node):
        return node
    match node:
        case Concat(items):
            return concat(
                *(
                    _resolve_lazy(item, concat(*items[after:], rest)) if _has_lazy(item) else item
                    for after, item in enumerate(items, 1)
                )
            )
        case Alternation(items):
            return Alternation(tuple(_resolve_lazy(item, rest) for item in items))
        case Quantified(item, least, most, lazy):
            copy = _resolve_lazy(item, concat(Quantified(item, 0, 0 if most == 1 else None), rest))
            if not lazy:
                return replace(node, item=copy)
            further = concat(Lookaround(rest, behind=False, negated=True), copy)
            spare = None if most is None else most - least
            return concat(Quantified(copy, least, least), Quantified(further, 0, spare))
    return node


def _has_lazy(node: Node) -> bool:
    return any(isinstance(part, Quantified) and part.lazy for part in walk(node))
