"""The constraints that one request binds to a compiled grammar."""

from edge_automata.terms.record import Terms, TermsError

__all__ = ["Terms", "TermsError"]
