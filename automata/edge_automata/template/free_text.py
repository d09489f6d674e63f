"""Text that runs up to the first occurrence of a stop.

A node of the graph is the length of the longest start of the stop that the text so far ends with.
"""

from edge_automata import ir, ranges


def text_before(stop: str, is_line: bool) -> ir.Expr:
    """The texts that, with `stop` after them, hold it only there. Each character ticks."""
    barred = "\n" if is_line else ""
    others = ranges.complement(ranges.of_letters(stop + barred))
    nodes = range(len(stop) or 1)
    edges: list[tuple[int, ir.Expr, int]] = []
    for node in nodes:
        edges.append((node, ir.seq(ir.Chars(others), ir.Tick()), 0))
        for char in sorted(set(stop) - set(barred)):
            if (target := _overlap(stop[:node] + char, stop)) < len(stop):
                edges.append((node, ir.seq(ir.Text(char), ir.Tick()), target))
    finals = [node for node in nodes if (stop[:node] + stop).index(stop) == node]
    return ir.Graph(tuple(edges), tuple(finals))


def _overlap(text: str, stop: str) -> int:
    return max(size for size in range(len(text) + 1) if text.endswith(stop[:size]))
