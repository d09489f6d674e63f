"""Beam search under a grammar.

Beams compete by their choices alone, each among the allowed tokens. If forced text counted too, a
beam that had closed a string and paid for the next key would lose to those that ramble on. The
finished answers are then ranked by their whole probability before masking, forced text included,
since that tells a label that the model meant from one that only starts like it.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import merge, nlargest
from itertools import chain, product
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from edge_automata.runtime import Continuation
from edge_decode.decoding.sequence import Sequence
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.backends import Logits
from edge_decode.model.prefix_cache import KVSpan
from edge_decode.model.runner import ForwardInput, ModelRunner
from edge_decode.scoring.logprobs import (
    END,
    TokenIds,
    list_allowed,
    log_softmax,
    logsumexp,
    score_answers,
)

_RANK = attrgetter("rank")
_TAKEN = -1e30
"""A logit below any other, which stays finite whatever the bias and the penalties."""
_MAX_EXPANSIONS = 256
"""Of one beam. Without a limit, thousands might be tried that a stop string cuts to one text."""


@dataclass(frozen=True, eq=False)
class Beam:
    sequence: Sequence
    tokens: TokenIds
    """Unlike the sequence's, these keep a stop string."""
    rank: float = 0.0
    """The log-probability of its choices, among the allowed tokens, after bias and penalties."""
    bias: float = 0.0
    """How much of `rank` comes from bias and penalties."""
    cache: tuple[KVSpan, ...] = ()
    """The KV cache of its tokens up to its last choice. Beams share common spans."""

    def list_tokenizations(self, budget: int) -> set[TokenIds]:
        """Returns its tokens, and the tokenizer's for the same text, since a mask can split a word.

        They end with the end token, unless a stop string ended the beam.
        """
        vocabulary = self.sequence.matcher.vocabulary
        data = b"".join(vocabulary.token_bytes[token] for token in self.tokens)
        tokenizations = {self.tokens}
        with suppress(UnicodeDecodeError):
            if len(usual := vocabulary.encode(data.decode())) <= budget:
                tokenizations.add(tuple(usual))
        ending = () if len(data) > len(self.sequence.data) else (END,)
        return {tokens + ending for tokens in tokenizations}


class _RefusedBeam(NamedTuple):
    """A beam as it would have gone on, had the budget not refused a token."""

    tokens: TokenIds
    rank: float
    bias: float
    text: Continuation


class BeamSearch:
    """One search, as wide as its request's `beams`."""

    def __init__(self, model: ModelRunner, prepared: PreparedRequest) -> None:
        self.prepared = prepared
        self._model = model
        self._width = prepared.request.beams or 1
        self._finished: list[Beam] = []  # the best so far, by rank
        self._ranks: dict[tuple[bytes, bool], float] = {}  # the best, by text and whether it ended
        self._refused: list[_RefusedBeam] = []
        sequence = Sequence(prepared)
        self._live = self._select([Beam(sequence, tuple(sequence.append_forced()))])

    def run(self) -> list[tuple[Sequence, float]]:
        """Returns the finished answers with their scores, the best first. Raises Interrupted."""
        with self._model.turn(self.prepared.tracker):
            while self._live:
                # In this order neighbours share the most KV cache.
                beams = sorted(self._live, key=attrgetter("tokens"))
                expansions = [self._expand(beam) for beam in beams]
                self._live = self._select(merge(*expansions, key=_RANK, reverse=True))
            scores = self._score_finished()
            self._mark_length_limited(scores)
        return sorted(((it.sequence, score) for it, score in scores.items()), key=lambda x: -x[1])

    def best_so_far(self) -> Sequence:
        return max(self._live + self._finished, key=_RANK).sequence

    def _expand(self, beam: Beam) -> Iterator[Beam]:
        """Runs the model now, and returns the beam's continuations, lazily and the best first."""
        model, prompt = self._model, self.prepared.prompt
        tokens = prompt + beam.sequence.tokens
        model.restore(beam.cache)
        [logits] = model.forward(ForwardInput(tokens, [len(tokens) - 1], self.prepared.tracker))
        saved = len(beam.cache[-1].tokens if beam.cache else prompt)
        expansion = _Expansion(replace(beam, cache=beam.cache + model.save(saved)), logits.copy())
        return expansion.beams(self._refused.append)

    def _select(self, beams: Iterable[Beam]) -> list[Beam]:
        """Takes beams sorted best first, stores the finished ones and returns the rest."""
        live: list[Beam] = []
        for beam in beams:
            if len(self._finished) == self._width and beam.rank <= self._finished[-1].rank:
                break  # a rank only ever falls
            data, is_finished = bytes(beam.sequence.data), beam.sequence.is_finished
            # The likelier beam of the same text may have died out, so the best one always stays.
            if (live or self._finished) and beam.rank <= self._ranks.get((data, is_finished), -inf):
                continue
            self._ranks[data, is_finished] = beam.rank
            if is_finished:
                others = [each for each in self._finished if each.sequence.data != data]
                self._finished = nlargest(self._width, [*others, replace(beam, cache=())], _RANK)
            else:
                live.append(beam)
                if len(live) == self._width:
                    break
        shortest = min((len(beam.sequence.data) for beam in live), default=0)
        self._ranks = {
            (data, is_finished): rank
            for (data, is_finished), rank in self._ranks.items()
            if is_finished or len(data) >= shortest  # no beam can come to a shorter text again
        }
        return live

    def _score_finished(self) -> dict[Beam, float]:
        budget = self.prepared.budget
        tokenizations = {beam: beam.list_tokenizations(budget) for beam in self._finished}
        logs = score_answers(self._model, self.prepared, chain(*tokenizations.values()))
        return {
            beam: float(np.logaddexp.reduce([logs[tokens] for tokens in own])) + beam.bias
            for beam, own in tokenizations.items()
        }

    def _mark_length_limited(self, scores: dict[Beam, float]) -> None:
        """Marks an answer as cut if a beam that the budget stopped might have beaten it.

        Rank and score only fall as a beam grows, so those of its start bound them.
        """
        unmarked = [beam for beam in scores if not beam.sequence.cuts]
        if not (unmarked and self._refused):
            return
        logs = score_answers(self._model, self.prepared, (it.tokens for it in self._refused))
        for beam, refused in product(unmarked, self._refused):
            is_ahead = (
                refused.rank > beam.rank or logs[refused.tokens] + refused.bias > scores[beam]
            )
            if is_ahead and not beam.sequence.cuts:
                beam.sequence.refused.append(refused.text)


class _Expansion:
    """The ways in which one beam can go on, given the model's logits after it."""

    def __init__(self, beam: Beam, logits: Logits) -> None:
        self._beam = beam
        self._logits = logits
        self._allowed = list_allowed(beam.sequence.matcher, len(logits))
        adjusted = logits.copy()
        beam.sequence.processor.apply(adjusted, beam.sequence.tokens)
        self._plain = log_softmax(logits[self._allowed])
        self._adjusted = log_softmax(adjusted[self._allowed])

    def beams(self, on_refusal: Callable[[_RefusedBeam], None]) -> Iterator[Beam]:
        """Yields the likeliest first. Each is sampled as usual, from the tokens that are left."""
        beam = self._beam
        for _ in range(_MAX_EXPANSIONS):
            is_left = self._logits[self._allowed] > _TAKEN
            if not is_left.any():
                return
            sequence = beam.sequence.fork()
            chosen = sequence.append_sampled(self._logits.copy())
            tokens = (*beam.tokens, *chosen, *sequence.append_forced())
            if sequence.refused and not beam.sequence.refused:
                best = np.where(is_left, self._adjusted, -inf).argmax()
                wanted = (*beam.tokens, int(self._allowed[best]))
                on_refusal(_RefusedBeam(wanted, *self._add([best]), sequence.refused[0]))
            picked = np.isin(self._allowed, chosen or sequence.matcher.vocabulary.end_tokens)
            if not (picked & is_left).any():
                return
            self._logits[self._allowed[picked]] = _TAKEN
            yield Beam(sequence, tokens, *self._add(picked), beam.cache)

    def _add(self, picked: Any) -> tuple[float, float]:
        """Returns the beam's rank and bias after any one of the allowed tokens at these indices."""
        gain = logsumexp(self._adjusted[picked])
        return self._beam.rank + gain, self._beam.bias + gain - logsumexp(self._plain[picked])
