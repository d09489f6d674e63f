"""Small rules that call nothing, such as `char` and `ws`, copied into their callers.

A run of free text stays a rule of its own where several places use it: each copy of it would cost
walks of the whole vocabulary, and it is called once for a run, not once for each character.
"""

from collections import Counter
from dataclasses import replace
from itertools import repeat

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.gbnf.calls import callees, children, post_order, walk

_SMALL_RULE = 64
_LARGE_CALLER = 20_000
"""Both in parts and characters, with repeats written out."""
_FEW_COPIES = 4
_MOST_COPIES = 64
"""A repeat beyond this is taken to become a counter."""
_WIDE_CLASS = 64
"""More characters than identifiers are made of."""


def inline_lexical_rules(root: ir.Rule) -> None:
    rules = post_order(root, callees, set())
    uses = Counter(callee for rule in rules for callee in callees(rule))
    lexical: dict[ir.Rule, ir.Expr] = {}
    for rule in rules:
        body = _substituted(rule.body, lexical, rule.place)
        if _fits(body, _LARGE_CALLER):
            rule.body = body
        if _is_lexical(rule.body) and (uses[rule] == 1 or not _is_free_text(rule.body)):
            lexical[rule] = rule.body


def _substituted(expr: ir.Expr, bodies: dict[ir.Rule, ir.Expr], place: str) -> ir.Expr:
    parts = children(expr)
    parts = tuple(map(_substituted, parts, repeat(bodies), repeat(place)))
    match expr:
        case ir.Call(rule):
            return bodies.get(rule, expr)
        case ir.Seq() | ir.Alt():
            return replace(expr, items=parts)
        case ir.Repeat() if _copies(expr) <= _FEW_COPIES or _can_be_counted(parts[0], place):
            return replace(expr, item=parts[0])
        case ir.Graph(edges):
            relabelled = zip(edges, parts, strict=True)
            return replace(expr, edges=tuple((a, label, b) for (a, _, b), label in relabelled))
    return expr


def _can_be_counted(item: ir.Expr, place: str) -> bool:
    """Whether no copy is the start of another.

    Otherwise one automaton would have to follow every way of splitting the text into copies,
    which calls leave to the matcher.
    """
    if not _is_lexical(item):
        return False
    dfa = minimal_dfa(item, place)
    return not any(final and edges for final, edges in zip(dfa.finals, dfa.edges, strict=True))


def _is_lexical(expr: ir.Expr) -> bool:
    return _fits(expr, _SMALL_RULE) and not any(
        isinstance(part, ir.Call | ir.Token) for part in walk(expr)
    )


def _is_free_text(expr: ir.Expr) -> bool:
    return any(
        isinstance(inner, ir.Chars) and sum(b - a + 1 for a, b in inner.ranges) > _WIDE_CLASS
        for part in walk(expr)
        if isinstance(part, ir.Graph) or (isinstance(part, ir.Repeat) and part.most != 1)
        for inner in walk(part)
    )


def _fits(expr: ir.Expr, room: int) -> bool:
    pending = [(expr, 1)]
    while pending and room >= 0:
        part, copies = pending.pop()
        room -= copies * (len(part.text) or 1) if isinstance(part, ir.Text) else copies
        if isinstance(part, ir.Repeat):
            copies *= min(_copies(part), _MOST_COPIES)
        pending.extend((child, copies) for child in children(part))
    return room >= 0


def _copies(expr: ir.Repeat) -> int:
    return max(expr.least, expr.most or 1)
