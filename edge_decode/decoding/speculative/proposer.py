"""Guesses how an answer goes on, by chaining the likeliest proposal at each of its choices."""

from collections import Counter
from collections.abc import Iterator

from edge_automata.runtime import BranchPoint
from edge_decode.decoding.speculative.candidates import Proposal, ProposerState, propose_pieces
from edge_decode.decoding.speculative.history import ProposalHistory
from edge_decode.decoding.speculative.prompt_index import PIECE, WORD, ByteRange, PromptIndex
from edge_decode.inputs.prepare import PreparedRequest

_TAIL_BYTES = 40
"""A state keeps this much of the end of its key and its value."""


class Proposer:
    """Proposes text for one answer. It follows the real answer through `observe`."""

    def __init__(self, prepared: PreparedRequest, history: ProposalHistory) -> None:
        self._vocabulary = prepared.vocabulary
        prompt = b"".join(map(self._vocabulary.token_bytes.__getitem__, prepared.prompt))
        self._index = PromptIndex(prepared.messages[-1]["content"].encode(), prompt)
        self._history = history
        self._lookahead = prepared.grammar.make_lookahead()
        start = self._lookahead.start()
        self._state = self._extend(ProposerState(b"", start), b"", start, None)
        self._seen_tokens = self._seen_bytes = 0

    def propose(self) -> Iterator[tuple[bytes, float]]:
        """Yields ever longer texts to follow the answer, each with the chance that it is right."""
        state, chance = self._state, 1.0
        while True:
            yield state.text[self._seen_bytes :], chance
            rated = [(self._history.get_rate(*each), each[0]) for each in self._collect(state)]
            for rate, proposal in sorted(rated, key=lambda pair: -pair[0]):
                if branch := self._lookahead.follow(state.branch, proposal.piece):
                    state = self._extend(state, proposal.piece, branch, proposal.span)
                    chance *= rate
                    break
            else:
                return

    def observe(self, tokens: list[int]) -> None:
        """Catches up with the real answer, and records which proposals would have been right."""
        text = b""
        for token in tokens[self._seen_tokens :]:
            data = self._vocabulary.token_bytes[token]
            if token in self._vocabulary.control_tokens:
                self._learn(text)
                text, self._seen_bytes = b"", self._seen_bytes + len(data)
                self._advance(data, token, None)
            else:
                text += data
        self._learn(text)
        self._seen_tokens = len(tokens)

    def _learn(self, text: bytes) -> None:
        self._seen_bytes += len(text)
        while (unseen := self._seen_bytes - len(self._state.text)) > 0:
            state, real = self._state, text[-unseen:]
            piece, span = next(PIECE.finditer(real))[0], None
            if state.branch.next_bytes is not None and not piece.isdigit():
                piece = piece[:1]
            for proposal, is_shared in self._collect(state):
                self._history.record(proposal, is_shared, real.startswith(proposal.piece[:unseen]))
                if proposal.span and real.startswith(proposal.piece):
                    piece, span = proposal.piece, proposal.span
            self._history.remember_piece(state, piece)
            self._advance(piece, piece, span)
            if self._state.source_end is None and state.source_end is not None:  # a copy has ended
                word = self._index.get_previous_word(state.source_end - len(state.value))
                self._history.remember_previous_word(state.key, word)

    def _advance(self, data: bytes, piece: bytes | int, span: ByteRange | None) -> None:
        branch = self._lookahead.follow(self._state.branch, piece)
        assert branch  # the answer's own matcher has allowed it
        self._state = self._extend(self._state, data, branch, span)

    def _collect(self, state: ProposerState) -> list[tuple[Proposal, bool]]:
        """Returns the proposals that the grammar may allow, each with whether another agrees.

        Among a few options a proposal is cut to its first byte, which tells them apart.
        """
        allowed = state.branch.next_bytes
        found = [
            it if allowed is None or it.piece[:1].isdigit() else it._replace(piece=it.piece[:1])
            for it in (
                *propose_pieces(state, self._index, self._lookahead),
                *self._history.propose(state, self._index),
            )
            if it.piece and (allowed is None or it.piece[0] in allowed)
        ]
        votes = Counter(proposal.piece for proposal in found)
        return [(proposal, votes[proposal.piece] > 1) for proposal in found]

    def _extend(
        self, state: ProposerState, piece: bytes, branch: BranchPoint, span: ByteRange | None
    ) -> ProposerState:
        """Returns the state after a piece. A value ends where the kind of choice changes."""
        text = state.text + piece + branch.forced
        was_free, is_free = state.branch.next_bytes is None, branch.next_bytes is None
        is_value = was_free or piece[-1:].isdigit() or piece in b"-."
        value = (state.value + piece)[-_TAIL_BYTES:] if is_value else b""
        span = span or self._index.find_source(value, state.copied)
        copied = state.copied.add(*span) if span else state.copied
        if branch.forced or not is_value or is_free != was_free:
            has_key = WORD.search(branch.forced)
            key = (piece + branch.forced)[-_TAIL_BYTES:] if has_key else state.key
            return ProposerState(text, branch, key, copied=copied)
        return ProposerState(text, branch, state.key, value, span and span[1], copied)
