"""Tables in which some tokens are spelled in symbols of their own, so that edges tell them apart.

Each such symbol is one of the token's bytes plus `WITHIN`, or plus `LAST` for its last.
"""

from edge_automata.tables.lexicon import Lexicon
from edge_automata.tables.tables import Tables

WITHIN, LAST = 256, 512


class MarkedTables(Tables):
    """They follow tokens. Text is followed in the `plain` ones, which allow all that these do."""

    def __init__(self, marked: Tables, plain: Tables) -> None:
        super().__init__(marked.automaton, marked.stored, marked.lexicon)
        self.plain = plain


def over_bytes(tables: Tables) -> Tables:
    """For whoever scans text rather than tokens."""
    return tables.plain if isinstance(tables, MarkedTables) else tables


def is_spelled(data: bytes, lexicon: Lexicon) -> bool:
    """Whether some row of text tokens spells it."""
    controls = set(lexicon.control_tokens)
    texts = {text for token, text in enumerate(lexicon.token_bytes) if token not in controls}
    stops = {0}
    for end in range(1, len(data) + 1):
        starts = range(end - lexicon.trie.longest, end)
        if any(start in stops and data[start:end] in texts for start in starts):
            stops.add(end)
    return len(data) in stops
