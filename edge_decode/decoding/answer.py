"""An answer as it is written."""

from copy import copy
from functools import partial

from edge_decode.decoding.cursors import Continuation, Cursor
from edge_decode.decoding.sampler import Sampler
from edge_decode.decoding.stops import StopStrings
from edge_decode.kernels.pick import NO_TOKEN, Floats
from edge_decode.readers import TEXT, Reader
from edge_decode.sampling import Sampling
from edge_decode.sequences import common_length


class Answer:
    def __init__(
        self, cursor: Cursor, sampling: Sampling, reader: Reader = TEXT, feeds_forced: bool = True
    ) -> None:
        self.cursor = cursor
        self.tokens: list[int] = []
        self.data = bytearray()
        """The tokens' bytes, less a stop string and what follows it."""
        self.refused: list[Continuation] = []
        """Each time that the budget refused a token: the answer as it would have gone on."""
        self.feeds_forced = feeds_forced
        self._sampler = Sampler(sampling, cursor.vocabulary)
        self._stops = StopStrings(sampling.stop, reader) if sampling.stop else None
        self._has_stopped = False
        self._were_forced: list[bool] = []  # for each token

    @property
    def is_over(self) -> bool:
        return self._has_stopped or self.cursor.is_closed

    @property
    def is_cut_off(self) -> bool:
        """Whether the tokens ran out, with no steering to finish the text."""
        return self.cursor.is_cut_off and not self._has_stopped

    @property
    def forced_tokens(self) -> int:
        return sum(self._were_forced[: len(self.tokens)])

    @property
    def settled(self) -> int:
        """How many bytes of `data` no stop string can take back."""
        if self._stops is None or self.is_over:
            return len(self.data)
        return self._stops.settled(self.data)

    @property
    def cuts(self) -> list[int]:
        """The byte offsets from which the text may differ from that under an ample budget."""
        return [cut for refused in self.refused if (cut := self.cut_from(refused)) is not None]

    def cut_from(self, refused: Continuation) -> int | None:
        """Where this text leaves a refused one, or None if the two are the same whole answer.

        The same text in other tokens counts as cut at its end: the model goes on differently.
        """
        if refused.is_final and refused.text == self.data:
            return None
        return common_length(refused.text, self.data)

    def fork(self) -> "Answer":
        """A copy that goes its own way. The two share their random draws."""
        other = copy(self)
        other.cursor, other._stops = self.cursor.fork(), self._stops and self._stops.fork()
        other.tokens, other.data = self.tokens.copy(), self.data.copy()
        other.refused, other._were_forced = self.refused.copy(), self._were_forced.copy()
        return other

    def take_forced(self) -> list[int]:
        """Writes the tokens that need no model, and returns them."""
        if self.is_over or not self.feeds_forced:
            return []
        tokens = self.cursor.take_forced()
        for count, token in enumerate(tokens, 1):
            self._write(token, is_forced=True)
            if self._stop(may_be_last=count == len(tokens)):
                return tokens[:count]
        self._note_refusal()
        return tokens

    def take_next(self, logits: Floats) -> list[int]:
        """Writes one token and returns it, or returns none if the answer ends instead."""
        self._sampler.adjust(logits, self.tokens)
        token = self.cursor.choose(logits, self._sampler)
        self._note_refusal()
        ends = token == NO_TOKEN or token in self.cursor.vocabulary.end_tokens
        if not ends:
            self._write(token, is_forced=False)
        self._stop(may_be_last=True)
        return [] if ends else [token]

    def _note_refusal(self) -> None:
        if refused := self.cursor.refused:
            self.refused.append(refused._replace(text=bytes(self.data) + refused.text))

    def _write(self, token: int, is_forced: bool) -> None:
        self.tokens.append(token)
        self._were_forced.append(is_forced)
        self.data += self.cursor.vocabulary.token_bytes[token]

    def _stop(self, may_be_last: bool) -> bool:
        """Takes back the text from a stop string on, if one now ends the answer."""
        cursor = self.cursor
        if self._stops is None:
            return False
        is_final = may_be_last and cursor.is_closed and not cursor.is_cut_off
        end = self._stops.find(self.data, is_final, partial(cursor.could_end, self.tokens))
        if end is None:
            return False
        self._has_stopped = True
        spare, texts = len(self.data) - end, cursor.vocabulary.token_bytes
        del self.data[end:]
        while self.tokens and (spare := spare - len(texts[self.tokens[-1]])) >= 0:
            self.tokens.pop()
        return True
