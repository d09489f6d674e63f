"""Building and descending the token trie."""

from edge_automata.kernels.jit import inlined, kernel
from edge_automata.tables.layout import Ints, Records, Trie

ROOT = 0
NO_NODE = -1


@kernel
def fill_nodes(nodes: Records, path: Ints, tokens: Ints, symbols: Ints, offsets: Ints) -> int:
    """Builds the nodes for `tokens`, sorted by spelling, and returns how many there are.

    `nodes` is zeroed and `path` is scratch: the nodes that lead to the previous token.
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
            node.symbol, node.depth, node.tokens, node.end = (
                spelling[level],
                level + 1,
                index,
                index,
            )
            path[level] = size
            size += 1
        depth = len(spelling)
        nodes[path[depth - 1]].end = index + 1
    for left in path[:depth]:
        nodes[left].after = size
    nodes[ROOT].after = size
    return size


@inlined
def find_child(trie: Trie, parent: int, symbol: int) -> int:
    child, after = parent + 1, trie.nodes[parent].after
    while child < after and trie.nodes[child].symbol < symbol:
        child = trie.nodes[child].after
    return child if child < after and trie.nodes[child].symbol == symbol else NO_NODE
