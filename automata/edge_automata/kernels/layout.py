"""The shape and meaning of every array that the matching kernels read or write.

All arrays are one-dimensional, and a record's fields are little-endian int32. Tables are read-only,
since Numba would compile each kernel again for writable ones. `Automaton` and `Rows` are stored in
grammar files, so their layout is part of the file format.
"""

from typing import NamedTuple

from edge_automata.jit.arrays import Ints, Records, record
from edge_automata.jit.structs import struct

RULE = record(
    "start",  # its first state; the rest follow
    "size",  # how many states it has
    "least",  # the minimum and maximum of its counter
    "most",
    "counted",  # whether it has a counter, which edges with `tick` increment
    "nullable",  # whether it matches the empty text
    "distinct",  # whether a caller may use each of its texts only once
    "moves",  # where its shortest-path table starts: `layers` layers of `size` moves
    "layers",
    "loop",  # the layer that follows the last one
)
STATE = record(
    "rule",
    "edges",  # where its edges start; they are sorted by symbol
    "calls",  # where the calls among them start
    "end",  # where they end
    "final",
    # How many earlier texts make this state a dead end, or MANY. In a distinct rule, only those
    # that start with the text so far count. In its caller, all do.
    "quota",
)
MOVE = record(
    "cost",  # to the rule's end, or NEVER
    "edge",  # the first edge of that path, or STOP
)

DONE = 0
"""The one state of rule 0: final and without edges. An end token leads here."""

ROOT_RULE = 1


@struct
class Automaton(NamedTuple):
    """The DFAs of all rules, and their shortest-path plans (see `fsm.plan`)."""

    rules: Records  # of RULE
    states: Records  # of STATE
    edges: Records  # of `fsm.dfa.EDGE`
    moves: Records  # of MOVE


NODE = record(
    "symbol",  # on the edge from its parent
    "depth",
    "after",  # the first node past its subtree
    "tokens",  # the tokens that end at this node are `Trie.tokens[tokens:end]`
    "end",
    "place",  # its index in `Trie.children`
)
CHILD = record("symbol", "node")

PAST_SYMBOLS = (1 << 31) - 1
"""A sentinel that is greater than every symbol."""


@struct
class Trie(NamedTuple):
    """The vocabulary as a trie. A text token's symbols are its bytes; a control token has one."""

    nodes: Records  # of NODE, in preorder; siblings are sorted by symbol
    children: Records  # of CHILD: each node's children, then (PAST_SYMBOLS, the node's `after`)
    tokens: Ints  # sorted by their symbols
    symbols: Ints  # token t has `symbols[offsets[t]:offsets[t + 1]]`
    offsets: Ints
    ends: Ints  # the end tokens
    longest: int  # the most symbols in one token


ROW = record(
    "nodes",  # where in the pool the trie nodes that it starts from are listed
    "parts",  # where its parts start
    "end",
    "previous",  # an earlier row of the same state, or 0
)
PART = record(  # the tokens or exits of a row that have the same effect
    "kind",  # SPARSE, DENSE or EXITS
    "uncertain",  # nonzero if its tokens may repeat a distinct text, and so need parsing
    "ticks",  # what the tokens add to the counter of the row's rule
    "state",  # where they leave that rule, if it is counted; otherwise DONE
    "start",  # where its numbers lie in the pool
    "stop",
)

SPARSE = 0
"""The part lists tokens that stay within the rule."""
DENSE = 1
"""The part is a bitmask of tokens that stay within the rule."""
EXITS = 2
"""The part lists trie nodes at which the rule can end, and from which its callers continue."""


RECHECK_IF_SEEN = 2
"""A value of `uncertain`: recheck only once the answer has a distinct text. 1 means always."""

UNION_ROW = -1
"""A value of a row's `nodes`, which marks an optional shortcut for counted rules.

The row's one part is the union of the SPARSE and DENSE parts of the same state's row from the
trie's root. Those parts must be disjoint.
"""


@struct
class Rows(NamedTuple):
    """Precomputed token masks, like XGrammar's token mask cache.

    A *row* holds what one state allows below some trie nodes, whichever rule called it. Rows are
    either stored with the grammar, or computed on demand into an *overlay*. The overlay's pool
    indexes continue after those of the stored pool. Index 0 holds the trie's root.
    """

    heads: Ints  # per state: its latest row, or 0
    rows: Records  # of ROW; row 0 is unused
    parts: Records  # of PART
    pool: Ints  # the parts' token lists, bitmasks and node lists


ITEM = record(  # an Earley item
    "state",
    "count",  # its rule's counter
    "seen",  # the latest SEEN_TEXT of the distinct rules that its rule has called, or 0
    "frame",
)
FRAME = record(  # one call of a rule, shared by all callers at the same position
    "rule",
    "start",  # the position of the call
    "seen",  # for a distinct rule, the latest of the texts that it must not repeat
    "links",  # its latest link, or 0
    "best",  # the link from which finishing costs least
    "cost",
)
LINK = record("state", "count", "seen", "frame", "previous")  # an item to return to
SEEN_TEXT = record("frame", "end", "previous")  # a text that a distinct rule matched
EARLEY_SET = record(  # the set of items at one position in the text
    "symbol",  # the symbol that led here
    "items",  # how much of each chart array is in use, up to and including this position
    "frames",
    "links",
    "texts",
    "fewest",  # scratch for a witness: its number of tokens from here, and the first of them
    "token",
)
HIT = record("kind", "uncertain", "ticks", "state", "number")  # one token or exit of a row
TASK = record("start", "stop", "state", "count", "frame", "uncertain")  # a row to add to a mask

ROOT_FRAME = 0
"""The frame of the root rule."""
OPEN_FRAME = 1
"""The frame of a rule whose caller and count are unknown, while its row is computed."""

FIRST = 1
"""The position before any text."""


@struct
class Chart(NamedTuple):
    """The Earley chart: one set of items per position, in append-only arrays.

    Scanning never changes an earlier position. So rollback costs nothing, and everything past the
    current position is scratch. Link 0 and text 0 are unused.
    """

    sets: Records  # of EARLEY_SET
    items: Records  # of ITEM
    frames: Records  # of FRAME
    links: Records  # of LINK
    texts: Records  # of SEEN_TEXT
    tasks: Records  # of TASK; scratch
    fit_cache: Ints  # scratch for `budget.restrict_mask`, the size of a mask
    byte_counts: Ints  # [257], the last for any control token; scratch for `guards.count_repeats`
