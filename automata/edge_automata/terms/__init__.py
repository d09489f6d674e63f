"""Per-request constraints (`Terms`), and how they are applied to a compiled grammar.

`binder` runs three stages: `phrase_filter` applies banned and required phrases, `slots` fills in
lists and source spans, and `token_filter` applies banned and allowed tokens.
"""

from edge_automata.terms.request import Terms, TermsError

__all__ = ["Terms", "TermsError"]
