"""Walks over expressions and the graph of calls. A chain of rules may be of any length."""

from collections.abc import Callable, Iterable, Iterator

from edge_automata import ir
from edge_automata.automaton.work import pass_time

Successors = Callable[[ir.Rule], Iterable[ir.Rule]]


def children(expr: ir.Expr) -> tuple[ir.Expr, ...]:
    match expr:
        case ir.Seq(items) | ir.Alt(items):
            return items
        case ir.Repeat(item) | ir.Complement(item):
            return (item,)
        case ir.Graph(edges):
            return tuple(label for _, label, _ in edges)
    return ()


def walk(expr: ir.Expr) -> Iterator[ir.Expr]:
    pending = [expr]
    while pending:
        pass_time(1)
        yield (part := pending.pop())
        pending.extend(children(part))


def callees(rule: ir.Rule) -> list[ir.Rule]:
    return [part.rule for part in walk(rule.body) if isinstance(part, ir.Call)]


def post_order(start: ir.Rule, successors: Successors, seen: set[ir.Rule]) -> list[ir.Rule]:
    """The rules reached that are not yet `seen`, each after its successors but for cycles."""
    order: list[ir.Rule] = []
    if start in seen:
        return order
    seen.add(start)
    path = [(start, iter(successors(start)))]
    while path:
        rule = next((rule for rule in path[-1][1] if rule not in seen), None)
        if rule is None:
            order.append(path.pop()[0])
        else:
            seen.add(rule)
            path.append((rule, iter(successors(rule))))
    return order


def cycles(successors: dict[ir.Rule, list[ir.Rule]]) -> Iterator[list[ir.Rule]]:
    """The strongly connected components that hold a cycle, by Kosaraju's algorithm."""
    predecessors: dict[ir.Rule, list[ir.Rule]] = {rule: [] for rule in successors}
    for rule, targets in successors.items():
        for target in targets:
            predecessors[target].append(rule)
    seen: set[ir.Rule] = set()
    order = [
        rule for start in successors for rule in post_order(start, successors.__getitem__, seen)
    ]
    seen.clear()
    for rule in reversed(order):
        component = post_order(rule, predecessors.__getitem__, seen)
        if len(component) > 1 or (component and rule in successors[rule]):
            yield component
