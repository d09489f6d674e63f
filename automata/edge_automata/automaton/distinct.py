"""What keeps distinct rules, which never repeat a text, free of dead ends.

Inside such a rule, a prefix is alive while it has more endings than earlier texts have used up.
Its caller must not ask for more texts than there are, which its counter sees to.
"""

from dataclasses import replace

from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.minimize import minimize
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL
from edge_automata.errors import GrammarError

MANY = 1 << 22
"""More texts than one answer can use up."""


def count_endings(dfa: Dfa) -> list[int]:
    """For each state of a pruned automaton, how many texts finish from it, up to `MANY`."""
    sources: list[list[int]] = [[] for _ in dfa.edges]
    for state, edges in enumerate(dfa.edges):
        for edge in edges:
            sources[edge[2]].append(state)
    endings = [MANY] * len(dfa.edges)  # stays so for the states that reach a loop
    waiting = [len(edges) for edges in dfa.edges]
    ready = [state for state, count in enumerate(waiting) if count == 0]
    for state in ready:
        onward = sum((high - low + 1) * endings[to] for low, high, to, _ in dfa.edges[state])
        endings[state] = min(MANY, dfa.finals[state] + onward)
        for source in sources[state]:
            waiting[source] -= 1
            if waiting[source] == 0:
                ready.append(source)
    return endings


def limit_distinct_calls(rules: list[RuleAutomaton]) -> list[RuleAutomaton]:
    rules = [replace(rule, dfa=minimize(rule.dfa)) if rule.distinct else rule for rule in rules]
    supplies = {
        CALL + number: count_endings(rule.dfa)[0]
        for number, rule in enumerate(rules)
        if rule.distinct and not rule.dfa.is_empty
    }
    if all(supply == MANY for supply in supplies.values()):
        return rules
    return [_limited(rule, supplies) for rule in rules]


def _limited(rule: RuleAutomaton, supplies: dict[int, int]) -> RuleAutomaton:
    offers = {
        tuple(edge[0] for edge in edges if edge[0] in supplies) for edges in rule.dfa.edges
    } - {()}
    totals = [sum(supplies[symbol] for symbol in offer) for offer in offers]
    if all(total >= MANY for total in totals):
        return rule
    supply = min(totals)
    kinds = {(edge[0] in supplies, edge[3]) for edges in rule.dfa.edges for edge in edges}
    if (True, 0) not in kinds and rule.most <= supply:
        return rule
    if len(offers) == 1 and (False, 1) not in kinds:
        if (True, 0) not in kinds:
            return replace(rule, most=supply)
        if (True, 1) not in kinds:
            ticking = [
                [(low, high, to, int(low in supplies)) for low, high, to, _ in edges]
                for edges in rule.dfa.edges
            ]
            most = supply if rule.least == 0 else -1
            return replace(rule, dfa=Dfa(ticking, rule.dfa.finals), most=most)
    raise GrammarError(
        f"only {supply:,} different keys or items exist here, and running out of them cannot be "
        "tracked beside the other bounds; list them one by one, or drop a bound",
        rule.place,
    )
