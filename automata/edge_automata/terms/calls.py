"""What a product needs to know of the calls between rules, to make as few rules as it can."""

from dataclasses import replace

from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL, TOKEN
from edge_automata.automaton.work import pass_time


def sharing_leaves(rules: list[RuleAutomaton]) -> list[RuleAutomaton]:
    """Of equal rules that call nothing, such as each tool's free string, only one is called."""
    firsts: dict[object, int] = {}
    shared: dict[int, tuple[int, int]] = {}
    for symbol, rule in enumerate(rules, CALL):
        if not rule.callees:
            dfa = (tuple(map(tuple, rule.dfa.edges)), tuple(rule.dfa.finals))
            shape = (dfa, rule.least, rule.most, rule.distinct, rule.role)
            first = firsts.setdefault(shape, symbol)
            shared[symbol] = (first, first)

    def relinked(rule: RuleAutomaton) -> RuleAutomaton:
        edges = [
            sorted({(*shared.get(low, (low, high)), to, tick) for low, high, to, tick in own})
            for own in rule.dfa.edges
        ]
        return replace(rule, dfa=Dfa.from_lists(edges, rule.dfa.finals))

    return [rule if symbol in shared else relinked(rule) for symbol, rule in enumerate(rules, CALL)]


def following_bytes(rules: list[RuleAutomaton]) -> list[list[int]]:
    """The bytes that can come after each rule. Counts are ignored, so there may be too many."""
    # In the order of the callers, what follows a rule reaches all its callees in one round.
    returns = sorted(
        {
            (number, target, low - CALL)
            for number, rule in enumerate(rules)
            for edges in rule.dfa.edges
            for low, _, target, _ in edges
            if low >= CALL
        }
    )
    firsts, follows = [0] * len(rules), [0] * len(rules)  # sets of bytes, as bits

    def next_bytes(number: int, state: int) -> int:
        dfa = rules[number].dfa
        bits = follows[number] if dfa.finals[state] else 0
        for low, high, _, _ in dfa.edges[state]:
            if low >= CALL:
                bits |= firsts[low - CALL]
            elif low < TOKEN:
                bits |= (2 << high) - (1 << low)
        return bits

    before = None
    while before != firsts + follows:
        pass_time(len(rules) + len(returns))
        before = firsts + follows
        for number in reversed(range(len(rules))):
            firsts[number] = next_bytes(number, 0)
        for number, target, callee in returns:
            follows[callee] |= next_bytes(number, target)
    return [[byte for byte in range(256) if bits >> byte & 1] for bits in follows]
