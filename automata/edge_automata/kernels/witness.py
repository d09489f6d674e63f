"""Finds a *witness*: a short completion that proves that the answer can be finished.

The witness follows the rules' shortest paths (see `fsm.plan`) from the cheapest Earley item,
through its callers. Its symbols go into the chart past the current position, and are then split
into the fewest tokens. Each symbol is a token, or part of a character that is one, so a witness
never has more tokens than symbols.
"""

from edge_automata.fsm.dfa import CALL
from edge_automata.fsm.plan import NEVER, STOP
from edge_automata.jit.dispatch import inner, kernel
from edge_automata.kernels.earley import REFUSED, add_frame, add_link, add_seen_text, open_set
from edge_automata.kernels.guards import count_repeats, get_planned_move, has_unused_suffix
from edge_automata.kernels.layout import ROOT_FRAME, Automaton, Chart, Trie
from edge_automata.kernels.trie import NO_NODE, ROOT, find_child

_SPACE = 0x20


@inner
def find_cheapest_item(automaton: Automaton, chart: Chart, at: int) -> tuple[int, int]:
    """Returns the item at `at` that is cheapest to finish, and that cost."""
    best, least = 0, 2 * NEVER
    for index in range(chart.sets[at - 1].items, chart.sets[at].items):
        item = chart.items[index]
        cost = (
            get_planned_move(automaton, item.state, item.count)[0] + chart.frames[item.frame].cost
        )
        if cost < least:
            best, least = index, cost
    return best, least


@inner
def _choose_distinct_move(
    automaton: Automaton, chart: Chart, end: int, state: int, frame: int
) -> tuple[int, int]:
    """Returns a cheap edge and symbol of a distinct rule that avoid its earlier texts."""
    current = automaton.states[state]
    chart.byte_counts[:] = 0
    if not count_repeats(chart, frame, end)[1] and current.final:
        return STOP, 0
    best, least = (STOP, 0), (2 * NEVER, 0)
    for index in range(current.edges, current.calls):
        edge = automaton.edges[index]
        cost = get_planned_move(automaton, edge.target, 0)[0]
        for symbol in range(edge.low, edge.high + 1):
            repeats = chart.byte_counts[min(symbol, 256)]
            rank = (2 * cost + min(repeats, 1), max(repeats, 0))
            if rank < least and repeats < automaton.states[edge.target].quota:
                best, least = (index, symbol), rank
            if not repeats:
                break
    return best


@inner
def _has_unused_text(automaton: Automaton, chart: Chart, end: int, number: int, seen: int) -> bool:
    frame = add_frame(chart, end, number, seen)
    found = has_unused_suffix(automaton, chart, automaton.rules[number].start, frame, end)
    chart.sets[end].frames -= 1
    return found


@inner
def _open_call(
    automaton: Automaton, chart: Chart, end: int, planned: int, item: tuple[int, int, int, int]
) -> int:
    """Adds and returns the frame for the planned call, or for another if its texts are used up.

    The replacement is the cheapest call, preferring those that tick as the planned one does.
    Returns REFUSED if there is none.
    """
    state, count, seen, caller = item
    chosen = planned
    if not _has_unused_text(automaton, chart, end, automaton.edges[planned].low - CALL, seen):
        chosen, least = REFUSED, (2, 0)
        for index in range(automaton.states[state].calls, automaton.states[state].end):
            edge = automaton.edges[index]
            rule = automaton.rules[edge.low - CALL]
            cost = get_planned_move(automaton, edge.target, count + edge.tick)[0]
            if rule.distinct and cost < NEVER:
                cost += get_planned_move(automaton, rule.start, 0)[0]
                rank = (int(edge.tick != automaton.edges[planned].tick), int(cost))
                if rank < least and _has_unused_text(automaton, chart, end, edge.low - CALL, seen):
                    chosen, least = index, rank
        if chosen == REFUSED:
            return REFUSED
    edge = automaton.edges[chosen]
    frame = add_frame(chart, end, edge.low - CALL, seen * automaton.rules[edge.low - CALL].distinct)
    add_link(automaton, chart, end, frame, (edge.target, count + edge.tick, seen, caller))
    return frame


@inner
def _follow_plans(automaton: Automaton, chart: Chart, at: int, limit: int) -> int:
    item = chart.items[find_cheapest_item(automaton, chart, at)[0]]
    state, count, seen, frame = item.state, item.count, item.seen, item.frame
    end, idle = at, 0  # `idle` stops the plans of tampered tables from looping without text
    while end - at <= limit and idle <= 4 * len(automaton.states):
        idle += 1
        distinct = automaton.rules[automaton.states[state].rule].distinct
        if distinct:
            move, symbol = _choose_distinct_move(automaton, chart, end, state, frame)
        else:
            (cost, move), symbol = get_planned_move(automaton, state, count), _SPACE
            if cost == NEVER:
                break
        if move == STOP:
            if frame == ROOT_FRAME:
                return end
            if chart.frames[frame].start < end:
                idle = 0
            link = chart.links[chart.frames[frame].best]
            seen = add_seen_text(chart, end, frame) if distinct else link.seen
            state, count, frame = link.state, link.count, link.frame
            continue
        edge = automaton.edges[move]
        if edge.low < CALL:
            end, idle = end + 1, 0
            # Prefer a space, since runs of spaces make the longest tokens.
            open_set(chart, end, min(max(symbol, edge.low), edge.high))
            state, count = edge.target, count + edge.tick
        elif automaton.rules[edge.low - CALL].nullable:
            state = edge.target
        else:
            frame = _open_call(automaton, chart, end, move, (state, count, seen, frame))
            if frame == REFUSED:
                break
            state, count, seen = automaton.rules[chart.frames[frame].rule].start, 0, 0
    return REFUSED


@inner
def write_witness(automaton: Automaton, chart: Chart, at: int, limit: int) -> int:
    """Writes a witness after `at`. Returns its end, or REFUSED if it is over `limit` symbols."""
    earley_set = chart.sets[at]
    used = (earley_set.frames, earley_set.links, earley_set.texts)
    end = _follow_plans(automaton, chart, at, limit)
    # Discard the calls that the witness made before its first symbol.
    earley_set.frames, earley_set.links, earley_set.texts = used
    return end


@inner
def tokenize_witness(chart: Chart, trie: Trie, at: int, end: int) -> int:
    """Splits the symbols from `at` to `end` into the fewest tokens, and returns how many.

    Each token is stored in the set at which it starts.
    """
    chart.sets[end].fewest = 0
    for position in range(end - 1, at - 1, -1):
        earley_set = chart.sets[position]
        earley_set.fewest = NEVER
        node = ROOT
        for after in range(position + 1, end + 1):
            node = find_child(trie, node, chart.sets[after].symbol)
            if node == NO_NODE:
                break
            found = trie.nodes[node]
            if found.tokens < found.end and chart.sets[after].fewest < earley_set.fewest:
                # Among tokens with equal bytes take the last, since byte fallbacks come first.
                earley_set.fewest = chart.sets[after].fewest + 1
                earley_set.token = trie.tokens[found.end - 1]
    return int(chart.sets[at].fewest)


@kernel
def count_witness_tokens(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, limit: int
) -> int:
    """Returns the tokens in the witness from `at`, or NEVER if it is over `limit` symbols."""
    end = write_witness(automaton, chart, at, limit)
    return NEVER if end == REFUSED else tokenize_witness(chart, trie, at, end)
