"""An expression as a minimal deterministic automaton, by the subset construction."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa, complement, intersect
from edge_automata.automaton.catalog import catalog_dfa
from edge_automata.automaton.minimize import minimize
from edge_automata.automaton.nfa import Nfa, Rewrite
from edge_automata.automaton.work import STATE_STEPS, Work, remembered
from edge_automata.errors import GrammarError

_Nodes = tuple[int, ...]


def minimal_dfa(expr: ir.Expr, place: str = "") -> Dfa:
    """The automaton of a regular expression, over code points. Callers must not change it."""
    try:
        return _cached_dfa(expr)
    except GrammarError as error:
        raise GrammarError(error.reason, place) from None


def rewrite_regular(expr: ir.Expr, place: str) -> ir.Expr | Dfa:
    """The `Rewrite` for expressions without calls and tokens."""
    return expr if isinstance(expr, ir.Repeat) else minimal_dfa(expr, place)


@remembered(256)
def _cached_dfa(expr: ir.Expr) -> Dfa:
    match expr:
        case ir.Complement(item):
            return minimize(complement(_cached_dfa(item)))
        case ir.Intersect(items):
            work = Work("")
            first, *rest = map(_cached_dfa, items or [ir.ANY_TEXT])
            for other in rest:
                first = minimize(intersect(first, other, work))
            return first
        case ir.Call() | ir.Token():
            raise TypeError("a call or a token stands where only regular expressions may")
    return determinize(expr, partial(rewrite_regular, place=""), "")


def listed_texts(expr: ir.Expr) -> list[str] | None:
    """The alternatives of an expression, if they are all plain text."""
    items = expr.items if isinstance(expr, ir.Alt) else ()
    texts = [item.text for item in items if isinstance(item, ir.Text)]
    return texts if texts and len(texts) == len(items) else None


def determinize(expr: ir.Expr, rewrite: Rewrite, place: str) -> Dfa:
    if texts := listed_texts(expr):
        return catalog_dfa(texts)
    work = Work(place)
    nfa = Nfa(expr, rewrite, work)
    subsets: list[_Nodes] = []
    numbers: dict[_Nodes, int] = {}
    arrivals: dict[_Nodes, tuple[int, int]] = {}

    def arrive(targets: _Nodes) -> tuple[int, int]:
        """The state that these nodes make up, and whether reaching them ticks."""
        if targets not in arrivals:
            reached = _closure(nfa, targets)
            work.spend(len(reached))
            subset = tuple(sorted(n for n in reached if nfa.edges[n] or n == nfa.final))
            if subset not in numbers:
                numbers[subset] = len(subsets)
                subsets.append(subset)
            arrivals[targets] = numbers[subset], int(not nfa.ticks.isdisjoint(reached))
        return arrivals[targets]

    arrive((0,))
    edges = []
    for subset in subsets:
        work.spend(STATE_STEPS)
        moves = _moves(nfa, subset, work)
        edges.append([(low, high, *arrive(targets)) for low, high, targets in moves])
    return minimize(Dfa(edges, [nfa.final in subset for subset in subsets]))


def _closure(nfa: Nfa, nodes: _Nodes) -> set[int]:
    reached = set(nodes)
    pending = list(nodes)
    for node in pending:
        for target in nfa.skips[node]:
            if target not in reached:
                reached.add(target)
                pending.append(target)
    return reached


def _moves(nfa: Nfa, subset: _Nodes, work: Work) -> Iterator[tuple[int, int, _Nodes]]:
    """Disjoint ranges of symbols, in order, each with all the nodes that it leads to."""
    targets: dict[tuple[int, int], list[int]] = {}
    for node in subset:
        for low, high, target in nfa.edges[node]:
            targets.setdefault((low, high), []).append(target)
    work.spend(2 * len(targets) + sum(map(len, targets.values())))
    spans = sorted(targets)
    if all(left[1] < right[0] for left, right in pairwise(spans)):
        yield from ((*span, tuple(targets[span])) for span in spans)
        return
    bounds = sorted({bound for low, high in spans for bound in (low, high + 1)})
    spans.reverse()
    active: list[tuple[int, int]] = []
    for low, end in pairwise(bounds):
        active = [span for span in active if span[1] >= low]
        while spans and spans[-1][0] == low:
            active.append(spans.pop())
        if nodes := tuple(node for span in active for node in targets[span]):
            work.spend(len(nodes))
            yield low, end - 1, nodes
