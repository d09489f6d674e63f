"""An expression as a minimal deterministic automaton."""

from functools import partial

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.catalog import catalog_dfa
from edge_automata.automaton.minimize import minimize
from edge_automata.automaton.nfa import Nfa, Rewrite
from edge_automata.automaton.product import intersect
from edge_automata.automaton.subsets import subset_dfa
from edge_automata.automaton.work import Work, placed, remembered


def minimal_dfa(expr: ir.Expr, place: str = "") -> Dfa:
    """The automaton of a regular expression, over code points. Callers must not change it."""
    with placed(place):
        return _cached_dfa(expr)


def rewrite_regular(expr: ir.Expr, place: str) -> ir.Expr | Dfa:
    """The `Rewrite` for expressions without calls and tokens."""
    return expr if isinstance(expr, ir.Repeat) else minimal_dfa(expr, place)


@remembered(256)
def _cached_dfa(expr: ir.Expr) -> Dfa:
    match expr:
        case ir.Complement():
            return _intersection((ir.ANY_TEXT, expr))
        case ir.Intersect(items):
            return _intersection(items or (ir.ANY_TEXT,))
        case ir.Call() | ir.Token():
            raise TypeError("a call or a token stands where only regular expressions may")
    return determinize(expr, partial(rewrite_regular, place=""), "")


def _intersection(items: tuple[ir.Expr, ...]) -> Dfa:
    dfa = _cached_dfa(items[0])
    for item in items[1:]:
        other = item.item if isinstance(item, ir.Complement) else item
        dfa = minimize(intersect(dfa, _cached_dfa(other), Work(""), negated=other is not item))
    return dfa


def listed_texts(expr: ir.Expr) -> list[str] | None:
    """The alternatives of an expression, if they are all plain text."""
    items = expr.items if isinstance(expr, ir.Alt) else ()
    texts = [item.text for item in items if isinstance(item, ir.Text)]
    return texts if texts and len(texts) == len(items) else None


def determinize(expr: ir.Expr, rewrite: Rewrite, place: str) -> Dfa:
    if texts := listed_texts(expr):
        return catalog_dfa(texts)
    if isinstance(expr, ir.Intersect):
        return minimal_dfa(expr, place)
    work = Work(place)
    return minimize(subset_dfa(Nfa(expr, rewrite, work), work))
