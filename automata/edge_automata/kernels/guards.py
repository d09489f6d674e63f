"""Whether an item can still finish, given its registers, and what that costs."""

from edge_automata.automaton.plan import MANY, NEVER
from edge_automata.kernels.jit import inlined, inner
from edge_automata.tables.layout import Automaton, Chart


@inlined
def planned_move(automaton: Automaton, state: int, count: int) -> tuple[int, int]:
    """The cost and first edge of a way to the rule's end within its bounds; NEVER if none is."""
    rule = automaton.rules[automaton.states[state].rule]
    fewest = max(0, rule.least - count)
    for ticks in range(fewest, min(rule.most - count, fewest + rule.layers) + 1):
        layer = ticks
        if layer >= rule.layers:
            layer = rule.loop + (ticks - rule.loop) % (rule.layers - rule.loop)
        move = automaton.moves[rule.moves + layer * rule.size + state - rule.start]
        if move.cost < NEVER:
            return min(move.cost + ticks - layer, NEVER - 1), move.edge
    return NEVER, 0


@inlined
def can_finish(automaton: Automaton, state: int, count: int) -> bool:
    """The counter's guard. Other rules need none, since their dead states are pruned."""
    if not automaton.rules[automaton.states[state].rule].counted:
        return True
    return planned_move(automaton, state, count)[0] < NEVER


@inlined
def is_within_bounds(automaton: Automaton, state: int, count: int) -> bool:
    rule = automaton.rules[automaton.states[state].rule]
    return bool(rule.least <= count <= rule.most)


@inner
def count_repeats(chart: Chart, frame: int, at: int) -> tuple[int, bool]:
    """How many earlier words start with the frame's text up to `at`, and if one is just that.

    Adds the byte that each of the others has next to `chart.tallies`.
    """
    own = chart.frames[frame]
    length = at - own.start
    starting, equal = 0, False
    seen = own.seen
    while seen:
        word = chart.words[seen]
        earlier = chart.frames[word.frame]
        if earlier.rule == own.rule and word.end - earlier.start >= length:
            same = 0
            while same < length and (
                chart.marks[earlier.start + same + 1].symbol
                == chart.marks[own.start + same + 1].symbol
            ):
                same += 1
            if same == length:
                starting += 1
                if word.end - earlier.start == length:
                    equal = True
                else:
                    chart.tallies[chart.marks[earlier.start + length + 1].symbol & 255] += 1
        seen = word.previous
    return starting, equal


@inlined
def has_new_ending(automaton: Automaton, chart: Chart, state: int, frame: int, at: int) -> bool:
    """The guard inside a distinct rule: some ending from here is not an earlier word's."""
    own = automaton.states[state]
    if own.quota == MANY or not automaton.rules[own.rule].distinct:
        return True
    return bool(count_repeats(chart, frame, at)[0] < own.quota)


@inlined
def has_words_left(automaton: Automaton, chart: Chart, state: int, seen: int, taken: int) -> bool:
    """The guard of its caller: after `seen` and `taken` more words, enough are left to finish."""
    quota = automaton.states[state].quota
    while seen and quota != MANY:
        taken += 1
        seen = chart.words[seen].previous
    return bool(taken < quota)
