"""Rewrites the rules of a GBNF or Lark grammar so that matching them takes fewer calls.

Left and tail recursion become loops, and small rules are inlined. The walks over the call graph use
no recursion, because a chain of rules can be of any length. They do not enter `opaque` rules.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Set
from dataclasses import replace
from itertools import repeat

from edge_automata import ir
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.fsm.conversion import build_minimal_dfa

_MAX_COPIED_NODES = 100_000
"""A cycle is copied into each rule that enters it. Past this total size, calls are kept."""

_FINAL = -1

_MAX_INLINED_SIZE = 64
_MAX_CALLER_SIZE = 20_000
"""This size and the one above count nodes and characters, with repeats unrolled."""
_FEW_COPIES = 4
_MAX_UNROLLED_COPIES = 64
"""A longer repeat is assumed to compile to a counter."""
_WIDE_CLASS = 64
"""A class with more characters than identifiers use is taken for free text."""

_Successors = Callable[[ir.Rule], Iterable[ir.Rule]]


def convert_recursion_to_loops(root: ir.Rule, opaque: Set[ir.Rule] = frozenset()) -> None:
    """Rewrites direct left recursion and all tail recursion as loops, in place.

    Otherwise `ws ::= " " ws | ""` would leave one unfinished call for each character.
    """
    rules = list_post_order(root, list_callees, set(opaque))
    for rule in rules:
        rule.body = _remove_left_recursion(rule)

    bodies = {rule: rule.body for rule in rules}
    cycle_of = {}
    tails = {rule: [it for it in _iter_tail_calls(rule.body) if it in bodies] for rule in rules}
    for cycle in _find_cycles(tails):
        size = sum(1 for rule in cycle for _ in _walk(rule.body))
        cycle_of.update(dict.fromkeys(cycle, (cycle, size)))

    # Only rules that are still called get rewritten, so those inside a loop are never copied.
    copied = 0

    def rewrite(rule: ir.Rule) -> list[ir.Rule]:
        nonlocal copied
        if rule in cycle_of:
            cycle, size = cycle_of[rule]
            if copied + size <= _MAX_COPIED_NODES:
                copied += size
                rule.body = _build_cycle_graph(rule, {member: bodies[member] for member in cycle})
        return list_callees(rule)

    list_post_order(root, rewrite, set(opaque))


def _remove_left_recursion(rule: ir.Rule) -> ir.Expr:
    """Returns the body `b a*` for the rule `r ::= r a | b`."""
    starts, tails = [], []
    for branch in rule.body.items if isinstance(rule.body, ir.Alt) else [rule.body]:
        if isinstance(branch, ir.Seq) and branch.items[0] == ir.Call(rule):
            tails.append(ir.seq(*branch.items[1:]))
        else:
            starts.append(branch)
    return ir.seq(ir.alt(*starts), ir.Repeat(ir.alt(*tails))) if tails else rule.body


def _iter_tail_calls(expr: ir.Expr) -> Iterator[ir.Rule]:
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


def _build_cycle_graph(entry: ir.Rule, cycle: dict[ir.Rule, ir.Expr]) -> ir.Graph:
    """Returns a graph with a node for each rule of the cycle, and an edge for each tail call."""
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
    return any(rule in rules for rule in _iter_tail_calls(expr))


def inline_lexical_rules(root: ir.Rule, opaque: Set[ir.Rule] = frozenset()) -> None:
    """Copies small rules that make no calls, such as `char` and `ws`, into their callers.

    A rule for free text is kept if it has several callers. Each copy would need its own walks of
    the vocabulary to compute masks, and the rule is called only once for a whole run of characters.
    """
    rules = list_post_order(root, list_callees, set(opaque))
    uses = Counter(callee for rule in rules for callee in list_callees(rule))
    lexical: dict[ir.Rule, ir.Expr] = {}
    for rule in rules:
        body = _inline_calls(rule.body, lexical, rule.place)
        if _fits(body, _MAX_CALLER_SIZE):
            rule.body = body
        if _is_lexical(rule.body) and (uses[rule] == 1 or not _is_free_text(rule.body)):
            lexical[rule] = rule.body


def _inline_calls(expr: ir.Expr, bodies: dict[ir.Rule, ir.Expr], place: str) -> ir.Expr:
    """Returns `expr` with each call to a rule in `bodies` replaced by that body."""
    parts = _get_children(expr)
    parts = tuple(map(_inline_calls, parts, repeat(bodies), repeat(place)))
    match expr:
        case ir.Call(rule):
            return bodies.get(rule, expr)
        case ir.Seq() | ir.Alt():
            return replace(expr, items=parts)
        case ir.Repeat() if _count_copies(expr) <= _FEW_COPIES or _can_be_counted(parts[0], place):
            return replace(expr, item=parts[0])
        case ir.Graph(edges):
            relabelled = zip(edges, parts, strict=True)
            return replace(expr, edges=tuple((a, label, b) for (a, _, b), label in relabelled))
    return expr


def _can_be_counted(item: ir.Expr, place: str) -> bool:
    """Returns whether `item` is lexical and none of its texts is a prefix of another.

    Otherwise an inlined repeat would need DFA states for every way to split the text into copies.
    With calls, the matcher tracks those instead.
    """
    if not _is_lexical(item):
        return False
    dfa = build_minimal_dfa(item, place)
    return not any(final and edges for final, edges in zip(dfa.finals, dfa.edges, strict=True))


def _is_lexical(expr: ir.Expr) -> bool:
    """Returns whether the expression is small and has no calls or tokens."""
    return _fits(expr, _MAX_INLINED_SIZE) and not any(
        isinstance(part, ir.Call | ir.Token) for part in _walk(expr)
    )


def _is_free_text(expr: ir.Expr) -> bool:
    return any(
        isinstance(inner, ir.Chars) and sum(b - a + 1 for a, b in inner.ranges) > _WIDE_CLASS
        for part in _walk(expr)
        if isinstance(part, ir.Graph) or (isinstance(part, ir.Repeat) and part.most != 1)
        for inner in _walk(part)
    )


def _fits(expr: ir.Expr, room: int) -> bool:
    """Returns whether the expression has at most `room` nodes and characters once unrolled."""
    pending = [(expr, 1)]
    while pending and room >= 0:
        part, copies = pending.pop()
        room -= copies * (len(part.text) or 1) if isinstance(part, ir.Text) else copies
        if isinstance(part, ir.Repeat):
            copies *= min(_count_copies(part), _MAX_UNROLLED_COPIES)
        pending.extend((child, copies) for child in _get_children(part))
    return room >= 0


def _count_copies(expr: ir.Repeat) -> int:
    return max(expr.least, expr.most or 1)


def _get_children(expr: ir.Expr) -> tuple[ir.Expr, ...]:
    match expr:
        case ir.Seq(items) | ir.Alt(items) | ir.Intersect(items):
            return items
        case ir.Repeat(item) | ir.Complement(item):
            return (item,)
        case ir.Graph(edges):
            return tuple(label for _, label, _ in edges)
    return ()


def _walk(expr: ir.Expr) -> Iterator[ir.Expr]:
    pending = [expr]
    while pending:
        poll_interrupt(1)
        yield (part := pending.pop())
        pending.extend(_get_children(part))


def list_callees(rule: ir.Rule) -> list[ir.Rule]:
    return [part.rule for part in _walk(rule.body) if isinstance(part, ir.Call)]


def list_post_order(start: ir.Rule, successors: _Successors, seen: set[ir.Rule]) -> list[ir.Rule]:
    """Returns the rules reachable from `start` in post-order. Skips and updates `seen`."""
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


def _find_cycles(successors: dict[ir.Rule, list[ir.Rule]]) -> Iterator[list[ir.Rule]]:
    """Yields the strongly connected components that have a cycle, by Kosaraju's algorithm."""
    predecessors: dict[ir.Rule, list[ir.Rule]] = {rule: [] for rule in successors}
    for rule, targets in successors.items():
        for target in targets:
            predecessors[target].append(rule)
    seen: set[ir.Rule] = set()
    order = [
        rule
        for start in successors
        for rule in list_post_order(start, successors.__getitem__, seen)
    ]
    seen.clear()
    for rule in reversed(order):
        component = list_post_order(rule, predecessors.__getitem__, seen)
        if len(component) > 1 or (component and rule in successors[rule]):
            yield component
