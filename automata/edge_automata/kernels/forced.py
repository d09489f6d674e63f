"""Finds forced text, where the grammar allows only one continuation (jump-forward decoding)."""

from edge_automata.fsm.dfa import TOKEN
from edge_automata.jit.arrays import Ints
from edge_automata.jit.dispatch import inner, kernel
from edge_automata.kernels.earley import REFUSED, is_accepting, open_set, scan, scan_all
from edge_automata.kernels.layout import Automaton, Chart, Trie
from edge_automata.kernels.trie import NO_NODE, ROOT, find_child
from edge_automata.kernels.witness import write_witness

_NO_SYMBOL = -1
_SEVERAL = -2

_MAX_FORCED_BYTES = 4096
"""The most forced bytes that one call of `follow` scans."""


@inner
def _find_only_symbol(automaton: Automaton, chart: Chart, at: int) -> int:
    """Returns the one symbol that is allowed at `at`, or else `_NO_SYMBOL` or `_SEVERAL`."""
    only = _NO_SYMBOL
    for item in chart.items[chart.sets[at - 1].items : chart.sets[at].items]:
        state = automaton.states[item.state]
        for edge in automaton.edges[state.edges : state.calls]:
            for symbol in range(edge.low, edge.high + 1):
                if symbol != only and scan(automaton, chart, at, symbol):
                    if only != _NO_SYMBOL:
                        return _SEVERAL
                    only = symbol
    return only


@kernel
def scan_forced(automaton: Automaton, chart: Chart, at: int, limit: int) -> tuple[int, bool]:
    """Scans up to `limit` forced bytes. Returns their end, and whether nothing can follow."""
    for end in range(at, at + limit + 1):
        symbol = _find_only_symbol(automaton, chart, end)
        if not 0 <= symbol < TOKEN or is_accepting(automaton, chart, end):
            return end, symbol == _NO_SYMBOL
        scan(automaton, chart, end, symbol)
    return at + limit, False


@inner
def can_overrun(automaton: Automaton, chart: Chart, at: int, trie: Trie, end: int) -> bool:
    """Whether an allowed token starts at `at` and runs past `end`, up to which text is scanned."""
    start = ROOT
    for position in range(at, end):
        start = find_child(trie, start, chart.sets[position + 1].symbol)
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


@kernel
def follow(
    automaton: Automaton, chart: Chart, at: int, symbols: Ints, next_bytes: Ints
) -> tuple[int, int, int]:
    """Scans `symbols` and the forced text after them, and lists the allowed bytes in `next_bytes`.

    Returns the position reached or REFUSED, the number of bytes listed (at most `len(next_bytes)`),
    and the first symbol of a short completion, which is -1 if the answer may end.
    """
    at = scan_all(automaton, chart, at, symbols)
    if at == REFUSED:
        return REFUSED, 0, -1
    at, _ = scan_forced(automaton, chart, at, _MAX_FORCED_BYTES)
    size = 0
    for symbol in range(256):
        if size < len(next_bytes) and scan(automaton, chart, at, symbol):
            next_bytes[size] = symbol
            size += 1
    open_set(chart, at + 1, -1)
    write_witness(automaton, chart, at, 0)
    return at, size, int(chart.sets[at + 1].symbol)
