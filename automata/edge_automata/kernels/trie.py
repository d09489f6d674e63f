"""Building and descending the token trie."""

from edge_automata.kernels.jit import inlined, kernel
from edge_automata.tables.layout import PAST_SYMBOLS, Ints, Records, Trie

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


@kernel
def fill_children(nodes: Records, children: Records) -> int:
    """Returns how many entries there are: at most two for each node."""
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
    """The first sibling from `node` on with `symbol` or above, or else the node after them all."""
    place = trie.nodes[node].place
    while trie.children[place].symbol < symbol:
        place += 1
    return int(trie.children[place].node)


@inlined
def find_child(trie: Trie, parent: int, symbol: int) -> int:
    after = trie.nodes[parent].after
    child = skip_to(trie, parent + 1, symbol) if parent + 1 < after else after
    return child if child < after and trie.nodes[child].symbol == symbol else NO_NODE
