"""Walks the token trie from one state, to find the contents of a row (see `layout.Rows`).

The walk does not know the state's caller or count. It reports *hits*: the tokens that stay within
the rule, and the trie nodes at which the rule can end.
"""

from typing import Any

from edge_automata.fsm.plan import MANY
from edge_automata.jit.arrays import Ints, Records
from edge_automata.jit.dispatch import inlined, inner, kernel
from edge_automata.kernels.bitmask import allow, forbid
from edge_automata.kernels.chart import ChartFull
from edge_automata.kernels.earley import (
    NEEDS_SCAN,
    NO_ITEM,
    ONE_ITEM,
    REFUSED,
    begin,
    find_edge,
    find_next_symbol,
    scan,
    scan_fast,
)
from edge_automata.kernels.layout import (
    DONE,
    EXITS,
    FIRST,
    OPEN_FRAME,
    SPARSE,
    Automaton,
    Chart,
    Trie,
)
from edge_automata.kernels.trie import ROOT, skip_to

_NOWHERE = 1 << 30


@inlined
def add_hit(hits: Records, size: int, hit: tuple[int, int, int, int, int]) -> int:
    """Appends a hit if it fits. Returns the new count either way, so that the caller can retry."""
    if size < len(hits):
        entry = hits[size]
        entry.kind, entry.uncertain, entry.ticks, entry.state, entry.number = hit
    return size + 1


@inlined
def _may_repeat(automaton: Automaton, chart: Chart, at: int) -> bool:
    """Whether an earlier text of a distinct rule could rule out an item at `at`."""
    for index in range(chart.sets[at - 1].items, chart.sets[at].items):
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
def _add_counted_hits(
    chart: Chart, at: int, hits: Records, size: int, token: int, recheck: bool
) -> int:
    """Adds a hit for each state and count in which `token` can leave the outermost rule."""
    tasks = 0
    for item in chart.items[chart.sets[at - 1].items : chart.sets[at].items]:
        tasks = _add_task(chart, tasks, item.state, item.count, item.frame)
    index = 0
    while index < tasks:
        task = chart.tasks[index]
        if task.frame == OPEN_FRAME:
            size = add_hit(hits, size, (SPARSE, recheck, task.count, task.state, token))
        link = chart.frames[task.frame].links
        while link:
            to = chart.links[link]
            tasks = _add_task(chart, tasks, to.state, to.count, to.frame)
            link = to.previous
        index += 1
    return size


@inlined
def _add_exit_hits(
    automaton: Automaton, chart: Chart, at: int, hits: Records, size: int, node: int, recheck: bool
) -> int:
    for item in chart.items[chart.sets[at - 1].items : chart.sets[at].items]:
        if item.frame == OPEN_FRAME and automaton.states[item.state].final:
            size = add_hit(hits, size, (EXITS, recheck, item.count, DONE, node))
    return size


@inner
def _walk_nodes(
    automaton: Automaton,
    chart: Chart,
    trie: Trie,
    index: int,
    stop: int,
    hits: Records,
    size: int,
) -> int:
    """Walks nodes `index` to `stop`, which are siblings and their subtrees, from position FIRST."""
    counted = automaton.rules[automaton.states[chart.items[0].state].rule].counted
    recheck_from = FIRST if _may_repeat(automaton, chart, FIRST) else _NOWHERE
    above = trie.nodes[index].depth - 1 if index < stop else 0
    while index < stop:
        node = trie.nodes[index]
        at = FIRST + node.depth - above
        outcome = scan_fast(automaton, chart, at - 1, node.symbol)
        if outcome == NO_ITEM or (
            outcome == NEEDS_SCAN and not scan(automaton, chart, at - 1, node.symbol)
        ):
            index = skip_to(trie, index, find_next_symbol(automaton, chart, at - 1, node.symbol))
            continue
        if recheck_from >= at:
            may_repeat = outcome == NEEDS_SCAN and _may_repeat(automaton, chart, at)
            recheck_from = at if may_repeat else _NOWHERE
        recheck = recheck_from <= at
        item = chart.items[chart.sets[at - 1].items]
        for token in trie.tokens[node.tokens : node.end]:
            if not counted:
                size = add_hit(hits, size, (SPARSE, recheck, 0, DONE, token))
            elif outcome == ONE_ITEM and item.frame == OPEN_FRAME:
                size = add_hit(hits, size, (SPARSE, recheck, item.count, item.state, token))
            else:
                size = _add_counted_hits(chart, at, hits, size, token, recheck)
        if outcome == NEEDS_SCAN and node.after > index + 1:
            size = _add_exit_hits(automaton, chart, at, hits, size, index, recheck)
        index += 1
    return size


@kernel
def walk(
    automaton: Automaton, chart: Chart, trie: Trie, state: int, starts: Ints, hits: Records
) -> int:
    """Writes to `hits` what `state` allows below the trie nodes `starts`.

    Returns the number of hits. If that is more than `len(hits)`, call again with a larger array.
    """
    begin(automaton, chart, state, OPEN_FRAME)
    recheck = _may_repeat(automaton, chart, FIRST)
    size = 0
    for start in starts:
        if start != ROOT:  # at the root, the callers are in the Earley set themselves
            size = _add_exit_hits(automaton, chart, FIRST, hits, size, start, recheck)
        size = _walk_nodes(automaton, chart, trie, start + 1, trie.nodes[start].after, hits, size)
    return size


@inlined
def _get_target(automaton: Automaton, state: int, symbol: int) -> int:
    edge = find_edge(automaton, state, symbol)
    return REFUSED if edge == REFUSED else int(automaton.edges[edge].target)


@kernel
def derive_row(
    automaton: Automaton,
    chart: Chart,
    trie: Trie,
    states: tuple[int, int],
    inherited: Records,
    mask: Ints,
    hits: Records,
) -> int:
    """Walks from the root for `states[0]`, reusing the walk of a similar base state, `states[1]`.

    In an object that allows any key, each prefix of a declared key is a state that allows nearly
    every token. Only tokens that start with a byte on which the two states differ are walked.

    `mask` comes in with the base's tokens that are not uncertain, and is updated for the new state.
    `inherited` has the base's other hits. The new state's other hits are returned as by `walk`.
    Both states must be in one rule without ticks, and have no calls or guards.
    """
    state, base = states
    begin(automaton, chart, state, OPEN_FRAME)
    size = known = 0
    child = ROOT + 1
    while child < len(trie.nodes):
        node = trie.nodes[child]
        target = _get_target(automaton, state, node.symbol)
        is_same = target == _get_target(automaton, base, node.symbol)
        while known < len(inherited) and _is_under(trie, inherited[known], child):
            if is_same:
                old = inherited[known]
                size = add_hit(hits, size, (old.kind, old.uncertain, 0, old.state, old.number))
            known += 1
        if not is_same:
            for token in trie.tokens[node.tokens : trie.nodes[node.after - 1].end]:
                forbid(mask, token)
            size = _walk_nodes(automaton, chart, trie, child, node.after, hits, size)
        child = node.after
    if size > len(hits):
        return size
    kept = 0
    for hit in hits[:size]:
        if hit.kind == SPARSE and not hit.uncertain:
            allow(mask, hit.number)
        else:
            kept = add_hit(hits, kept, (hit.kind, hit.uncertain, 0, hit.state, hit.number))
    return kept


@inlined
def _is_under(trie: Trie, hit: Any, child: int) -> bool:
    """Whether a hit lies under this child of the root, given that it is under no earlier child."""
    if hit.kind == SPARSE:
        return bool(trie.symbols[trie.offsets[hit.number]] == trie.nodes[child].symbol)
    return bool(hit.number < trie.nodes[child].after)
