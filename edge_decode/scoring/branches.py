"""One beam of a search, and the ways in which it can go on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from edge_automata.tables.layout import Ints
from edge_decode.decoding.answer import Answer
from edge_decode.decoding.cursors import Continuation, Cursor
from edge_decode.decoding.sampler import Sampler
from edge_decode.kernels.pick import Floats
from edge_decode.prefixes.kept import Span
from edge_decode.scoring.logprobs import log_softmax, log_total
from edge_decode.scoring.spellings import spellings_of
from edge_decode.scoring.totals import END, Tokens

_TAKEN = -1e30
"""A logit under any other, which stays finite whatever the bias and the penalties."""
_MOST_BRANCHES = 256
"""Of one beam. Without a limit, thousands might be tried that a stop string cuts to one text."""


@dataclass(frozen=True, eq=False)
class Beam:
    answer: Answer
    tokens: Tokens
    """Unlike the answer's, these keep a stop string."""
    rank: float = 0.0
    """The log-probability of its choices, each among the allowed tokens, as they were adjusted."""
    lean: float = 0.0
    """How much of `rank` comes from bias and penalties."""
    cache: tuple[Span, ...] = ()
    """Of the tokens up to its last choice. Beams share the spans that they have in common."""

    def spellings(self, budget: int) -> set[Tokens]:
        """Its tokens, and the tokenizer's own for the same text, since a mask can split a word.

        They end with the end token, unless a stop string stands in for it.
        """
        vocabulary = self.answer.cursor.vocabulary
        data = b"".join(vocabulary.token_bytes[token] for token in self.tokens)
        spellings = {self.tokens}
        with suppress(UnicodeDecodeError):
            if len(usual := vocabulary.encode(data.decode())) <= budget:
                spellings.add(tuple(usual))
        ending = () if len(data) > len(self.answer.data) else (END,)
        return {tokens + ending for tokens in spellings}


class Choices:
    """What a beam may write next, given the model's logits for its `allowed` tokens."""

    def __init__(self, beam: Beam, logits: Floats, allowed: Ints, sampler: Sampler) -> None:
        self._beam = beam
        self._logits = logits.copy()
        self._allowed = allowed
        adjusted = logits.copy()
        sampler.adjust(adjusted, beam.answer.tokens)
        self._plain = log_softmax(logits[allowed])
        self._adjusted = log_softmax(adjusted[allowed])

    def wish(self) -> tuple[float, Continuation] | None:
        """The rank and the text of the likeliest way on, if the budget refuses it."""
        answer, best = self._beam.answer, self._adjusted.argmax()
        token = int(self._allowed[best])
        cursor = answer.cursor.fork()
        if cursor.take(token):
            return None
        text, is_final = cursor.continuation(token)
        rank = self._beam.rank + float(self._adjusted[best])
        return rank, Continuation(bytes(answer.data) + text, is_final)

    def branches(self) -> Iterator[Beam]:
        """The likeliest first. Each is picked as the decode loop would, from what is left."""
        beam = self._beam
        for _ in range(_MOST_BRANCHES):
            answer = beam.answer.fork()
            chosen = answer.take_next(self._logits.copy())
            picked = np.isin(self._allowed, chosen or answer.cursor.vocabulary.end_tokens)
            if (self._logits[self._allowed[picked]] <= _TAKEN).all():
                return
            self._logits[self._allowed[picked]] = _TAKEN
            gain = log_total(self._adjusted[picked])
            lean = beam.lean + gain - log_total(self._plain[picked])
            tokens = (*beam.tokens, *chosen, *answer.take_forced())
            yield Beam(answer, tokens, beam.rank + gain, lean, beam.cache)


def allowed_tokens(cursor: Cursor, width: int) -> Ints:
    """By the grammar, whatever the budget, and among the `width` that the model has logits for."""
    tokens = cursor.allowed(len(cursor.vocabulary))
    if tokens is None:
        tokens = spellings_of(cursor.vocabulary).tokens
    return tokens[tokens < width]
