"""The bytes that can come directly after each rule."""

from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL, TOKEN


def following_bytes(rules: list[RuleAutomaton]) -> list[list[int]]:
    """For each rule, wherever it is called. Counts are ignored, so there may be too many."""
    returns = {
        (number, target, low - CALL)
        for number, rule in enumerate(rules)
        for edges in rule.dfa.edges
        for low, _, target, _ in edges
        if low >= CALL
    }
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
        before = firsts + follows
        for number in reversed(range(len(rules))):
            firsts[number] = next_bytes(number, 0)
        for number, target, callee in returns:
            follows[callee] |= next_bytes(number, target)
    return [[byte for byte in range(256) if bits >> byte & 1] for bits in follows]
