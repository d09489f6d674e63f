"""A witness: a short run of tokens that finishes the answer, callers and guards included.

It is spelled by following the plans from the cheapest item, into the marks past the position, and
then cut into the fewest tokens. Each symbol is a token too or part of a character that is, so a
witness never has more tokens than symbols.
"""

from edge_automata.automaton.plan import NEVER, STOP
from edge_automata.automaton.symbols import CALL
from edge_automata.kernels.earley import REFUSED, add_frame, add_link, add_word, open_set
from edge_automata.kernels.guards import count_repeats, has_new_ending, planned_move
from edge_automata.kernels.jit import inner, kernel
from edge_automata.kernels.trie import NO_NODE, ROOT, find_child
from edge_automata.tables.layout import TOP, Automaton, Chart, Trie

_SPACE = 0x20


@inner
def cheapest_item(automaton: Automaton, chart: Chart, at: int) -> tuple[int, int]:
    """The item from which finishing costs least, and that cost."""
    best, least = 0, 2 * NEVER
    for index in range(chart.marks[at - 1].items, chart.marks[at].items):
        item = chart.items[index]
        cost = planned_move(automaton, item.state, item.count)[0] + chart.frames[item.frame].cost
        if cost < least:
            best, least = index, cost
    return best, least


@inner
def _new_move(
    automaton: Automaton, chart: Chart, end: int, state: int, frame: int
) -> tuple[int, int]:
    """In a distinct rule: a cheap edge and symbol that lead away from the earlier words."""
    own = automaton.states[state]
    chart.tallies[:] = 0
    if not count_repeats(chart, frame, end)[1] and own.final:
        return STOP, 0
    best, least = (STOP, 0), (2 * NEVER, 0)
    for index in range(own.edges, own.calls):
        edge = automaton.edges[index]
        cost = planned_move(automaton, edge.target, 0)[0]
        for symbol in range(edge.low, edge.high + 1):
            repeats = chart.tallies[symbol & 255]
            rank = (2 * cost + min(repeats, 1), max(repeats, 0))
            if rank < least and repeats < automaton.states[edge.target].quota:
                best, least = (index, symbol), rank
            if not repeats:
                break
    return best


@inner
def _has_text_left(automaton: Automaton, chart: Chart, end: int, number: int, seen: int) -> bool:
    frame = add_frame(chart, end, number, seen)
    found = has_new_ending(automaton, chart, automaton.rules[number].start, frame, end)
    chart.marks[end].frames -= 1
    return found


@inner
def _open_call(
    automaton: Automaton, chart: Chart, end: int, planned: int, item: tuple[int, int, int, int]
) -> int:
    """Makes the frame for the planned call, or for another if that rule has no new text left.

    The other is the cheapest of those that tick as the planned one does, or else of the rest.
    """
    state, count, seen, caller = item
    chosen = planned
    if not _has_text_left(automaton, chart, end, automaton.edges[planned].low - CALL, seen):
        chosen, least = REFUSED, (2, 0)
        for index in range(automaton.states[state].calls, automaton.states[state].end):
            edge = automaton.edges[index]
            rule = automaton.rules[edge.low - CALL]
            cost = planned_move(automaton, edge.target, count + edge.tick)[0]
            if rule.distinct and cost < NEVER:
                cost += planned_move(automaton, rule.start, 0)[0]
                rank = (int(edge.tick != automaton.edges[planned].tick), int(cost))
                if rank < least and _has_text_left(automaton, chart, end, edge.low - CALL, seen):
                    chosen, least = index, rank
        if chosen == REFUSED:
            return REFUSED
    edge = automaton.edges[chosen]
    frame = add_frame(chart, end, edge.low - CALL, seen * automaton.rules[edge.low - CALL].distinct)
    add_link(automaton, chart, end, frame, (edge.target, count + edge.tick, seen, caller))
    return frame


@inner
def _follow_plans(automaton: Automaton, chart: Chart, at: int, limit: int) -> int:
    item = chart.items[cheapest_item(automaton, chart, at)[0]]
    state, count, seen, frame = item.state, item.count, item.seen, item.frame
    end, idle = at, 0  # only the plans of altered tables lead nowhere, or go round without text
    while end - at <= limit and idle <= 4 * len(automaton.states):
        idle += 1
        distinct = automaton.rules[automaton.states[state].rule].distinct
        if distinct:
            move, symbol = _new_move(automaton, chart, end, state, frame)
        else:
            (cost, move), symbol = planned_move(automaton, state, count), _SPACE
            if cost == NEVER:
                break
        if move == STOP:
            if frame == TOP:
                return end
            if chart.frames[frame].start < end:
                idle = 0
            link = chart.links[chart.frames[frame].best]
            seen = add_word(chart, end, frame) if distinct else link.seen
            state, count, frame = link.state, link.count, link.frame
            continue
        edge = automaton.edges[move]
        if edge.low < CALL:
            end, idle = end + 1, 0
            # Where any byte will do, a space: runs of them make the longest tokens.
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
def spell_witness(automaton: Automaton, chart: Chart, at: int, limit: int) -> int:
    """The position at which a witness from `at` ends, or REFUSED if it is over `limit` symbols."""
    mark = chart.marks[at]
    used = (mark.frames, mark.links, mark.words)
    end = _follow_plans(automaton, chart, at, limit)
    mark.frames, mark.links, mark.words = used  # calls before the first symbol were scratch too
    return end


@inner
def cut_into_tokens(chart: Chart, trie: Trie, at: int, end: int) -> int:
    """The fewest tokens that spell the marks from `at` to `end`. Each mark names its token."""
    chart.marks[end].fewest = 0
    for position in range(end - 1, at - 1, -1):
        mark = chart.marks[position]
        mark.fewest = NEVER
        node = ROOT
        for after in range(position + 1, end + 1):
            node = find_child(trie, node, chart.marks[after].symbol)
            if node == NO_NODE:
                break
            found = trie.nodes[node]
            if found.tokens < found.end and chart.marks[after].fewest < mark.fewest:
                # Of equal tokens the last, since byte fallbacks come first.
                mark.fewest, mark.token = chart.marks[after].fewest + 1, trie.tokens[found.end - 1]
    return int(chart.marks[at].fewest)


@kernel
def witness_tokens(automaton: Automaton, chart: Chart, at: int, trie: Trie, limit: int) -> int:
    """How many tokens the witness from `at` takes; NEVER if it is over `limit` symbols."""
    end = spell_witness(automaton, chart, at, limit)
    return NEVER if end == REFUSED else cut_into_tokens(chart, trie, at, end)
