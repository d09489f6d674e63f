"""An Earley parser over the rules' DFAs, which advances the chart by one symbol or token.

Invariant: every item in a set can still finish, taking its callers and guards into account. So a
text is a valid prefix exactly when its set is not empty.

Predicting a nullable rule also steps over the call, as Aycock and Horspool do. So a frame never
needs to be completed at the position where it starts.
"""

from edge_automata.fsm.dfa import CALL
from edge_automata.fsm.plan import MANY, NEVER
from edge_automata.jit.arrays import Ints
from edge_automata.jit.dispatch import inlined, inner, kernel
from edge_automata.kernels.chart import ChartFull
from edge_automata.kernels.guards import (
    can_finish,
    count_repeats,
    get_planned_move,
    has_texts_left,
    has_unused_suffix,
    is_within_bounds,
)
from edge_automata.kernels.layout import (
    DONE,
    FIRST,
    OPEN_FRAME,
    PAST_SYMBOLS,
    ROOT_FRAME,
    Automaton,
    Chart,
    Trie,
)

REFUSED = -1
"""Returned instead of a position or an edge when the grammar does not allow the input."""

NO_ITEM, ONE_ITEM, NEEDS_SCAN = range(3)
"""The results of `scan_fast`: rejected, accepted, or undecided until `scan` is called."""


@inlined
def open_set(chart: Chart, at: int, symbol: int) -> None:
    """Starts an empty set at position `at`, which is reached by `symbol`."""
    if at >= len(chart.sets):
        raise ChartFull("sets")
    before, earley_set = chart.sets[at - 1], chart.sets[at]
    earley_set.symbol = symbol
    earley_set.items, earley_set.frames = before.items, before.frames
    earley_set.links, earley_set.texts = before.links, before.texts


@inlined
def add_item(chart: Chart, at: int, state: int, count: int, seen: int, frame: int) -> None:
    earley_set = chart.sets[at]
    for index in range(chart.sets[at - 1].items, earley_set.items):
        item = chart.items[index]
        if (
            item.state == state
            and item.frame == frame
            and item.count == count
            and item.seen == seen
        ):
            return
    if earley_set.items == len(chart.items):
        raise ChartFull("items")
    item = chart.items[earley_set.items]
    item.state, item.count, item.seen, item.frame = state, count, seen, frame
    earley_set.items += 1


@inner
def add_frame(chart: Chart, at: int, rule: int, seen: int) -> int:
    earley_set = chart.sets[at]
    if earley_set.frames == len(chart.frames):
        raise ChartFull("frames")
    frame = chart.frames[earley_set.frames]
    frame.rule, frame.start, frame.seen = rule, at, seen
    frame.links, frame.best, frame.cost = 0, 0, NEVER
    earley_set.frames += 1
    return int(earley_set.frames - 1)


@inner
def add_link(
    automaton: Automaton, chart: Chart, at: int, callee: int, to: tuple[int, int, int, int]
) -> None:
    """Records that when frame `callee` completes, parsing continues with the item `to`."""
    earley_set, frame = chart.sets[at], chart.frames[callee]
    if earley_set.links == len(chart.links):
        raise ChartFull("links")
    link = chart.links[earley_set.links]
    link.state, link.count, link.seen, link.frame = to
    link.previous = frame.links
    frame.links = earley_set.links
    cost = min(
        get_planned_move(automaton, to[0], to[1])[0] + chart.frames[link.frame].cost, NEVER - 1
    )
    if cost < frame.cost:
        frame.cost, frame.best = cost, earley_set.links
    earley_set.links += 1


@inner
def add_seen_text(chart: Chart, at: int, frame: int) -> int:
    """Records the text from the frame's start to `at` as used, and returns its index."""
    earley_set = chart.sets[at]
    if earley_set.texts == len(chart.texts):
        raise ChartFull("texts")
    text = chart.texts[earley_set.texts]
    text.frame, text.end, text.previous = frame, at, chart.frames[frame].seen
    earley_set.texts += 1
    return int(earley_set.texts - 1)


@inlined
def _bisect_edges(automaton: Automaton, state: int, symbol: int) -> int:
    """Returns the state's first edge that does not end below `symbol`, or else its first call."""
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
    found = _bisect_edges(automaton, state, symbol)
    is_own = found < automaton.states[state].calls and automaton.edges[found].low <= symbol
    return found if is_own else REFUSED


@inner
def find_next_symbol(automaton: Automaton, chart: Chart, at: int, symbol: int) -> int:
    """Returns the lowest symbol above `symbol` that any item has an edge for, or PAST_SYMBOLS."""
    lowest = PAST_SYMBOLS
    for index in range(chart.sets[at - 1].items, chart.sets[at].items):
        state = chart.items[index].state
        found = _bisect_edges(automaton, state, symbol + 1)
        if found < automaton.states[state].calls:
            lowest = min(lowest, max(automaton.edges[found].low, symbol + 1))
    return lowest


@inner
def _predict(automaton: Automaton, chart: Chart, at: int, caller: int, call: int) -> None:
    item, edge = chart.items[caller], automaton.edges[call]
    count = item.count + edge.tick
    number = edge.low - CALL
    rule = automaton.rules[number]
    if item.frame != OPEN_FRAME and not (
        can_finish(automaton, edge.target, count)
        and has_texts_left(automaton, chart, edge.target, item.seen, rule.distinct)
    ):
        return
    seen = item.seen * rule.distinct
    frame = chart.sets[at - 1].frames
    while frame < chart.sets[at].frames and (
        chart.frames[frame].rule != number or chart.frames[frame].seen != seen
    ):
        frame += 1
    if frame == chart.sets[at].frames:
        add_frame(chart, at, number, seen)
        if has_unused_suffix(automaton, chart, rule.start, frame, at):
            add_item(chart, at, rule.start, 0, 0, frame)
    add_link(automaton, chart, at, frame, (edge.target, count, item.seen, item.frame))
    if rule.nullable:
        add_item(chart, at, edge.target, count, item.seen, item.frame)


@inner
def _complete(automaton: Automaton, chart: Chart, at: int, frame: int) -> None:
    text = 0
    if automaton.rules[chart.frames[frame].rule].distinct:
        if count_repeats(chart, frame, at)[1]:
            return
        text = add_seen_text(chart, at, frame)
    index = chart.frames[frame].links
    while index:
        link = chart.links[index]
        add_item(chart, at, link.state, link.count, text if text else link.seen, link.frame)
        index = link.previous


@inner
def _close(automaton: Automaton, chart: Chart, at: int) -> None:
    """Predicts and completes until the set at `at` gains no more items."""
    index = chart.sets[at - 1].items
    while index < chart.sets[at].items:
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
    """Builds the set at `at + 1` by reading `symbol`. Returns whether the symbol is allowed."""
    after = at + 1
    open_set(chart, after, symbol)
    is_closed = True
    for index in range(chart.sets[at - 1].items, chart.sets[at].items):
        item = chart.items[index]
        found = find_edge(automaton, item.state, symbol)
        if found == REFUSED:
            continue
        edge = automaton.edges[found]
        count = item.count + edge.tick
        if item.frame == OPEN_FRAME or (
            can_finish(automaton, edge.target, count)
            and has_unused_suffix(automaton, chart, edge.target, item.frame, after)
            and has_texts_left(automaton, chart, edge.target, item.seen, 0)
        ):
            add_item(chart, after, edge.target, count, item.seen, item.frame)
            target = automaton.states[edge.target]
            is_closed &= not target.final and target.calls == target.end
    if chart.sets[after].items == chart.sets[at].items:
        return False
    if not is_closed:
        _close(automaton, chart, after)
    return True


@inlined
def scan_fast(automaton: Automaton, chart: Chart, at: int, symbol: int) -> int:
    """Scans in the common case: one item, which meets no call, guard or final state."""
    first = chart.sets[at - 1].items
    if chart.sets[at].items != first + 1:
        return NEEDS_SCAN
    item = chart.items[first]
    found = find_edge(automaton, item.state, symbol)
    if found == REFUSED:
        return NO_ITEM
    edge = automaton.edges[found]
    target = automaton.states[edge.target]
    is_guarded = target.quota < MANY or (
        item.frame != OPEN_FRAME and automaton.rules[target.rule].counted != 0
    )
    if is_guarded or target.final or target.calls < target.end:
        return NEEDS_SCAN
    open_set(chart, at + 1, symbol)
    add_item(chart, at + 1, edge.target, item.count + edge.tick, item.seen, item.frame)
    return ONE_ITEM


@kernel
def begin(automaton: Automaton, chart: Chart, state: int, frame: int) -> None:
    """Resets the chart, and builds the set at position FIRST from one item."""
    origin = chart.sets[FIRST - 1]
    origin.items, origin.frames, origin.links, origin.texts = 0, OPEN_FRAME + 1, 1, 1
    open_set(chart, FIRST, 0)
    add_item(chart, FIRST, state, 0, 0, frame)
    _close(automaton, chart, FIRST)


@inner
def may_end(automaton: Automaton, chart: Chart, at: int) -> bool:
    for index in range(chart.sets[at - 1].items, chart.sets[at].items):
        item = chart.items[index]
        if (
            item.frame == ROOT_FRAME
            and automaton.states[item.state].final
            and is_within_bounds(automaton, item.state, item.count)
        ):
            return True
    return False


@kernel
def is_accepting(automaton: Automaton, chart: Chart, at: int) -> bool:
    return may_end(automaton, chart, at)


@inner
def _scan_each(automaton: Automaton, chart: Chart, at: int, symbols: Ints) -> int:
    for offset in range(len(symbols)):
        outcome = scan_fast(automaton, chart, at + offset, symbols[offset])
        if outcome == NO_ITEM or (
            outcome == NEEDS_SCAN and not scan(automaton, chart, at + offset, symbols[offset])
        ):
            return REFUSED
    return at + len(symbols)


@kernel
def scan_all(automaton: Automaton, chart: Chart, at: int, symbols: Ints) -> int:
    """Returns the position after `symbols`, or REFUSED."""
    return _scan_each(automaton, chart, at, symbols)


@inlined
def is_end_token(trie: Trie, token: int) -> bool:
    found = False
    for end in trie.ends:
        found |= end == token
    return found


@kernel
def advance(automaton: Automaton, chart: Chart, at: int, trie: Trie, token: int) -> int:
    """Returns the position after `token`, or REFUSED."""
    if is_end_token(trie, token):
        if not may_end(automaton, chart, at):
            return REFUSED
        open_set(chart, at + 1, 0)
        add_item(chart, at + 1, DONE, 0, 0, ROOT_FRAME)
        return at + 1
    spelling = trie.symbols[trie.offsets[token] : trie.offsets[token + 1]]
    return _scan_each(automaton, chart, at, spelling) if len(spelling) else REFUSED
