"""The text that the grammar leaves no choice about."""

from edge_automata.automaton.symbols import TOKEN
from edge_automata.kernels.earley import is_accepting, scan
from edge_automata.kernels.jit import inner, kernel
from edge_automata.kernels.trie import NO_NODE, ROOT, find_child
from edge_automata.tables.layout import Automaton, Chart, Trie

NO_SYMBOL = -1
SEVERAL = -2


@inner
def sole_symbol(automaton: Automaton, chart: Chart, at: int) -> int:
    """The one symbol that leads on from `at`, or NO_SYMBOL, or SEVERAL."""
    sole = NO_SYMBOL
    for item in chart.items[chart.marks[at - 1].items : chart.marks[at].items]:
        state = automaton.states[item.state]
        for edge in automaton.edges[state.edges : state.calls]:
            for symbol in range(edge.low, edge.high + 1):
                if symbol != sole and scan(automaton, chart, at, symbol):
                    if sole != NO_SYMBOL:
                        return SEVERAL
                    sole = symbol
    return sole


@kernel
def spell_forced(automaton: Automaton, chart: Chart, at: int, limit: int) -> tuple[int, bool]:
    """Scans up to `limit` forced bytes. Returns where they end, and whether nothing can follow."""
    for end in range(at, at + limit + 1):
        symbol = sole_symbol(automaton, chart, end)
        if not 0 <= symbol < TOKEN or is_accepting(automaton, chart, end):
            return end, symbol == NO_SYMBOL
        scan(automaton, chart, end, symbol)
    return at + limit, False


@inner
def can_overrun(automaton: Automaton, chart: Chart, at: int, trie: Trie, end: int) -> bool:
    """Whether an allowed token starts at `at` and runs past `end`. The text between is scanned."""
    start = ROOT
    for position in range(at, end):
        start = find_child(trie, start, chart.marks[position + 1].symbol)
        if start == NO_NODE:
            return False
    index = start + 1
    while index < trie.nodes[start].after:
        node = trie.nodes[index]
        if not scan(automaton, chart, at + node.depth - 1, node.symbol):
            index = node.after
        elif node.tokens < node.end:
            return True
        else:
            index += 1
    return False
