"""Computes the token mask at a position as a union of precomputed rows (see `layout.Rows`).

An item's row holds the tokens that stay within its rule, and the trie nodes at which the rule can
end. Each caller's row continues from those nodes, and so on up the call stack.
"""

from edge_automata.jit.arrays import Ints
from edge_automata.jit.dispatch import inlined, inner, kernel
from edge_automata.kernels.bitmask import TokenSet, allow, allow_all, find_next_allowed, forbid_all
from edge_automata.kernels.chart import ChartFull, RowMissing
from edge_automata.kernels.earley import (
    NEEDS_SCAN,
    NO_ITEM,
    REFUSED,
    advance,
    find_next_symbol,
    may_end,
    scan,
    scan_fast,
)
from edge_automata.kernels.guards import can_finish, count_repeats, is_within_bounds
from edge_automata.kernels.layout import (
    DENSE,
    DONE,
    EXITS,
    RECHECK_IF_SEEN,
    SPARSE,
    UNION_ROW,
    Automaton,
    Chart,
    Rows,
    Trie,
)
from edge_automata.kernels.trie import ROOT, skip_to

_MAX_DIRECT_NODES = 1_000
"""Visiting this many trie nodes takes about as long as computing the smallest row."""

_ANY_TEXT, _CURRENT_TEXT = 1, 2
"""Which distinct text an uncertain token might repeat. Inside a distinct rule, only the current."""


@inlined
def _find_row(rows: Rows, state: int, nodes: int) -> int:
    row = rows.heads[state]
    if row >= len(rows.rows):  # the row is newer than this snapshot of the arrays
        return 0
    while row and rows.rows[row].nodes != nodes:
        row = rows.rows[row].previous
    return int(row)


@inner
def _add_task(chart: Chart, size: int, new: tuple[int, int, int, int, int, int]) -> int:
    for task in chart.tasks[:size]:
        if (task.start, task.stop, task.state, task.count, task.frame, task.uncertain) == new:
            return size
    if size == len(chart.tasks):
        raise ChartFull("tasks")
    task = chart.tasks[size]
    task.start, task.stop, task.state, task.count, task.frame, task.uncertain = new
    return size + 1


@inner
def _try_each(
    automaton: Automaton,
    chart: Chart,
    at: int,
    trie: Trie,
    tokens: TokenSet,
    recheck: int,
    out: Ints,
) -> None:
    """Allows each token of an uncertain part that the parser accepts."""
    numbers, kind = tokens
    index = find_next_allowed(numbers, 0) if kind == DENSE else 0
    while index >= 0 and (kind == DENSE or index < len(numbers)):
        token = index if kind == DENSE else numbers[index]
        is_new = (
            recheck == _CURRENT_TEXT
            and not chart.byte_counts[min(trie.symbols[trie.offsets[token]], 256)]
        )
        if is_new or advance(automaton, chart, at, trie, token) != REFUSED:
            allow(out, token)
        index = find_next_allowed(numbers, index + 1) if kind == DENSE else index + 1


@inner
def _walk_directly(automaton: Automaton, chart: Chart, at: int, trie: Trie, out: Ints) -> bool:
    """Sets the mask's text tokens by walking the trie. Returns False if it gave up as too slow."""
    index = ROOT + 1
    for _ in range(_MAX_DIRECT_NODES):
        if index == len(trie.nodes):
            return True
        node = trie.nodes[index]
        before = at + node.depth - 1
        outcome = scan_fast(automaton, chart, before, node.symbol)
        if outcome == NO_ITEM or (
            outcome == NEEDS_SCAN and not scan(automaton, chart, before, node.symbol)
        ):
            index = skip_to(trie, index, find_next_symbol(automaton, chart, before, node.symbol))
        else:
            allow_all(out, (trie.tokens[node.tokens : node.end], SPARSE))
            index += 1
    return False


@inlined
def _get_tokens(stored: Rows, overlay: Rows, start: int, stop: int, kind: int) -> TokenSet:
    shift = 0 if start < len(stored.pool) else len(stored.pool)
    pool = overlay.pool if shift else stored.pool
    return pool[start - shift : stop - shift], kind


@kernel
def fill_mask(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, stored: Rows, overlay: Rows, out: Ints
) -> None:
    """Writes the mask of the tokens allowed at `at` to `out`. May raise ChartFull or RowMissing."""
    out[:] = 0
    has_texts = chart.sets[at].texts > 1
    if has_texts:
        chart.byte_counts[:] = 0
    size = 0
    for item in chart.items[chart.sets[at - 1].items : chart.sets[at].items]:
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
            if _walk_directly(automaton, chart, at, trie, out):
                break
            wanted = chart.tasks[0]
            wanted.start, wanted.stop, wanted.state = task.start, task.stop, task.state
            raise RowMissing
        rule = automaton.rules[automaton.states[task.state].rule]
        recheck = _ANY_TEXT
        if rule.distinct:
            recheck = _CURRENT_TEXT if has_texts and count_repeats(chart, task.frame, at)[0] else 0
        # While the mask is empty, it is faster to add the union of all parts and remove a few.
        union_row = _find_row(rows, task.state, UNION_ROW) if rule.counted and index == 0 else 0
        if union_row:
            union = rows.parts[rows.rows[union_row].parts]
            allow_all(out, _get_tokens(stored, overlay, union.start, union.stop, DENSE))
        for part in rows.parts[rows.rows[row].parts : rows.rows[row].end]:
            count, uncertain = task.count + part.ticks, task.uncertain
            if part.uncertain and (has_texts or part.uncertain != RECHECK_IF_SEEN):
                uncertain |= recheck
            if part.kind == EXITS:
                link = chart.frames[task.frame].links
                while link and is_within_bounds(automaton, task.state, count):
                    to = chart.links[link]
                    onward = (part.start, part.stop, to.state, to.count, to.frame, uncertain)
                    size = _add_task(chart, size, onward)
                    link = to.previous
                continue
            fits = part.state == DONE or can_finish(automaton, part.state, count)
            if fits == (union_row != 0):
                continue
            tokens = _get_tokens(stored, overlay, part.start, part.stop, part.kind)
            if union_row:
                forbid_all(out, tokens)
            elif uncertain:
                _try_each(automaton, chart, at, trie, tokens, uncertain, out)
            else:
                allow_all(out, tokens)
        index += 1
    if may_end(automaton, chart, at):
        for end in trie.ends:
            allow(out, end)
