"""What keeps distinct rules, which never repeat a text, free of dead ends.

Inside such a rule, a prefix is alive while it has more endings than earlier texts have used up.
Its caller must not ask for more texts than there are. Its counter sees to that where it counts
just those texts; otherwise each of its states is alive while enough texts are left to finish.
"""

from collections import deque
from dataclasses import replace

from edge_automata.automaton.algebra import Dfa, Edge, Packed, chain_arrivals
from edge_automata.automaton.minimize import minimize
from edge_automata.automaton.plan import MANY, NEVER, Plan, plan_rules
from edge_automata.automaton.rules import UNBOUNDED, RuleAutomaton
from edge_automata.automaton.scratch import NONE, Lanes, call, new_lanes
from edge_automata.automaton.symbols import CALL
from edge_automata.errors import GrammarError
from edge_automata.kernels.jit import kernel


def count_endings(dfa: Dfa) -> list[int]:
    """For each state of a pruned automaton, how many texts finish from it, up to `MANY`."""
    lanes = new_lanes(6, dfa.size)
    call(_count_endings, dfa.packed, lanes)
    endings: list[int] = lanes[0, : dfa.state_count].tolist()
    return endings


@kernel
def _count_endings(dfa: Packed, lanes: Lanes) -> None:
    endings, waiting, ready = lanes[0], lanes[1], lanes[2]
    latest, previous, sources = lanes[3], lanes[4], lanes[5]
    chain_arrivals(dfa, latest, previous, sources)
    size = 0
    for state in range(len(dfa.finals)):
        endings[state] = MANY  # stays so for the states that reach a loop
        waiting[state], ready[size] = dfa.starts[state + 1] - dfa.starts[state], state
        size += waiting[state] == 0
    while size:
        size -= 1
        state = ready[size]
        total = dfa.finals[state]
        for number in range(dfa.starts[state], dfa.starts[state + 1]):
            edge = dfa.edges[number]
            total += (edge.high - edge.low + 1) * endings[edge.target]
        endings[state] = min(MANY, total)
        number = latest[state]
        while number != NONE:
            ready[size] = source = sources[number]
            waiting[source] -= 1
            size += waiting[source] == 0
            number = previous[number]


def plan_with_guards(rules: list[RuleAutomaton]) -> tuple[list[RuleAutomaton], list[Plan]]:
    """The rules with their guards, and a plan for each."""
    rules = [_with_endings(rule) if rule.distinct else rule for rule in rules]
    plans = plan_rules(rules)
    supplies = {CALL + at: rule.quotas[0] for at, rule in enumerate(rules) if rule.distinct}
    while any(supply < MANY for supply in supplies.values()):
        # A key whose value matches nothing is no supply, and a rule short of keys matches nothing.
        dead = sum(plan.cost == NEVER for plan in plans)
        guarded = [
            _within_supply(_pruned(rule, plan, plans), supplies)
            if any(rules[callee].distinct for callee in rule.callees)
            else rule
            for rule, plan in zip(rules, plans, strict=True)
        ]
        plans = plan_rules(guarded)
        if sum(plan.cost == NEVER for plan in plans) == dead:
            return guarded, plans
    return rules, plans


def _pruned(rule: RuleAutomaton, plan: Plan, plans: list[Plan]) -> RuleAutomaton:
    def leads_on(edge: Edge) -> bool:
        low, _, target, _ = edge
        return plan.alive[target] and (low < CALL or plans[low - CALL].cost < NEVER)

    edges = [list(filter(leads_on, own)) for own in rule.dfa.edges]
    return replace(rule, dfa=Dfa.from_lists(edges, rule.dfa.finals))


def _impossible(rule: RuleAutomaton) -> RuleAutomaton:
    size = rule.dfa.state_count
    return replace(rule, dfa=Dfa.from_lists([[]] * size, [False] * size))


def _with_endings(rule: RuleAutomaton) -> RuleAutomaton:
    dfa = minimize(rule.dfa)
    return replace(rule, dfa=dfa, quotas=count_endings(dfa))


def _within_supply(rule: RuleAutomaton, supplies: dict[int, int]) -> RuleAutomaton:
    offers = {
        tuple(edge[0] for edge in edges if edge[0] in supplies) for edges in rule.dfa.edges
    } - {()}
    if not offers:
        return rule
    supply = min(sum(supplies[symbol] for symbol in offer) for offer in offers)
    ticked = {edge[0] for edges in rule.dfa.edges for edge in edges if edge[3]}
    counts_only_texts = ticked <= supplies.keys()
    if counts_only_texts and rule.least > sum(supplies[symbol] for symbol in ticked):
        return _impossible(rule)
    if supply >= MANY:
        return rule
    counts_every_text = all(
        edge[3] for edges in rule.dfa.edges for edge in edges if edge[0] in supplies
    )
    if counts_every_text and rule.most <= supply:
        return rule
    if len(offers) == 1 and counts_only_texts:
        if counts_every_text:
            return replace(rule, most=supply)
        if rule.most == UNBOUNDED:
            return _with_quotas(rule, supplies, supply)
    raise GrammarError(
        f"only {supply:,} different keys or items exist here, and running out of them cannot be "
        "tracked beside the other bounds; list them one by one, or drop a bound",
        rule.place,
    )


def _with_quotas(rule: RuleAutomaton, supplies: dict[int, int], supply: int) -> RuleAutomaton:
    arrivals: list[list[tuple[int, bool]]] = [[] for _ in rule.dfa.edges]
    for state, edges in enumerate(rule.dfa.edges):
        for low, _, target, _ in edges:
            arrivals[target].append((state, low in supplies))
    owed = [0 if final else MANY for final in rule.dfa.finals]  # the fewest texts that finish
    pending = deque(state for state, final in enumerate(rule.dfa.finals) if final)
    while pending:
        state = pending.popleft()
        for source, takes_text in arrivals[state]:
            if owed[state] + takes_text < owed[source]:
                owed[source] = owed[state] + takes_text
                pending.append(source)
    if owed[0] > supply:
        return _impossible(rule)
    # A state that only calls on to an owing one gets a quota too, so that masks know to check it.
    is_guarded = [
        owes or any(low >= CALL and owed[target] for low, _, target, _ in edges)
        for owes, edges in zip(owed, rule.dfa.edges, strict=True)
    ]
    quotas = [
        max(0, supply + 1 - owes) if guarded else MANY
        for owes, guarded in zip(owed, is_guarded, strict=True)
    ]
    return replace(rule, quotas=quotas)
