"""Draft acceptance rates and past continuations, which an engine keeps across requests."""

from collections.abc import Hashable, Iterator

from edge_decode.decoding.speculative.candidates import Proposal, ProposerState
from edge_decode.decoding.speculative.prompt_index import PromptIndex

_PRIOR_TRIALS = 12
"""A proposal's prior counts as this many trials."""
_MAX_TRIALS = 200
"""About so many trials of a kind count, so that the rates follow a change of workload."""
_MAX_REMEMBERED = 4096
_STREAK_PRIORS = (0.1, 0.35, 0.7, 0.9)
"""By how often in a row the same text came, and one step up except at the start of a string."""


class ProposalHistory:
    """Keeps the acceptance rate of each kind of proposal, and what last followed each key."""

    def __init__(self) -> None:
        self._rates: dict[Hashable, tuple[float, int]] = {}  # the rate, and the trials behind it
        self._last: dict[Hashable, tuple[bytes, int]] = {}  # a text and its streak, oldest first

    def get_rate(self, proposal: Proposal, is_shared: bool) -> float:
        """`is_shared` says that a proposal of another kind has the same piece."""
        prior = (1 + proposal.prior) / 2 if is_shared else proposal.prior
        return self._rates.get((proposal.kind, is_shared), (prior, 0))[0]

    def record(self, proposal: Proposal, is_shared: bool, was_right: bool) -> None:
        key, rate = (proposal.kind, is_shared), self.get_rate(proposal, is_shared)
        trials = min(self._rates.get(key, (0, _PRIOR_TRIALS))[1] + 1, _MAX_TRIALS)
        self._rates[key] = rate + (was_right - rate) / trials, trials

    def propose(self, state: ProposerState, index: PromptIndex) -> Iterator[Proposal]:
        """Proposes what came next in this state last time, or what follows the same word now."""
        next_bytes = state.branch.next_bytes
        if last := self._last.get(_make_key(state)):
            piece, streak = last
            kind = ("same piece", streak, next_bytes is None, bool(state.value))
            yield Proposal(piece, kind, _STREAK_PRIORS[streak + bool(state.value or next_bytes)])
        if not state.value and (last := self._last.get(state.key)):
            word, streak = last
            span = state.copied.pick_next(index.find_values_after(word))
            if span and not state.copied.has(span[0]):
                piece = index.message[span[0] : span[1]]
                yield Proposal(
                    piece, ("same word before", streak), _STREAK_PRIORS[streak + 1], span
                )

    def remember_piece(self, state: ProposerState, piece: bytes) -> None:
        self._remember(_make_key(state), piece)

    def remember_previous_word(self, key: bytes, word: bytes) -> None:
        """`word` stood in the message before the value that was copied for `key`."""
        self._remember(key, word)

    def _remember(self, key: Hashable, text: bytes) -> None:
        last, streak = self._last.pop(key, (None, 0))
        self._last[key] = text, min(streak + 1, 2) if last == text else 0
        if len(self._last) > _MAX_REMEMBERED:
            del self._last[next(iter(self._last))]


def _make_key(state: ProposerState) -> Hashable:
    """What follows a copied number does not depend on which number it was."""
    is_copied_number = state.branch.next_bytes is not None and state.source_end is not None
    return state.key, state.branch.next_bytes, True if is_copied_number else state.value
