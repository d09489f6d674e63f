"""The minimal automaton of a list of texts, built straight from their sorted order.

Once a text leaves the path of the one before it, the rest of that path can gain no edge. So its
states are final in shape, and each is merged with any equal state that exists.
"""

from collections.abc import Iterable

import numpy as np

from edge_automata.automaton import register
from edge_automata.automaton.algebra import Dfa, Packed, add_edge, add_state, build
from edge_automata.automaton.scratch import LOW_HALF, NONE, Lanes, fill
from edge_automata.automaton.work import Work
from edge_automata.kernels.jit import inner, kernel
from edge_automata.tables.layout import Ints

_OPEN, _BASES, _SHAPES = range(3)


def catalog_dfa(texts: Iterable[str]) -> Dfa:
    ordered = sorted(texts)
    symbols = np.frombuffer("".join(ordered).encode("utf-32-le", "surrogatepass"), "<i4")
    lengths = np.fromiter(map(len, ordered), np.int32, len(ordered))
    room = len(symbols) + len(lengths)
    return build(_catalog, (symbols, lengths), _SHAPES + register.LANES, room, Work(""))


@kernel
def _catalog(
    symbols: Ints, lengths: Ints, out: Packed, lanes: Lanes, limit: int
) -> tuple[int, int]:
    """A state's shape is whether it is final, and then `symbol << 32 | target` for each edge.

    The shapes along the previous text lie in `_OPEN`, that at each depth from its `_BASES` on.
    """
    path, bases, shapes = lanes[_OPEN], lanes[_BASES], lanes[_SHAPES:]
    register.clear(shapes)
    path[0] = bases[0] = depth = first = 0
    top = 1
    for number in range(len(lengths) + 1):
        length = lengths[number] if number < len(lengths) else 0
        previous, shared = first - depth, 0
        while shared < min(depth, length) and symbols[previous + shared] == symbols[first + shared]:
            shared += 1
        while depth > shared:
            target = _close(shapes, path, bases[depth], top)
            path[bases[depth]] = symbols[previous + depth - 1] << 32 | target
            top = bases[depth] + 1
            depth -= 1
        while depth < length:
            depth += 1
            bases[depth], path[top] = top, 0
            top += 1
        path[bases[depth]] |= number < len(lengths)
        first += length
    return _write(shapes, _close(shapes, path, 0, top), path, bases, out), 0


@inner
def _close(shapes: Lanes, path: Lanes, base: int, top: int) -> int:
    for index in range(base, top):
        register.add(shapes, path[index])
    return register.close(shapes)


@inner
def _write(shapes: Lanes, root: int, kept: Lanes, numbers: Lanes, out: Packed) -> int:
    """Breadth first, since the rows of the first states are the ones worked out ahead."""
    fill(numbers, root, NONE)
    kept[0], size = root, 1
    for state in range(root + 1):
        first = register.start(shapes, kept[state])
        add_state(out, state, shapes[register.ITEMS, first])
        for index in range(first + 1, register.start(shapes, kept[state] + 1)):
            edge = shapes[register.ITEMS, index]
            target = edge & LOW_HALF
            if numbers[target] == NONE:
                numbers[target], kept[size] = size, target
                size += 1
            add_edge(out, state, edge >> 32, edge >> 32, numbers[target], 0)
    return size
