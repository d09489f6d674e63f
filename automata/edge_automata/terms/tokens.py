"""Token bans, as a smaller vocabulary with the same ids.

Automata are cut down to what a vocabulary can spell, so a ban leads into no dead end. A token that
is gone has no spelling, and `advance` refuses it however it is offered.
"""

from copy import copy

from edge_automata.terms.record import TermsError
from edge_automata.vocabulary import Vocabulary


def smaller_vocabulary(
    vocabulary: Vocabulary, banned: frozenset[int], allowed: frozenset[int] | None
) -> Vocabulary:
    every = range(len(vocabulary))
    for place, ids in (("ban_tokens", banned), ("allow_tokens", allowed or ())):
        if unknown := [token for token in ids if token not in every]:
            reason = f"{min(unknown)} is no token; give ids from 0 to {len(every) - 1}"
            raise TermsError(reason, place)
    kept = set(every if allowed is None else allowed.union(vocabulary.end_tokens)) - banned
    if vocabulary.end_tokens and kept.isdisjoint(vocabulary.end_tokens):
        raise TermsError("holds every end token, so no answer can end; leave one out", "ban_tokens")
    smaller = copy(vocabulary)
    smaller.token_bytes = tuple(
        data if token in kept else b"" for token, data in enumerate(vocabulary.token_bytes)
    )
    smaller.control_tokens = vocabulary.control_tokens & kept
    smaller.end_tokens = tuple(token for token in vocabulary.end_tokens if token in kept)
    return smaller
