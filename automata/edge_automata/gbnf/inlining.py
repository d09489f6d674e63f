"""Small rules that call nothing, such as `char` and `ws`, copied into their callers.

A run of free text stays a rule of its own where several places use it: each copy of it would cost
walks of the whole vocabulary, and it is called once for a run, not once for each character.
"""

from collections import Counter
from dataclasses import replace

from edge_automata import ir
from edge_automata.gbnf.calls import callees, children, post_order, walk

_SMALL_RULE = 64
_LARGE_CALLER = 20_000
"""Both in parts and characters, with repeats written out."""
_MOST_COPIES = 64
"""A repeat beyond this is taken to become a counter."""
_WIDE_CLASS = 64
"""More characters than identifiers are made of."""


def inline_lexical_rules(root: ir.Rule) -> None:
    rules = post_order(root, callees, set())
    uses = Counter(callee for rule in rules for callee in callees(rule))
    lexical: dict[ir.Rule, ir.Expr] = {}
    sizes: dict[ir.Rule, int] = {}
    for rule in rules:
        size = _size(rule.body, sizes)
        if size > _LARGE_CALLER:
            continue
        rule.body = _substituted(rule.body, lexical)
        if size > _SMALL_RULE:
            continue
        parts = list(walk(rule.body))
        if any(isinstance(part, ir.Call | ir.Token) for part in parts):
            continue
        if uses[rule] == 1 or not _is_free_text(parts):
            lexical[rule], sizes[rule] = rule.body, size


def _size(expr: ir.Expr, inlined: dict[ir.Rule, int]) -> int:
    total = 0
    pending = [(expr, 1)]
    while pending:
        part, copies = pending.pop()
        match part:
            case ir.Text(text):
                total += copies * max(len(text), 1)
            case ir.Call(rule):
                total += copies * inlined.get(rule, 1)
            case ir.Repeat(_, least, most):
                total += copies
                copies *= min(max(least, most or 1), _MOST_COPIES)
            case _:
                total += copies
        pending.extend((child, copies) for child in children(part))
    return total


def _is_free_text(parts: list[ir.Expr]) -> bool:
    return any(
        isinstance(inner, ir.Chars) and sum(b - a + 1 for a, b in inner.ranges) > _WIDE_CLASS
        for part in parts
        if isinstance(part, ir.Graph) or (isinstance(part, ir.Repeat) and part.most != 1)
        for inner in walk(part)
    )


def _substituted(expr: ir.Expr, bodies: dict[ir.Rule, ir.Expr]) -> ir.Expr:
    parts = children(expr)
    parts = tuple(map(_substituted, parts, [bodies] * len(parts)))
    match expr:
        case ir.Call(rule):
            return bodies.get(rule, expr)
        case ir.Seq() | ir.Alt():
            return replace(expr, items=parts)
        case ir.Repeat():
            return replace(expr, item=parts[0])
        case ir.Graph(edges):
            relabelled = zip(edges, parts, strict=True)
            return replace(expr, edges=tuple((a, label, b) for (a, _, b), label in relabelled))
    return expr
