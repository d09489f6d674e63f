"""The shape and meaning of every array that a kernel reads or writes.

All are one-dimensional. A record's fields are little-endian int32. Tables are read-only, since
Numba would compile each kernel again for writable ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
Ints = NDArray[np.int32]


def record(*fields: str) -> np.dtype[Any]:
    return np.dtype([(field, "<i4") for field in fields])


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


RULE = record(
    "start",  # its first state; the rest follow
    "size",  # how many states it has
    "least",  # the bounds on its ticks
    "most",
    "counted",  # whether it has ticks
    "nullable",  # whether it matches the empty text
    "distinct",  # whether a caller takes each text of it only once
    "moves",  # where its plan starts: `layers` layers of `size` moves
    "layers",
    "loop",  # the layer that follows the last one
)
STATE = record(
    "rule",
    "edges",  # where its edges start; they are sorted by symbol
    "calls",  # where the calls among them start
    "end",  # where they end
    "final",
    # How many earlier words make this state a dead end, or MANY. In a distinct rule those count
    # that start with the text so far, and in its caller all do.
    "quota",
)
EDGE = record("low", "high", "target", "tick")
MOVE = record(
    "cost",  # to the rule's end, or NEVER
    "edge",  # the first edge of that way, or STOP
)

DONE = 0
"""The one state of rule 0: final and without edges. An end token leads here."""

ROOT_RULE = 1


class Automaton(NamedTuple):
    rules: Records
    states: Records
    edges: Records
    moves: Records


NODE = record(
    "symbol",  # on the way from its parent
    "depth",
    "after",  # the first node past its subtree
    "tokens",  # the tokens spelled by the way here: `Trie.tokens[tokens:end]`
    "end",
    "place",  # in `Trie.children`
)
CHILD = record("symbol", "node")

PAST_SYMBOLS = (1 << 31) - 1


class Trie(NamedTuple):
    """A vocabulary. A text token is spelled by its bytes, a control token by its one symbol."""

    nodes: Records  # in preorder, from the root; children in the order of their symbols
    children: Records  # those of each node together, and then PAST_SYMBOLS with its `after`
    tokens: Ints  # in the order of their spellings
    symbols: Ints  # token t is spelled `symbols[offsets[t]:offsets[t + 1]]`
    offsets: Ints
    ends: Ints  # the end tokens
    longest: int  # no spelling is longer


ROW = record(
    "nodes",  # where the trie nodes that it starts from lie in the pool
    "parts",  # where its parts start
    "end",
    "previous",  # an earlier row of the same state, or 0
)
PART = record(
    "kind",
    "doubtful",  # 0, or when each token must still be tried, since it may repeat a distinct text
    "ticks",  # what the tokens add to the counter of the row's rule
    "state",  # where they leave that rule, if it is counted; otherwise DONE
    "start",  # where its numbers lie in the pool
    "stop",
)

SPARSE = 0
"""The part lists tokens that stay within the rule."""
DENSE = 1
"""The same, as a bitmask."""
EXITS = 2
"""The part lists trie nodes at which the rule can end, for its callers to go on from."""


AFTER_WORDS = 2
"""A part with this `doubtful` is exact until the text holds a word. With 1 it never is."""

WHOLE = -1
"""In place of a row's nodes. This row's one part is the union of the SPARSE and DENSE parts of the
state's row from the root, which share no token. A state need not have it."""


class Rows(NamedTuple):
    """A row holds the tokens that a state allows below some trie nodes, whoever called its rule.

    Places in the pool run on from the stored rows into the overlay. Place 0 holds the trie's root.
    """

    heads: Ints  # per state: its latest row, or 0
    rows: Records  # row 0 is unused
    parts: Records
    pool: Ints


ITEM = record(
    "state",
    "count",  # the ticks of its rule so far
    "seen",  # the latest word of the distinct rules that its rule has called, or 0
    "frame",
)
FRAME = record(  # one run of a rule, shared by all who called it at the same position
    "rule",
    "start",  # the position of the call
    "seen",  # for a distinct rule, the words that it must not repeat
    "links",  # its latest link, or 0
    "best",  # the link from which finishing costs least
    "cost",
)
LINK = record("state", "count", "seen", "frame", "previous")  # an item to return to
WORD = record("frame", "end", "previous")  # a text that a distinct rule matched, as positions
MARK = record(  # one position in the text
    "symbol",  # that led here
    "items",  # how much of each arena is in use up to and including this position
    "frames",
    "links",
    "words",
    "fewest",  # scratch for a witness: how many tokens spell it from here, and the first of them
    "token",
)
FIND = record("kind", "doubtful", "ticks", "state", "number")  # one number for a part
TASK = record("start", "stop", "state", "count", "frame", "doubtful")  # a row to add to a mask

TOP = 0
"""The frame of the root rule."""
OPEN = 1
"""The frame of a rule whose caller and count are unknown, while its row is worked out."""

FIRST = 1
"""The position before any text."""


class Chart(NamedTuple):
    """Earley sets, one per position, in arenas that only grow at the end.

    A position never changes once the next one is made. So going back costs nothing, and whatever
    lies past the current position is scratch. Link 0 and word 0 are unused.
    """

    marks: Records
    items: Records
    frames: Records
    links: Records
    words: Records
    tasks: Records  # scratch
    doubts: Ints  # scratch, the size of a mask
    tallies: Ints  # scratch, one for each byte
