"""Recursion at the very start or end of a rule, rewritten as a loop.

`ws ::= [ \\t] ws | ""` would otherwise leave one open call behind for each character.
"""

from collections.abc import Container, Iterator

from edge_automata import ir
from edge_automata.gbnf.calls import callees, cycles, post_order, walk

_COPIED_PARTS = 100_000
"""Each rule by which a cycle is entered gets a copy of it. Past this much, calls stay calls."""

_FINAL = -1


def turn_recursion_into_loops(root: ir.Rule) -> None:
    rules = post_order(root, callees, set())
    for rule in rules:
        rule.body = _without_left_recursion(rule)

    bodies = {rule: rule.body for rule in rules}
    cycle_of = {}
    for cycle in cycles({rule: list(_tail_calls(rule.body)) for rule in rules}):
        size = sum(1 for rule in cycle for _ in walk(rule.body))
        cycle_of.update(dict.fromkeys(cycle, (cycle, size)))

    # Rules are rewritten as they are reached, so that those inside a loop never get a copy.
    copied = 0

    def rewrite(rule: ir.Rule) -> list[ir.Rule]:
        nonlocal copied
        if rule in cycle_of:
            cycle, size = cycle_of[rule]
            if copied + size <= _COPIED_PARTS:
                copied += size
                rule.body = _as_graph(rule, {member: bodies[member] for member in cycle})
        return callees(rule)

    post_order(root, rewrite, set())


def _without_left_recursion(rule: ir.Rule) -> ir.Expr:
    """`r ::= r a | b` as `b a*`."""
    starts, tails = [], []
    for branch in rule.body.items if isinstance(rule.body, ir.Alt) else [rule.body]:
        if isinstance(branch, ir.Seq) and branch.items[0] == ir.Call(rule):
            tails.append(ir.seq(*branch.items[1:]))
        else:
            starts.append(branch)
    return ir.seq(ir.alt(*starts), ir.Repeat(ir.alt(*tails))) if tails else rule.body


def _tail_calls(expr: ir.Expr) -> Iterator[ir.Rule]:
    pending = [expr]
    while pending:
        match pending.pop():
            case ir.Call(rule):
                yield rule
            case ir.Seq(items):
                pending.append(items[-1])
            case ir.Alt(items):
                pending.extend(items)
            case ir.Repeat(item, 0, 1):
                pending.append(item)


def _as_graph(entry: ir.Rule, cycle: dict[ir.Rule, ir.Expr]) -> ir.Graph:
    """A node for each rule of the cycle; a tail call to one of them is an edge to its node."""
    nodes = {rule: node for node, rule in enumerate(dict.fromkeys([entry, *cycle]))}
    edges: list[tuple[int, ir.Expr, int]] = []
    pending = [(node, cycle[rule]) for rule, node in nodes.items()]
    fresh = len(nodes)
    for node, expr in pending:
        match expr:
            case _ if not _may_end_in(expr, nodes):
                edges.append((node, expr, _FINAL))
            case ir.Call(rule):
                edges.append((node, ir.EMPTY, nodes[rule]))
            case ir.Seq(items):
                edges.append((node, ir.seq(*items[:-1]), fresh))
                pending.append((fresh, items[-1]))
                fresh += 1
            case ir.Alt(items):
                pending.extend((node, item) for item in items)
            case ir.Repeat(item):
                pending += [(node, ir.EMPTY), (node, item)]
    numbered = [(source, label, fresh if to == _FINAL else to) for source, label, to in edges]
    return ir.Graph(tuple(numbered), (fresh,))


def _may_end_in(expr: ir.Expr, rules: Container[ir.Rule]) -> bool:
    return any(rule in rules for rule in _tail_calls(expr))
