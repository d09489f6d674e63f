"""Working out a row from that of a *model*: a state of the same rule with mostly the same edges.

Inside any key but the declared ones, each prefix of a declared key is a state that allows nearly
every token. Only the tokens that start with a byte on which it leaves the model are walked.
"""

from typing import Any

from edge_automata.kernels.bits import allow, forbid
from edge_automata.kernels.earley import REFUSED, begin, find_edge
from edge_automata.kernels.jit import inlined, kernel
from edge_automata.kernels.trie import ROOT
from edge_automata.kernels.walk import note, walk_nodes
from edge_automata.tables.layout import OPEN, SPARSE, Automaton, Chart, Ints, Records, Trie


@inlined
def _target(automaton: Automaton, state: int, symbol: int) -> int:
    edge = find_edge(automaton, state, symbol)
    return REFUSED if edge == REFUSED else int(automaton.edges[edge].target)


@kernel
def vary(
    automaton: Automaton,
    chart: Chart,
    trie: Trie,
    states: tuple[int, int],
    inherited: Records,
    mask: Ints,
    finds: Records,
) -> int:
    """As `walk` from the root, for the first of `states`; the second is its model.

    The tokens that are beyond doubt go into `mask`, which holds the model's at first. `inherited`
    are the model's other finds. Neither state has calls or a guard, and their rule has no ticks.
    """
    state, model = states
    begin(automaton, chart, state, OPEN)
    size = known = 0
    child = ROOT + 1
    while child < len(trie.nodes):
        node = trie.nodes[child]
        is_alike = _target(automaton, state, node.symbol) == _target(automaton, model, node.symbol)
        while known < len(inherited) and _comes_under(trie, inherited[known], child):
            if is_alike:
                old = inherited[known]
                size = note(finds, size, (old.kind, old.doubtful, 0, old.state, old.number))
            known += 1
        if not is_alike:
            for token in trie.tokens[node.tokens : trie.nodes[node.after - 1].end]:
                forbid(mask, token)
            size = walk_nodes(automaton, chart, trie, child, node.after, finds, size)
        child = node.after
    if size > len(finds):
        return size
    kept = 0
    for find in finds[:size]:
        if find.kind == SPARSE and not find.doubtful:
            allow(mask, find.number)
        else:
            kept = note(finds, kept, (find.kind, find.doubtful, 0, find.state, find.number))
    return kept


@inlined
def _comes_under(trie: Trie, find: Any, child: int) -> bool:
    """For a find that lies under no earlier child of the root."""
    if find.kind == SPARSE:
        return bool(trie.symbols[trie.offsets[find.number]] == trie.nodes[child].symbol)
    return bool(find.number < trie.nodes[child].after)
