"""Prevents dead ends around distinct rules, which never match the same text twice.

Distinct rules express unique object keys and array items. Inside one, a prefix stays valid while it
has more suffixes than earlier texts have used. The caller must also not need more texts than exist,
which is the *supply*. If the caller's counter counts just those texts, its upper bound ensures
that. Otherwise each state gets a *quota*: the number of used texts that makes it a dead end.
"""

from collections import deque
from dataclasses import replace

from edge_automata.errors import GrammarError
from edge_automata.fsm.dfa import CALL, Dfa, Edge, PackedDfa, link_incoming_edges
from edge_automata.fsm.minimization import minimize
from edge_automata.fsm.plan import MANY, NEVER, Plan, plan_rules
from edge_automata.fsm.rules import UNBOUNDED, RuleAutomaton
from edge_automata.jit.arrays import NONE, Workspace, allocate_workspace
from edge_automata.jit.dispatch import call_kernel, kernel


def count_suffixes(dfa: Dfa) -> list[int]:
    """Returns how many texts lead from each state to the end, up to `MANY`.

    The DFA must have no dead states.
    """
    workspace = allocate_workspace(6, dfa.size)
    call_kernel(_count_suffixes, dfa.packed, workspace)
    suffixes: list[int] = workspace[0, : dfa.state_count].tolist()
    return suffixes


@kernel
def _count_suffixes(dfa: PackedDfa, workspace: Workspace) -> None:
    suffixes, waiting, ready = workspace[0], workspace[1], workspace[2]
    latest, previous, sources = workspace[3], workspace[4], workspace[5]
    link_incoming_edges(dfa, latest, previous, sources)
    size = 0
    for state in range(len(dfa.finals)):
        suffixes[state] = MANY  # kept by the states that can reach a loop
        waiting[state], ready[size] = dfa.starts[state + 1] - dfa.starts[state], state
        size += waiting[state] == 0
    while size:
        size -= 1
        state = ready[size]
        total = dfa.finals[state]
        for number in range(dfa.starts[state], dfa.starts[state + 1]):
            edge = dfa.edges[number]
            total += (edge.high - edge.low + 1) * suffixes[edge.target]
        suffixes[state] = min(MANY, total)
        number = latest[state]
        while number != NONE:
            ready[size] = source = sources[number]
            waiting[source] -= 1
            size += waiting[source] == 0
            number = previous[number]


def plan_with_guards(rules: list[RuleAutomaton]) -> tuple[list[RuleAutomaton], list[Plan]]:
    """Adds the quotas and bounds that distinct rules need. Returns the rules and their plans."""
    rules = [_add_suffix_quotas(rule) if rule.distinct else rule for rule in rules]
    plans = plan_rules(rules)
    supplies = {CALL + at: rule.quotas[0] for at, rule in enumerate(rules) if rule.distinct}
    while any(supply < MANY for supply in supplies.values()):
        # A key whose value matches nothing cannot be used, which may leave another rule short of
        # keys. So repeat until no more rules become empty.
        dead = sum(plan.cost == NEVER for plan in plans)
        guarded = [
            _limit_to_supply(_prune(rule, plan, plans), supplies)
            if any(rules[callee].distinct for callee in rule.callees)
            else rule
            for rule, plan in zip(rules, plans, strict=True)
        ]
        plans = plan_rules(guarded)
        if sum(plan.cost == NEVER for plan in plans) == dead:
            return guarded, plans
    return rules, plans


def _prune(rule: RuleAutomaton, plan: Plan, plans: list[Plan]) -> RuleAutomaton:
    """Removes the edges after which the rule cannot finish."""

    def can_finish(edge: Edge) -> bool:
        low, _, target, _ = edge
        return plan.alive[target] and (low < CALL or plans[low - CALL].cost < NEVER)

    edges = [list(filter(can_finish, state_edges)) for state_edges in rule.dfa.edges]
    return replace(rule, dfa=Dfa.from_lists(edges, rule.dfa.finals))


def _make_empty(rule: RuleAutomaton) -> RuleAutomaton:
    size = rule.dfa.state_count
    return replace(rule, dfa=Dfa.from_lists([[]] * size, [False] * size))


def _add_suffix_quotas(rule: RuleAutomaton) -> RuleAutomaton:
    dfa = minimize(rule.dfa)
    return replace(rule, dfa=dfa, quotas=count_suffixes(dfa))


def _limit_to_supply(rule: RuleAutomaton, supplies: dict[int, int]) -> RuleAutomaton:
    """Keeps a caller within `supplies`, which maps each distinct call to its number of texts."""
    offers = {
        tuple(edge[0] for edge in edges if edge[0] in supplies) for edges in rule.dfa.edges
    } - {()}
    if not offers:
        return rule
    supply = min(sum(supplies[symbol] for symbol in offer) for offer in offers)
    ticked = {edge[0] for edges in rule.dfa.edges for edge in edges if edge[3]}
    counts_only_texts = ticked <= supplies.keys()
    if counts_only_texts and rule.least > sum(supplies[symbol] for symbol in ticked):
        return _make_empty(rule)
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
            return _add_caller_quotas(rule, supplies, supply)
    raise GrammarError(
        f"only {supply:,} different keys or items exist here, and that limit cannot be "
        "enforced together with the other bounds; list them one by one, or drop a bound",
        rule.place,
    )


def _add_caller_quotas(rule: RuleAutomaton, supplies: dict[int, int], supply: int) -> RuleAutomaton:
    incoming: list[list[tuple[int, bool]]] = [[] for _ in rule.dfa.edges]
    for state, edges in enumerate(rule.dfa.edges):
        for low, _, target, _ in edges:
            incoming[target].append((state, low in supplies))
    needed = [0 if final else MANY for final in rule.dfa.finals]  # the fewest texts to finish
    pending = deque(state for state, final in enumerate(rule.dfa.finals) if final)
    while pending:
        state = pending.popleft()
        for source, takes_text in incoming[state]:
            if needed[state] + takes_text < needed[source]:
                needed[source] = needed[state] + takes_text
                pending.append(source)
    if needed[0] > supply:
        return _make_empty(rule)
    # A state whose call returns to such a state also gets a quota, so that masks check it.
    is_guarded = [
        needs or any(low >= CALL and needed[target] for low, _, target, _ in edges)
        for needs, edges in zip(needed, rule.dfa.edges, strict=True)
    ]
    quotas = [
        max(0, supply + 1 - needs) if guarded else MANY
        for needs, guarded in zip(needed, is_guarded, strict=True)
    ]
    return replace(rule, quotas=quotas)
