"""The token trie, from the spellings of the tokens."""

from collections.abc import Sequence

import numpy as np

from edge_automata.kernels.trie import fill_children, fill_nodes
from edge_automata.tables.layout import CHILD, NODE, Ints, Trie, read_only


def new_trie(order: Sequence[int], symbols: Ints, offsets: Ints, ends: Sequence[int]) -> Trie:
    """`order` has the tokens by their spellings. The rest is as in `Trie`, but still writable."""
    tokens, longest = np.array(order, np.int32), int(np.diff(offsets).max())
    nodes = np.zeros(len(symbols) + 1, NODE)
    nodes = nodes[: fill_nodes(nodes, np.zeros(longest, np.int32), tokens, symbols, offsets)]
    children = np.empty(2 * len(nodes), CHILD)  # unused pages take no memory
    children = children[: fill_children(nodes, children)]
    arrays = (nodes, children, tokens, symbols, offsets, np.array(ends, np.int32))
    return Trie._make([*map(read_only, arrays), longest])
