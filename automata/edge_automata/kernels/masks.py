"""A mask as the union of rows.

An item's row holds the tokens that stay within its rule, and the trie nodes at which the rule can
end. From those nodes each caller's row goes on, and so on outwards while any token is left over.
"""

from edge_automata.kernels.bits import Tokens, allow, next_allowed, remove, unite
from edge_automata.kernels.earley import (
    DEAD,
    REFUSED,
    UNKNOWN,
    advance,
    may_end,
    next_symbol,
    scan,
    scan_plainly,
)
from edge_automata.kernels.guards import can_finish, count_repeats, is_within_bounds
from edge_automata.kernels.jit import ChartFull, RowMissing, inlined, inner, kernel
from edge_automata.kernels.trie import ROOT, skip_to
from edge_automata.tables.layout import (
    AFTER_WORDS,
    DENSE,
    DONE,
    EXITS,
    SPARSE,
    WHOLE,
    Automaton,
    Chart,
    Ints,
    Rows,
    Trie,
)

_BRIEF_WALK = 1_000
"""The trie nodes that are visited in about the time that adding the smallest row takes."""

_ANY_WORD, _OWN_WORD = 1, 2
"""What a doubtful token may repeat. In a distinct rule's row, only the word being written can."""


@inlined
def _find_row(rows: Rows, state: int, nodes: int) -> int:
    row = rows.heads[state]
    if row >= len(rows.rows):  # added since these arrays were handed out
        return 0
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
def _try_each(
    automaton: Automaton,
    chart: Chart,
    at: int,
    trie: Trie,
    tokens: Tokens,
    doubt: int,
    out: Ints,
) -> None:
    """Allows those of a doubtful part's tokens that advance."""
    numbers, kind = tokens
    index = next_allowed(numbers, 0) if kind == DENSE else 0
    while index >= 0 and (kind == DENSE or index < len(numbers)):
        token = index if kind == DENSE else numbers[index]
        is_new = doubt == _OWN_WORD and not chart.tallies[trie.symbols[trie.offsets[token]] & 255]
        if is_new or advance(automaton, chart, at, trie, token) != REFUSED:
            allow(out, token)
        index = next_allowed(numbers, index + 1) if kind == DENSE else index + 1


@inner
def _walk_briefly(automaton: Automaton, chart: Chart, at: int, trie: Trie, out: Ints) -> bool:
    """Finds the text tokens of a mask without rows. Says False, and stops, if they are many."""
    index = ROOT + 1
    for _ in range(_BRIEF_WALK):
        if index == len(trie.nodes):
            return True
        node = trie.nodes[index]
        before = at + node.depth - 1
        outcome = scan_plainly(automaton, chart, before, node.symbol)
        if outcome == DEAD or (
            outcome == UNKNOWN and not scan(automaton, chart, before, node.symbol)
        ):
            index = skip_to(trie, index, next_symbol(automaton, chart, before, node.symbol))
        else:
            unite(out, (trie.tokens[node.tokens : node.end], SPARSE))
            index += 1
    return False


@inlined
def _locate(stored: Rows, overlay: Rows, start: int, stop: int, kind: int) -> Tokens:
    shift = 0 if start < len(stored.pool) else len(stored.pool)
    pool = overlay.pool if shift else stored.pool
    return pool[start - shift : stop - shift], kind


@kernel
def fill_mask(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, stored: Rows, overlay: Rows, out: Ints
) -> None:
    out[:] = 0
    has_words = chart.marks[at].words > 1
    if has_words:
        chart.tallies[:] = 0
    size = 0
    for item in chart.items[chart.marks[at - 1].items : chart.marks[at].items]:
        state = automaton.states[item.state]
        if state.edges < state.end and chart.frames[item.frame].start != at:  # rows cover callees
            size = _add_task(chart, size, (0, 1, item.state, item.count, item.frame, 0))
    index = 0
    while index < size:
        task = chart.tasks[index]
        rows, row = stored, _find_row(stored, task.state, task.start)
        if not row:
            rows, row = overlay, _find_row(overlay, task.state, task.start)
        if not row:
            if _walk_briefly(automaton, chart, at, trie, out):
                break
            wanted = chart.tasks[0]
            wanted.start, wanted.stop, wanted.state = task.start, task.stop, task.state
            raise RowMissing
        rule = automaton.rules[automaton.states[task.state].rule]
        doubt = _ANY_WORD
        if rule.distinct:
            doubt = _OWN_WORD if has_words and count_repeats(chart, task.frame, at)[0] else 0
        # While the mask is empty, it is quicker to add all parts at once and take a few away.
        whole = _find_row(rows, task.state, WHOLE) if rule.counted and index == 0 else 0
        if whole:
            union = rows.parts[rows.rows[whole].parts]
            unite(out, _locate(stored, overlay, union.start, union.stop, DENSE))
        for part in rows.parts[rows.rows[row].parts : rows.rows[row].end]:
            count, doubtful = task.count + part.ticks, task.doubtful
            if part.doubtful and (has_words or part.doubtful != AFTER_WORDS):
                doubtful |= doubt
            if part.kind == EXITS:
                link = chart.frames[task.frame].links
                while link and is_within_bounds(automaton, task.state, count):
                    to = chart.links[link]
                    onward = (part.start, part.stop, to.state, to.count, to.frame, doubtful)
                    size = _add_task(chart, size, onward)
                    link = to.previous
                continue
            fits = part.state == DONE or can_finish(automaton, part.state, count)
            if fits == (whole != 0):
                continue
            tokens = _locate(stored, overlay, part.start, part.stop, part.kind)
            if whole:
                remove(out, tokens)
            elif doubtful:
                _try_each(automaton, chart, at, trie, tokens, doubtful, out)
            else:
                unite(out, tokens)
        index += 1
    if may_end(automaton, chart, at):
        for end in trie.ends:
            allow(out, end)
