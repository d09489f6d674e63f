"""A syntax tree to IR.

Anchors at the edges and lookaheads at the start, which are nearly all that real patterns assert,
are resolved here, so that what remains is plain and its large repeats can become counters.
"""

from itertools import groupby

from edge_automata import ir
from edge_automata.automaton.work import Work
from edge_automata.regex.lookaround import to_graph
from edge_automata.regex.syntax import (
    ANY_RUN,
    END,
    START,
    CharSet,
    Concat,
    Look,
    Node,
    Quantified,
    Union,
    concat,
    has_assertion,
    parts,
)


def lower(node: Node, open_start: bool, open_end: bool, budget: Work) -> ir.Expr:
    """The texts that `node` matches, with any text before or after it where that side is open."""
    row = parts(node)
    if open_start and row and row[0] is START:
        open_start = False
    if open_end and row and row[-1] is END:
        open_end = False
    if not open_start:
        node = _without_anchor(node, START)
    if not open_end:
        node = _without_anchor(node, END)

    if not has_assertion(node):
        return _padded(node, open_start, open_end)
    if isinstance(node, Union):
        return _either([lower(item, open_start, open_end, budget) for item in node.items])

    row = parts(node)
    conditions = []
    for look in () if open_start else row:
        if not isinstance(look, Look) or look.behind:
            break
        ahead = lower(look.item, False, True, budget)
        conditions.append(ir.Complement(ahead) if look.negated else ahead)
    rest = concat(*row[len(conditions) :])
    if isinstance(rest, Union):
        body = lower(rest, open_start, open_end, budget)
    elif has_assertion(rest):
        before, after = [ANY_RUN] if open_start else [], [] if open_end else [END]
        body = to_graph(concat(*before, rest, *after), budget)
    else:
        body = _padded(rest, open_start, open_end)
    return ir.Intersect((*conditions, body)) if conditions else body


def _without_anchor(node: Node, anchor: Look) -> Node:
    """`node` without `anchor` at its own edge, where the caller knows that the anchor holds."""
    match node:
        case Concat(items):
            inward = list(items if anchor is START else reversed(items))
            for index, item in enumerate(inward):
                inward[index] = _without_anchor(item, anchor)
                if not isinstance(item, Look):
                    break
            return concat(*(inward if anchor is START else reversed(inward)))
        case Union(items):
            return Union(tuple(map(_without_anchor, items, [anchor] * len(items))))
        case Quantified(item, least, 1):
            return Quantified(_without_anchor(item, anchor), least, 1)
    return Concat(()) if node is anchor else node


def _either(branches: list[ir.Expr]) -> ir.Expr:
    """Branches share their free ending, or a DFA would have to remember which have matched."""
    heads, closed = [], []
    for branch in branches:
        if isinstance(branch, ir.Seq) and branch.items[-1] == ir.ANY_TEXT:
            heads.append(ir.seq(*branch.items[:-1]))
        else:
            closed.append(branch)
    return ir.alt(ir.seq(ir.alt(*heads), ir.ANY_TEXT), *closed) if heads else ir.alt(*closed)


def _padded(node: Node, open_start: bool, open_end: bool) -> ir.Expr:
    if open_start:
        node = _trimmed(node, 1)
    if open_end:
        node = _trimmed(node, -1)
    return _plain(concat(*[ANY_RUN] * open_start, node, *[ANY_RUN] * open_end))


def _trimmed(node: Node, direction: int) -> Node:
    """Cuts the repeats at one edge to their minimum: the free text beside them covers the rest."""
    match node:
        case Concat(items):
            inward = items[::direction]
            for index, item in enumerate(inward):
                if edge := parts(_trimmed(item, direction))[::direction]:
                    return concat(*(*edge, *inward[index + 1 :])[::direction])
            return Concat(())
        case Union(items):
            return Union(tuple(map(_trimmed, items, [direction] * len(items))))
        case Quantified(item, least, _):
            return Quantified(item, least, least) if least else Concat(())
    return node


def _plain(node: Node) -> ir.Expr:
    match node:
        case CharSet(((low, high),)) if low == high:
            return ir.Text(chr(low))
        case CharSet(ranges):
            return ir.Chars(ranges) if ranges else ir.NOTHING
        case Concat(items):
            return _joined(list(map(_plain, items)))
        case Union(items):
            return ir.alt(*map(_plain, items))
        case Quantified(item, least, most):
            return _plain(item) if least == most == 1 else ir.Repeat(_plain(item), least, most)
    raise AssertionError("assertions are resolved before a tree is plain")


def _joined(items: list[ir.Expr]) -> ir.Expr:
    row: list[ir.Expr] = []
    for is_text, run in groupby(items, lambda item: isinstance(item, ir.Text)):
        if is_text:
            row.append(ir.Text("".join(item.text for item in run if isinstance(item, ir.Text))))
        else:
            row.extend(run)
    return ir.seq(*row) if row else ir.EMPTY
