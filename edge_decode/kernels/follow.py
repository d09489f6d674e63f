"""Following a guessed text through the grammar, to the next point of choice."""

from edge_automata.kernels.earley import REFUSED, open_set, scan, scan_all
from edge_automata.kernels.forced import spell_forced
from edge_automata.kernels.jit import kernel
from edge_automata.kernels.witness import spell_witness
from edge_automata.tables.layout import Automaton, Chart, Ints

_FORCED = 4096
"""The most forced bytes that one call takes."""


@kernel
def follow(
    automaton: Automaton, chart: Chart, at: int, symbols: Ints, ways: Ints
) -> tuple[int, int, int]:
    """Scans `symbols` and the text forced after them, and lists in `ways` what may come next.

    Returns the position reached, or REFUSED; how many bytes it listed, which stops at `len(ways)`;
    and the first symbol of the witness, or -1 where the answer may end.
    """
    at = scan_all(automaton, chart, at, symbols)
    if at == REFUSED:
        return REFUSED, 0, -1
    at, _ = spell_forced(automaton, chart, at, _FORCED)
    size = 0
    for symbol in range(256):
        if size < len(ways) and scan(automaton, chart, at, symbol):
            ways[size] = symbol
            size += 1
    open_set(chart, at + 1, -1)
    spell_witness(automaton, chart, at, 0)
    return at, size, int(chart.marks[at + 1].symbol)
