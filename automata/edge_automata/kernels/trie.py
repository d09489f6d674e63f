"""Builds and searches the token trie, which `layout.Trie` describes."""

from collections.abc import Sequence

import numpy as np

from edge_automata.jit.arrays import Ints, Records, read_only
from edge_automata.jit.dispatch import inlined, inner, kernel
from edge_automata.kernels.layout import CHILD, NODE, PAST_SYMBOLS, Trie

ROOT = 0
NO_NODE = -1


def build_trie(order: Sequence[int], symbols: Ints, offsets: Ints, ends: Sequence[int]) -> Trie:
    """Builds the trie. `order` lists the tokens sorted by their symbols.

    The other arguments become the fields of the same names. The arrays must be writable.
    """
    tokens, longest = np.array(order, np.int32), int(np.diff(offsets).max())
    nodes = np.zeros(len(symbols) + 1, NODE)
    nodes = nodes[: _fill_nodes(nodes, np.zeros(longest, np.int32), tokens, symbols, offsets)]
    children = np.empty(2 * len(nodes), CHILD)  # unused pages take no memory
    children = children[: _fill_children(nodes, children)]
    arrays = (nodes, children, tokens, symbols, offsets, np.array(ends, np.int32))
    return Trie._make([*map(read_only, arrays), longest])


@kernel
def _fill_nodes(nodes: Records, path: Ints, tokens: Ints, symbols: Ints, offsets: Ints) -> int:
    """Builds the nodes for the sorted `tokens`, and returns how many there are.

    `nodes` must be zeroed. `path` is scratch, for the nodes that lead to the previous token.
    """
    size, depth = 1, 0
    for index, token in enumerate(tokens):
        spelling = symbols[offsets[token] : offsets[token + 1]]
        shared = 0
        while shared < min(depth, len(spelling)) and nodes[path[shared]].symbol == spelling[shared]:
            shared += 1
        for left in path[shared:depth]:
            nodes[left].after = size
        for level in range(shared, len(spelling)):
            node = nodes[size]
            node.symbol, node.depth = spelling[level], level + 1
            node.tokens, node.end = index, index
            path[level] = size
            size += 1
        depth = len(spelling)
        nodes[path[depth - 1]].end = index + 1
    for left in path[:depth]:
        nodes[left].after = size
    nodes[ROOT].after = size
    return size


@kernel
def _fill_children(nodes: Records, children: Records) -> int:
    """Fills `Trie.children` and returns its length, which is at most two entries per node."""
    size = 0
    for parent in range(len(nodes)):
        child, after = parent + 1, nodes[parent].after
        while child < after:
            children[size].symbol, children[size].node = nodes[child].symbol, child
            nodes[child].place = size
            child = nodes[child].after
            size += 1
        if after > parent + 1:
            children[size].symbol, children[size].node = PAST_SYMBOLS, after
            size += 1
    return size


@inlined
def skip_to(trie: Trie, node: int, symbol: int) -> int:
    """Returns the first sibling from `node` on with `symbol` or above, else the node past them."""
    place = trie.nodes[node].place
    while trie.children[place].symbol < symbol:
        place += 1
    return int(trie.children[place].node)


@inner
def find_child(trie: Trie, parent: int, symbol: int) -> int:
    after = trie.nodes[parent].after
    child = skip_to(trie, parent + 1, symbol) if parent + 1 < after else after
    return child if child < after and trie.nodes[child].symbol == symbol else NO_NODE
