"""An answer as it is written."""

from copy import copy

from edge_decode.decoding.cursors import Cursor
from edge_decode.decoding.sampler import Sampler
from edge_decode.kernels.pick import NO_TOKEN, Floats
from edge_decode.sampling import Sampling
from edge_decode.sequences import common_length


class Answer:
    def __init__(self, cursor: Cursor, sampling: Sampling, feeds_forced: bool = True) -> None:
        self.cursor = cursor
        self.tokens: list[int] = []
        self.data = bytearray()
        """The tokens' bytes, less a stop string and what follows it."""
        self.feeds_forced = feeds_forced
        self._sampler = Sampler(sampling, cursor.vocabulary)
        self._stops = [stop.encode() for stop in sampling.stop]
        self._has_stopped = False
        self._were_forced: list[bool] = []  # for each token
        self._overruled: list[tuple[int, bytes]] = []  # what the model wanted, at which offset

    @property
    def is_over(self) -> bool:
        return self._has_stopped or self.cursor.is_closed

    @property
    def forced_tokens(self) -> int:
        return sum(self._were_forced[: len(self.tokens)])

    @property
    def settled(self) -> int:
        """How many bytes of `data` no stop string can take back."""
        size = len(self.data)
        starts = (
            start
            for stop in (() if self.is_over else self._stops)
            for start in range(max(size - len(stop) + 1, 0), size)
            if stop.startswith(self.data[start:])
        )
        return min(starts, default=size)

    @property
    def cuts(self) -> list[int]:
        """The byte offsets at which the budget made the text leave what the model wanted."""
        return [
            start + common_length(wanted, self.data[start:])
            for start, wanted in self._overruled
            if start <= len(self.data) and not self.data.startswith(wanted, start)
        ]

    def fork(self) -> "Answer":
        """A copy that goes its own way. The two share their random draws."""
        other = copy(self)
        other.cursor = self.cursor.fork()
        other.tokens, other.data = self.tokens.copy(), self.data.copy()
        other._overruled, other._were_forced = self._overruled.copy(), self._were_forced.copy()
        return other

    def take_forced(self) -> list[int]:
        """Writes the tokens that need no model, and returns them."""
        tokens = self.cursor.take_forced() if self.feeds_forced and not self.is_over else []
        for index, token in enumerate(tokens):
            self._write(token, is_forced=True)
            if self._has_stopped:
                return tokens[: index + 1]
        return tokens

    def take_next(self, logits: Floats) -> list[int]:
        """Writes one token and returns it, or returns none if the answer ends instead."""
        vocabulary = self.cursor.vocabulary
        self._sampler.adjust(logits, self.tokens)
        wanted, token = self.cursor.choose(logits, self._sampler)
        if token != wanted:
            self._overruled.append((len(self.data), vocabulary.token_bytes[wanted]))
        if token == NO_TOKEN or token in vocabulary.end_tokens:
            return []
        self._write(token, is_forced=False)
        return [token]

    def _write(self, token: int, is_forced: bool) -> None:
        texts = self.cursor.vocabulary.token_bytes
        known = len(self.data)
        self.tokens.append(token)
        self._were_forced.append(is_forced)
        self.data += texts[token]
        if self._stops and (end := self._find_stop(known)) is not None:
            self._has_stopped = True
            spare = len(self.data) - end
            del self.data[end:]
            while self.tokens and (spare := spare - len(texts[self.tokens[-1]])) >= 0:
                self.tokens.pop()

    def _find_stop(self, known: int) -> int | None:
        """Where a stop string starts that ends past byte `known`, if the grammar may end there.

        The first to be whole counts, so that the place does not depend on the tokens.
        """
        found = sorted(
            (start + len(stop), start)
            for stop in self._stops
            if (first := self.data.find(stop, max(known - len(stop) + 1, 0))) >= 0
            for start in range(first, len(self.data) - len(stop) + 1)
            if self.data.startswith(stop, start)
        )
        return next((at for _, at in found if self.cursor.could_end(self.tokens, at)), None)
