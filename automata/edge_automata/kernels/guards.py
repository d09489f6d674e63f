"""The *guards*: checks that an Earley item can still finish, which a DFA alone cannot make.

One guard checks the item's counter against its rule's bounds. The others check that distinct rules
have unused texts left (see `fsm.distinct`).
"""

from edge_automata.fsm.plan import MANY, NEVER
from edge_automata.jit.dispatch import inlined, inner
from edge_automata.kernels.layout import Automaton, Chart


@inner
def get_planned_move(automaton: Automaton, state: int, count: int) -> tuple[int, int]:
    """Returns the cost and first edge of a path that ends the rule within its bounds.

    The cost is NEVER if there is no such path.
    """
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
    """Whether the rule can end within its bounds. Without a counter, every kept state can."""
    if not automaton.rules[automaton.states[state].rule].counted:
        return True
    return get_planned_move(automaton, state, count)[0] < NEVER


@inlined
def is_within_bounds(automaton: Automaton, state: int, count: int) -> bool:
    rule = automaton.rules[automaton.states[state].rule]
    return bool(rule.least <= count <= rule.most)


@inner
def count_repeats(chart: Chart, frame: int, at: int) -> tuple[int, bool]:
    """Compares the frame's text up to `at` with the earlier texts of the same distinct rule.

    Returns how many of them start with it, and whether one equals it. For each longer one, counts
    its next byte in `chart.byte_counts`.
    """
    current = chart.frames[frame]
    length = at - current.start
    starting, equal = 0, False
    seen = current.seen
    while seen:
        text = chart.texts[seen]
        earlier = chart.frames[text.frame]
        if earlier.rule == current.rule and text.end - earlier.start >= length:
            same = 0
            while same < length and (
                chart.sets[earlier.start + same + 1].symbol
                == chart.sets[current.start + same + 1].symbol
            ):
                same += 1
            if same == length:
                starting += 1
                if text.end - earlier.start == length:
                    equal = True
                else:
                    chart.byte_counts[min(chart.sets[earlier.start + length + 1].symbol, 256)] += 1
        seen = text.previous
    return starting, equal


@inlined
def has_unused_suffix(automaton: Automaton, chart: Chart, state: int, frame: int, at: int) -> bool:
    """Whether a distinct rule can finish from `state` with a text that is not used yet."""
    current = automaton.states[state]
    if current.quota == MANY or not automaton.rules[current.rule].distinct:
        return True
    return bool(count_repeats(chart, frame, at)[0] < current.quota)


@inlined
def has_texts_left(automaton: Automaton, chart: Chart, state: int, seen: int, taken: int) -> bool:
    """Whether a caller of distinct rules can finish after using `seen` and `taken` more texts."""
    quota = automaton.states[state].quota
    while seen and quota != MANY:
        taken += 1
        seen = chart.texts[seen].previous
    return bool(taken < quota)
