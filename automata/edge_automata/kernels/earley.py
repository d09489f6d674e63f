"""Stepping the chart by one symbol or token.

Invariant: every item in a set can still finish, callers and guards included. So a text is a valid
prefix exactly when its set is not empty. A call to a nullable rule also steps over the call, so a
frame never needs to be completed at the position where it starts.
"""

from edge_automata.automaton.plan import MANY, NEVER
from edge_automata.automaton.symbols import CALL
from edge_automata.kernels.guards import (
    can_finish,
    count_repeats,
    has_new_ending,
    has_words_left,
    is_within_bounds,
    planned_move,
)
from edge_automata.kernels.jit import ChartFull, inlined, inner, kernel
from edge_automata.tables.layout import (
    DONE,
    FIRST,
    OPEN,
    PAST_SYMBOLS,
    TOP,
    Automaton,
    Chart,
    Ints,
    Trie,
)

REFUSED = -1
"""In place of a position: the symbols do not lead on."""

DEAD, PLAIN, UNKNOWN = range(3)
"""What `scan_plainly` finds: no item, one item, or that it takes `scan` to tell."""


@inlined
def open_set(chart: Chart, at: int, symbol: int) -> None:
    """Makes position `at`, with no items, after the one before it."""
    if at >= len(chart.marks):
        raise ChartFull("marks")
    before, mark = chart.marks[at - 1], chart.marks[at]
    mark.symbol = symbol
    mark.items, mark.frames = before.items, before.frames
    mark.links, mark.words = before.links, before.words


@inlined
def add_item(chart: Chart, at: int, state: int, count: int, seen: int, frame: int) -> None:
    mark = chart.marks[at]
    for index in range(chart.marks[at - 1].items, mark.items):
        item = chart.items[index]
        if (
            item.state == state
            and item.frame == frame
            and item.count == count
            and item.seen == seen
        ):
            return
    if mark.items == len(chart.items):
        raise ChartFull("items")
    item = chart.items[mark.items]
    item.state, item.count, item.seen, item.frame = state, count, seen, frame
    mark.items += 1


@inlined
def add_frame(chart: Chart, at: int, rule: int, seen: int) -> int:
    mark = chart.marks[at]
    if mark.frames == len(chart.frames):
        raise ChartFull("frames")
    frame = chart.frames[mark.frames]
    frame.rule, frame.start, frame.seen = rule, at, seen
    frame.links, frame.best, frame.cost = 0, 0, NEVER
    mark.frames += 1
    return int(mark.frames - 1)


@inner
def add_link(
    automaton: Automaton, chart: Chart, at: int, callee: int, to: tuple[int, int, int, int]
) -> None:
    """Lets frame `callee` return to the item `to`."""
    mark, frame = chart.marks[at], chart.frames[callee]
    if mark.links == len(chart.links):
        raise ChartFull("links")
    link = chart.links[mark.links]
    link.state, link.count, link.seen, link.frame = to
    link.previous = frame.links
    frame.links = mark.links
    cost = min(planned_move(automaton, to[0], to[1])[0] + chart.frames[link.frame].cost, NEVER - 1)
    if cost < frame.cost:
        frame.cost, frame.best = cost, mark.links
    mark.links += 1


@inlined
def add_word(chart: Chart, at: int, frame: int) -> int:
    mark = chart.marks[at]
    if mark.words == len(chart.words):
        raise ChartFull("words")
    word = chart.words[mark.words]
    word.frame, word.end, word.previous = frame, at, chart.frames[frame].seen
    mark.words += 1
    return int(mark.words - 1)


@inlined
def _edge_from(automaton: Automaton, state: int, symbol: int) -> int:
    """The state's first edge that does not end below `symbol`, or else where its calls start."""
    low, high = automaton.states[state].edges, automaton.states[state].calls
    while low < high:
        middle = (low + high) >> 1
        if automaton.edges[middle].high < symbol:
            low = middle + 1
        else:
            high = middle
    return int(low)


@inlined
def find_edge(automaton: Automaton, state: int, symbol: int) -> int:
    found = _edge_from(automaton, state, symbol)
    is_own = found < automaton.states[state].calls and automaton.edges[found].low <= symbol
    return found if is_own else REFUSED


@inlined
def next_symbol(automaton: Automaton, chart: Chart, at: int, symbol: int) -> int:
    """The lowest symbol above `symbol` that any item has an edge for, or PAST_SYMBOLS."""
    lowest = PAST_SYMBOLS
    for index in range(chart.marks[at - 1].items, chart.marks[at].items):
        state = chart.items[index].state
        found = _edge_from(automaton, state, symbol + 1)
        if found < automaton.states[state].calls:
            lowest = min(lowest, max(automaton.edges[found].low, symbol + 1))
    return lowest


@inner
def _predict(automaton: Automaton, chart: Chart, at: int, caller: int, call: int) -> None:
    item, edge = chart.items[caller], automaton.edges[call]
    count = item.count + edge.tick
    number = edge.low - CALL
    rule = automaton.rules[number]
    if item.frame != OPEN and not (
        can_finish(automaton, edge.target, count)
        and has_words_left(automaton, chart, edge.target, item.seen, rule.distinct)
    ):
        return
    seen = item.seen * rule.distinct
    frame = chart.marks[at - 1].frames
    while frame < chart.marks[at].frames and (
        chart.frames[frame].rule != number or chart.frames[frame].seen != seen
    ):
        frame += 1
    if frame == chart.marks[at].frames:
        add_frame(chart, at, number, seen)
        if has_new_ending(automaton, chart, rule.start, frame, at):
            add_item(chart, at, rule.start, 0, 0, frame)
    add_link(automaton, chart, at, frame, (edge.target, count, item.seen, item.frame))
    if rule.nullable:
        add_item(chart, at, edge.target, count, item.seen, item.frame)


@inner
def _complete(automaton: Automaton, chart: Chart, at: int, frame: int) -> None:
    word = 0
    if automaton.rules[chart.frames[frame].rule].distinct:
        if count_repeats(chart, frame, at)[1]:
            return
        word = add_word(chart, at, frame)
    index = chart.frames[frame].links
    while index:
        link = chart.links[index]
        add_item(chart, at, link.state, link.count, word if word else link.seen, link.frame)
        index = link.previous


@inner
def _close(automaton: Automaton, chart: Chart, at: int) -> None:
    index = chart.marks[at - 1].items
    while index < chart.marks[at].items:
        item = chart.items[index]
        state = automaton.states[item.state]
        for call in range(state.calls, state.end):
            _predict(automaton, chart, at, index, call)
        if (
            state.final
            and chart.frames[item.frame].start != at
            and is_within_bounds(automaton, item.state, item.count)
        ):
            _complete(automaton, chart, at, item.frame)
        index += 1


@inner
def scan(automaton: Automaton, chart: Chart, at: int, symbol: int) -> bool:
    """Makes position `at + 1`, and says whether it has any items."""
    after = at + 1
    open_set(chart, after, symbol)
    is_plain = True
    for index in range(chart.marks[at - 1].items, chart.marks[at].items):
        item = chart.items[index]
        found = find_edge(automaton, item.state, symbol)
        if found == REFUSED:
            continue
        edge = automaton.edges[found]
        count = item.count + edge.tick
        if item.frame == OPEN or (
            can_finish(automaton, edge.target, count)
            and has_new_ending(automaton, chart, edge.target, item.frame, after)
            and has_words_left(automaton, chart, edge.target, item.seen, 0)
        ):
            add_item(chart, after, edge.target, count, item.seen, item.frame)
            target = automaton.states[edge.target]
            is_plain &= not target.final and target.calls == target.end
    if chart.marks[after].items == chart.marks[at].items:
        return False
    if not is_plain:
        _close(automaton, chart, after)
    return True


@inlined
def scan_plainly(automaton: Automaton, chart: Chart, at: int, symbol: int) -> int:
    """`scan` for the usual case: one item, which meets no call, guard or end of its rule."""
    first = chart.marks[at - 1].items
    if chart.marks[at].items != first + 1:
        return UNKNOWN
    item = chart.items[first]
    found = find_edge(automaton, item.state, symbol)
    if found == REFUSED:
        return DEAD
    edge = automaton.edges[found]
    target = automaton.states[edge.target]
    is_guarded = target.quota < MANY or (
        item.frame != OPEN and automaton.rules[target.rule].counted != 0
    )
    if is_guarded or target.final or target.calls < target.end:
        return UNKNOWN
    open_set(chart, at + 1, symbol)
    add_item(chart, at + 1, edge.target, item.count + edge.tick, item.seen, item.frame)
    return PLAIN


@kernel
def begin(automaton: Automaton, chart: Chart, state: int, frame: int) -> None:
    """Makes position FIRST from one item."""
    origin = chart.marks[FIRST - 1]
    origin.items, origin.frames, origin.links, origin.words = 0, OPEN + 1, 1, 1
    open_set(chart, FIRST, 0)
    add_item(chart, FIRST, state, 0, 0, frame)
    _close(automaton, chart, FIRST)


@inlined
def may_end(automaton: Automaton, chart: Chart, at: int) -> bool:
    for index in range(chart.marks[at - 1].items, chart.marks[at].items):
        item = chart.items[index]
        if (
            item.frame == TOP
            and automaton.states[item.state].final
            and is_within_bounds(automaton, item.state, item.count)
        ):
            return True
    return False


@kernel
def is_accepting(automaton: Automaton, chart: Chart, at: int) -> bool:
    return may_end(automaton, chart, at)


@inlined
def _scan_each(automaton: Automaton, chart: Chart, at: int, symbols: Ints) -> int:
    for offset in range(len(symbols)):
        outcome = scan_plainly(automaton, chart, at + offset, symbols[offset])
        if outcome == DEAD or (
            outcome == UNKNOWN and not scan(automaton, chart, at + offset, symbols[offset])
        ):
            return REFUSED
    return at + len(symbols)


@kernel
def scan_all(automaton: Automaton, chart: Chart, at: int, symbols: Ints) -> int:
    return _scan_each(automaton, chart, at, symbols)


@inlined
def is_end_token(trie: Trie, token: int) -> bool:
    found = False
    for end in trie.ends:
        found |= end == token
    return found


@kernel
def advance(automaton: Automaton, chart: Chart, at: int, trie: Trie, token: int) -> int:
    """The position after `token`, or REFUSED."""
    if is_end_token(trie, token):
        if not may_end(automaton, chart, at):
            return REFUSED
        open_set(chart, at + 1, 0)
        add_item(chart, at + 1, DONE, 0, 0, TOP)
        return at + 1
    spelling = trie.symbols[trie.offsets[token] : trie.offsets[token + 1]]
    return _scan_each(automaton, chart, at, spelling) if len(spelling) else REFUSED
