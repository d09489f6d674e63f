"""Builds the minimal DFA of a list of strings directly, by Daciuk's algorithm for sorted input.

Once a string leaves the path of the previous one, the rest of that path can gain no more edges.
Each of those states is then merged with an equal state, if one exists.
"""

from collections.abc import Iterable

import numpy as np

from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.fsm.dfa import Dfa, PackedDfa, add_edge, add_state, build_dfa
from edge_automata.jit import interner
from edge_automata.jit.arrays import LOW_HALF, NONE, Buffer, Ints, Workspace, fill
from edge_automata.jit.dispatch import inner, kernel

_PATH, _BASES, _SIGNATURES = range(3)


def build_literal_dfa(texts: Iterable[str]) -> Dfa:
    ordered = sorted(texts)
    symbols = np.frombuffer("".join(ordered).encode("utf-32-le", "surrogatepass"), "<i4")
    lengths = np.fromiter(map(len, ordered), np.int32, len(ordered))
    capacity = len(symbols) + len(lengths)
    return build_dfa(
        _build_from_sorted,
        (symbols, lengths),
        _SIGNATURES + interner.BUFFER_COUNT,
        capacity,
        CompileBudget(""),
    )


@kernel
def _build_from_sorted(
    symbols: Ints, lengths: Ints, out: PackedDfa, workspace: Workspace, limit: int
) -> tuple[int, int]:
    """Builds the DFA of the sorted strings that lie end to end in `symbols`.

    A state's signature is whether it is final, and then `symbol << 32 | target` for each edge.
    `path` holds the unfinished signatures along the previous string, each from `bases[depth]` on.
    """
    path, bases, signatures = workspace[_PATH], workspace[_BASES], workspace[_SIGNATURES:]
    interner.clear(signatures)
    path[0] = bases[0] = depth = first = 0
    top = 1
    for number in range(len(lengths) + 1):
        length = lengths[number] if number < len(lengths) else 0
        previous, shared = first - depth, 0
        while shared < min(depth, length) and symbols[previous + shared] == symbols[first + shared]:
            shared += 1
        while depth > shared:
            target = _intern_state(signatures, path, bases[depth], top)
            path[bases[depth]] = symbols[previous + depth - 1] << 32 | target
            top = bases[depth] + 1
            depth -= 1
        while depth < length:
            depth += 1
            bases[depth], path[top] = top, 0
            top += 1
        path[bases[depth]] |= number < len(lengths)
        first += length
    return _write_states(signatures, _intern_state(signatures, path, 0, top), path, bases, out), 0


@inner
def _intern_state(signatures: Workspace, path: Buffer, base: int, top: int) -> int:
    for index in range(base, top):
        interner.append(signatures, path[index])
    return interner.intern(signatures)


@inner
def _write_states(
    signatures: Workspace, root: int, kept: Buffer, numbers: Buffer, out: PackedDfa
) -> int:
    """Writes the states breadth first, since masks are precomputed for the first states."""
    fill(numbers, root, NONE)
    kept[0], size = root, 1
    for state in range(root + 1):
        first = interner.get_start(signatures, kept[state])
        add_state(out, state, signatures[interner.ITEMS, first])
        for index in range(first + 1, interner.get_start(signatures, kept[state] + 1)):
            edge = signatures[interner.ITEMS, index]
            target = edge & LOW_HALF
            if numbers[target] == NONE:
                numbers[target], kept[size] = size, target
                size += 1
            add_edge(out, state, edge >> 32, edge >> 32, numbers[target], 0)
    return size
