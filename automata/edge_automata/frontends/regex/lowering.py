"""Lowers a regex syntax tree to IR.

Nearly all assertions in real patterns are anchors at the ends or lookaheads at the start. Those are
resolved here, which keeps the repeats intact so that large ones can become counters. Any other
assertion goes to `lookaround.py`.
"""

from itertools import groupby

from edge_automata import ir
from edge_automata.frontends.regex.lookaround import lower_lookarounds
from edge_automata.frontends.regex.syntax import (
    ANY_TEXT,
    END,
    START,
    Alternation,
    CharClass,
    Concat,
    Lookaround,
    Node,
    Quantified,
    concat,
    get_sequence,
    has_assertion,
)
from edge_automata.fsm.compile_budget import CompileBudget


def lower_tree(node: Node, open_start: bool, open_end: bool, budget: CompileBudget) -> ir.Expr:
    """Returns the texts that `node` matches. Any text may come before or after at an open end."""
    sequence = get_sequence(node)
    if open_start and sequence and sequence[0] is START:
        open_start = False
    if open_end and sequence and sequence[-1] is END:
        open_end = False
    if not open_start:
        node = _strip_anchor(node, START)
    if not open_end:
        node = _strip_anchor(node, END)

    if not has_assertion(node):
        return _lower_padded(node, open_start, open_end)
    if isinstance(node, Alternation):
        return _join_branches(
            [lower_tree(item, open_start, open_end, budget) for item in node.items]
        )

    sequence = get_sequence(node)
    conditions = []
    for look in () if open_start else sequence:
        if not isinstance(look, Lookaround) or look.behind:
            break
        ahead = lower_tree(look.item, False, True, budget)
        conditions.append(ir.Complement(ahead) if look.negated else ahead)
    rest = concat(*sequence[len(conditions) :])
    if isinstance(rest, Alternation):
        body = lower_tree(rest, open_start, open_end, budget)
    elif has_assertion(rest):
        before, after = [ANY_TEXT] if open_start else [], [] if open_end else [END]
        body = lower_lookarounds(concat(*before, rest, *after), budget)
    else:
        body = _lower_padded(rest, open_start, open_end)
    return ir.Intersect((*conditions, body)) if conditions else body


def _strip_anchor(node: Node, anchor: Lookaround) -> Node:
    """Removes `anchor` from the matching end of `node`, where the caller knows that it holds."""
    match node:
        case Concat(items):
            inward = list(items if anchor is START else reversed(items))
            for index, item in enumerate(inward):
                inward[index] = _strip_anchor(item, anchor)
                if not isinstance(item, Lookaround):
                    break
            return concat(*(inward if anchor is START else reversed(inward)))
        case Alternation(items):
            return Alternation(tuple(map(_strip_anchor, items, [anchor] * len(items))))
        case Quantified(item, least, 1):
            return Quantified(_strip_anchor(item, anchor), least, 1)
    return Concat(()) if node is anchor else node


def _join_branches(branches: list[ir.Expr]) -> ir.Expr:
    """Returns the union of `branches`, with their trailing `.*` factored out.

    Otherwise the DFA would have to remember which branches have already matched.
    """
    heads, closed = [], []
    for branch in branches:
        if isinstance(branch, ir.Seq) and branch.items[-1] == ir.ANY_TEXT:
            heads.append(ir.seq(*branch.items[:-1]))
        else:
            closed.append(branch)
    return ir.alt(ir.seq(ir.alt(*heads), ir.ANY_TEXT), *closed) if heads else ir.alt(*closed)


def _lower_padded(node: Node, open_start: bool, open_end: bool) -> ir.Expr:
    """Lowers a tree without assertions, and allows any text at each open end."""
    if open_start:
        node = _trim_repeats(node, 1)
    if open_end:
        node = _trim_repeats(node, -1)
    return _lower_plain(concat(*[ANY_TEXT] * open_start, node, *[ANY_TEXT] * open_end))


def _trim_repeats(node: Node, direction: int) -> Node:
    """Cuts the repeats at the start (direction 1) or the end (-1) down to their minimum count.

    The free text next to them matches any further copies.
    """
    match node:
        case Concat(items):
            inward = items[::direction]
            for index, item in enumerate(inward):
                if edge := get_sequence(_trim_repeats(item, direction))[::direction]:
                    return concat(*(*edge, *inward[index + 1 :])[::direction])
            return Concat(())
        case Alternation(items):
            return Alternation(tuple(map(_trim_repeats, items, [direction] * len(items))))
        case Quantified(item, least, _):
            return Quantified(item, least, least) if least else Concat(())
    return node


def _lower_plain(node: Node) -> ir.Expr:
    """Lowers a tree without assertions."""
    match node:
        case CharClass(((low, high),)) if low == high:
            return ir.Text(chr(low))
        case CharClass(ranges):
            return ir.Chars(ranges) if ranges else ir.NOTHING
        case Concat(items):
            return _merge_literals(list(map(_lower_plain, items)))
        case Alternation(items):
            return ir.alt(*map(_lower_plain, items))
        case Quantified(item, least, most):
            return (
                _lower_plain(item)
                if least == most == 1
                else ir.Repeat(_lower_plain(item), least, most)
            )
    raise AssertionError("assertions must be resolved before this point")


def _merge_literals(items: list[ir.Expr]) -> ir.Expr:
    """Returns the sequence of `items`, with adjacent literals joined."""
    sequence: list[ir.Expr] = []
    for is_text, run in groupby(items, lambda item: isinstance(item, ir.Text)):
        if is_text:
            sequence.append(
                ir.Text("".join(item.text for item in run if isinstance(item, ir.Text)))
            )
        else:
            sequence.extend(run)
    return ir.seq(*sequence) if sequence else ir.EMPTY
