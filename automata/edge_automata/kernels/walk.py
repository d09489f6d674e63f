"""Working out a row: one walk of the trie from a state whose caller and count are unknown."""

from edge_automata.automaton.plan import MANY
from edge_automata.kernels.earley import (
    DEAD,
    PLAIN,
    UNKNOWN,
    begin,
    next_symbol,
    scan,
    scan_plainly,
)
from edge_automata.kernels.jit import ChartFull, inlined, inner, kernel
from edge_automata.kernels.trie import ROOT, skip_to
from edge_automata.tables.layout import (
    DONE,
    EXITS,
    FIRST,
    OPEN,
    SPARSE,
    Automaton,
    Chart,
    Ints,
    Records,
    Trie,
)

_NOWHERE = 1 << 30


@inlined
def note(finds: Records, size: int, find: tuple[int, int, int, int, int]) -> int:
    if size < len(finds):
        entry = finds[size]
        entry.kind, entry.doubtful, entry.ticks, entry.state, entry.number = find
    return size + 1


@inlined
def _may_repeat(automaton: Automaton, chart: Chart, at: int) -> bool:
    """Whether an earlier word of a distinct rule could rule out an item here."""
    for index in range(chart.marks[at - 1].items, chart.marks[at].items):
        state = automaton.states[chart.items[index].state]
        if state.quota < MANY or (state.final and automaton.rules[state.rule].distinct):
            return True
    return False


@inner
def _add_task(chart: Chart, size: int, state: int, count: int, frame: int) -> int:
    for task in chart.tasks[:size]:
        if task.state == state and task.count == count and task.frame == frame:
            return size
    if size == len(chart.tasks):
        raise ChartFull("tasks")
    task = chart.tasks[size]
    task.state, task.count, task.frame = state, count, frame
    return size + 1


@inner
def _note_counts(chart: Chart, at: int, finds: Records, size: int, token: int, doubt: bool) -> int:
    """Notes a token once for each state and count that it can leave the outermost rule in."""
    tasks = 0
    for item in chart.items[chart.marks[at - 1].items : chart.marks[at].items]:
        tasks = _add_task(chart, tasks, item.state, item.count, item.frame)
    index = 0
    while index < tasks:
        task = chart.tasks[index]
        if task.frame == OPEN:
            size = note(finds, size, (SPARSE, doubt, task.count, task.state, token))
        link = chart.frames[task.frame].links
        while link:
            to = chart.links[link]
            tasks = _add_task(chart, tasks, to.state, to.count, to.frame)
            link = to.previous
        index += 1
    return size


@inlined
def _note_exits(
    automaton: Automaton, chart: Chart, at: int, finds: Records, size: int, node: int, doubt: bool
) -> int:
    for item in chart.items[chart.marks[at - 1].items : chart.marks[at].items]:
        if item.frame == OPEN and automaton.states[item.state].final:
            size = note(finds, size, (EXITS, doubt, item.count, DONE, node))
    return size


@inner
def walk_nodes(
    automaton: Automaton,
    chart: Chart,
    trie: Trie,
    index: int,
    stop: int,
    finds: Records,
    size: int,
) -> int:
    """From position FIRST, over a range of nodes that holds siblings and all below them."""
    counted = automaton.rules[automaton.states[chart.items[0].state].rule].counted
    doubted = FIRST if _may_repeat(automaton, chart, FIRST) else _NOWHERE  # since which position
    above = trie.nodes[index].depth - 1 if index < stop else 0
    while index < stop:
        node = trie.nodes[index]
        at = FIRST + node.depth - above
        outcome = scan_plainly(automaton, chart, at - 1, node.symbol)
        if outcome == DEAD or (
            outcome == UNKNOWN and not scan(automaton, chart, at - 1, node.symbol)
        ):
            index = skip_to(trie, index, next_symbol(automaton, chart, at - 1, node.symbol))
            continue
        if doubted >= at:
            is_doubt = outcome == UNKNOWN and _may_repeat(automaton, chart, at)
            doubted = at if is_doubt else _NOWHERE
        doubt = doubted <= at
        item = chart.items[chart.marks[at - 1].items]
        for token in trie.tokens[node.tokens : node.end]:
            if not counted:
                size = note(finds, size, (SPARSE, doubt, 0, DONE, token))
            elif outcome == PLAIN and item.frame == OPEN:
                size = note(finds, size, (SPARSE, doubt, item.count, item.state, token))
            else:
                size = _note_counts(chart, at, finds, size, token, doubt)
        if outcome == UNKNOWN and node.after > index + 1:
            size = _note_exits(automaton, chart, at, finds, size, index, doubt)
        index += 1
    return size


@kernel
def walk(
    automaton: Automaton, chart: Chart, trie: Trie, state: int, starts: Ints, finds: Records
) -> int:
    """Notes in `finds` what `state` allows below the nodes `starts`.

    Returns how much there is, which may be more than `finds` had room for.
    """
    begin(automaton, chart, state, OPEN)
    doubt = _may_repeat(automaton, chart, FIRST)
    size = 0
    for start in starts:
        if start != ROOT:  # at the root, the callers are in the Earley set themselves
            size = _note_exits(automaton, chart, FIRST, finds, size, start, doubt)
        size = walk_nodes(automaton, chart, trie, start + 1, trie.nodes[start].after, finds, size)
    return size
