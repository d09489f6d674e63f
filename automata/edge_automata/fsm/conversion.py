"""Converts IR expressions to minimal DFAs over code points, and DFAs back to IR."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from edge_automata import ir
from edge_automata.fsm.compile_budget import CompileBudget, locate_errors, memoize
from edge_automata.fsm.dfa import Dfa
from edge_automata.fsm.literals import build_literal_dfa
from edge_automata.fsm.minimization import minimize
from edge_automata.fsm.nfa import ExprNfa, Rewrite
from edge_automata.fsm.product import intersect
from edge_automata.fsm.subsets import build_subset_dfa
from edge_automata.ranges import Ranges


def build_minimal_dfa(expr: ir.Expr, place: str = "") -> Dfa:
    """Returns the minimal DFA of a regular expression. It is cached, so do not modify it."""
    with locate_errors(place):
        return _build_cached(expr)


def rewrite_regular(expr: ir.Expr, place: str) -> ir.Expr | Dfa:
    """Serves as the NFA's `Rewrite` for an expression that has no calls or tokens."""
    return expr if isinstance(expr, ir.Repeat) else build_minimal_dfa(expr, place)


@memoize(256)
def _build_cached(expr: ir.Expr) -> Dfa:
    match expr:
        case ir.Complement():
            return _intersect_all((ir.ANY_TEXT, expr))
        case ir.Intersect(items):
            return _intersect_all(items or (ir.ANY_TEXT,))
        case ir.Call() | ir.Token():
            raise TypeError("a regular expression cannot contain a call or a token")
    return determinize(expr, partial(rewrite_regular, place=""), "")


def _intersect_all(items: tuple[ir.Expr, ...]) -> Dfa:
    dfa = _build_cached(items[0])
    for item in items[1:]:
        other = item.item if isinstance(item, ir.Complement) else item
        dfa = minimize(
            intersect(dfa, _build_cached(other), CompileBudget(""), negated=other is not item)
        )
    return dfa


def get_literals(expr: ir.Expr) -> list[str] | None:
    """Returns the alternatives of an `ir.Alt` if all are literal text, and otherwise None."""
    items = expr.items if isinstance(expr, ir.Alt) else ()
    texts = [item.text for item in items if isinstance(item, ir.Text)]
    return texts if texts and len(texts) == len(items) else None


def determinize(expr: ir.Expr, rewrite: Rewrite, place: str) -> Dfa:
    """Returns the minimal DFA of any expression. `rewrite` resolves its calls and tokens."""
    if texts := get_literals(expr):
        return build_literal_dfa(texts)
    if isinstance(expr, ir.Intersect):
        return build_minimal_dfa(expr, place)
    budget = CompileBudget(place)
    return minimize(build_subset_dfa(ExprNfa(expr, rewrite, budget), budget))


def dfa_to_graph(dfa: Dfa, encode: Callable[[Ranges], ir.Expr], *, ticks: bool) -> ir.Graph:
    """Converts a DFA to IR, in which `encode` gives the ways to write a character of a set.

    Formats use this to add their escapes. With `ticks`, each character counts once, however it is
    written.
    """
    edges = []
    for state, moves in enumerate(dfa.edges):
        by_target = defaultdict(list)
        for low, high, target, _ in moves:
            by_target[target].append((low, high))
        for target, members in by_target.items():
            label = encode(tuple(members))
            edges.append((state, ir.seq(label, ir.Tick()) if ticks else label, target))
    return ir.Graph(tuple(edges), tuple(state for state, final in enumerate(dfa.finals) if final))
