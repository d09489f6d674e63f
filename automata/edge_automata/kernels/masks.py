"""A mask as the union of rows.

An item's row holds the tokens that stay within its rule, and the trie nodes at which the rule can
end. From those nodes each caller's row goes on, and so on outwards while any token is left over.
"""

import numpy as np

from edge_automata.kernels.earley import REFUSED, advance, is_accepting
from edge_automata.kernels.guards import can_finish, is_within_bounds
from edge_automata.kernels.jit import ChartFull, RowMissing, inlined, inner, kernel
from edge_automata.tables.layout import DENSE, DONE, EXITS, Automaton, Chart, Ints, Rows, Trie


@inlined
def allow(mask: Ints, token: int) -> None:
    mask[token >> 5] |= 1 << (token & 31)


@inlined
def forbid(mask: Ints, token: int) -> None:
    mask[token >> 5] &= ~(1 << (token & 31))


@inlined
def next_allowed(mask: Ints, token: int) -> int:
    """The first token from `token` on that the mask allows, or -1."""
    while token >> 5 < len(mask):
        bits = np.uint32(mask[token >> 5]) >> (token & 31)
        if bits & 1:
            return token
        token = token + 1 if bits else (token | 31) + 1
    return -1


@inlined
def _find_row(rows: Rows, state: int, nodes: int) -> int:
    row = rows.heads[state]
    while row and rows.rows[row].nodes != nodes:
        row = rows.rows[row].previous
    return int(row)


@inlined
def _add_task(chart: Chart, size: int, new: tuple[int, int, int, int, int, int]) -> int:
    for task in chart.tasks[:size]:
        if (task.start, task.stop, task.state, task.count, task.frame, task.doubtful) == new:
            return size
    if size == len(chart.tasks):
        raise ChartFull("tasks")
    task = chart.tasks[size]
    task.start, task.stop, task.state, task.count, task.frame, task.doubtful = new
    return size + 1


@inner
def _unite(mask: Ints, numbers: Ints, kind: int) -> None:
    if kind == DENSE:
        for word in range(len(numbers)):
            mask[word] |= numbers[word]
    else:
        for token in numbers:
            allow(mask, token)


@kernel
def fill_mask(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, stored: Rows, overlay: Rows, out: Ints
) -> None:
    out[:] = 0
    has_doubts = False
    size = 0
    for item in chart.items[chart.marks[at - 1].items : chart.marks[at].items]:
        state = automaton.states[item.state]
        if state.edges < state.end and chart.frames[item.frame].start != at:  # rows cover callees
            size = _add_task(chart, size, (0, 1, item.state, item.count, item.frame, 0))
    index = 0
    while index < size:
        task = chart.tasks[index]
        index += 1
        rows, row = stored, _find_row(stored, task.state, task.start)
        if not row:
            rows, row = overlay, _find_row(overlay, task.state, task.start)
        if not row:
            wanted = chart.tasks[0]
            wanted.start, wanted.stop, wanted.state = task.start, task.stop, task.state
            raise RowMissing
        for part in rows.parts[rows.rows[row].parts : rows.rows[row].end]:
            count, doubtful = task.count + part.ticks, task.doubtful | part.doubtful
            if part.kind == EXITS:
                link = chart.frames[task.frame].links
                while link and is_within_bounds(automaton, task.state, count):
                    to = chart.links[link]
                    onward = (part.start, part.stop, to.state, to.count, to.frame, doubtful)
                    size = _add_task(chart, size, onward)
                    link = to.previous
            elif part.state == DONE or can_finish(automaton, part.state, count):
                if doubtful and not has_doubts:
                    chart.doubts[:] = 0
                    has_doubts = True
                shift = 0 if part.start < len(stored.pool) else len(stored.pool)
                pool = overlay.pool if shift else stored.pool
                numbers = pool[part.start - shift : part.stop - shift]
                _unite(chart.doubts if doubtful else out, numbers, part.kind)
    token = next_allowed(chart.doubts, 0) if has_doubts else -1
    while token >= 0:
        if advance(automaton, chart, at, trie, token) != REFUSED:
            allow(out, token)
        token = next_allowed(chart.doubts, token + 1)
    if is_accepting(automaton, chart, at):
        for end in trie.ends:
            allow(out, end)
