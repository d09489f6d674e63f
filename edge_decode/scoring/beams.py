"""Beam search under a grammar.

Beams compete by their choices alone, each among the allowed tokens. If forced text counted too, a
beam that had closed a string and paid for the next key would lose to those that ramble on. The
finished answers are then ranked by their whole probability before masking, forced text included,
since that is what tells a label that the model meant from one that only starts like it.
"""

from collections.abc import Iterable
from dataclasses import replace
from heapq import merge, nlargest
from itertools import chain
from math import inf
from operator import attrgetter

import numpy as np

from edge_decode.decoding.answer import Answer
from edge_decode.decoding.cursors import Continuation
from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.decoding.sampler import Sampler
from edge_decode.finishing.outcome import result_of
from edge_decode.interrupt import Interrupted, Reason
from edge_decode.preparing.jobs import Job
from edge_decode.result import Result
from edge_decode.scoring.branches import Beam, Choices, allowed_tokens
from edge_decode.scoring.confidence import with_confidence
from edge_decode.scoring.totals import totals
from edge_decode.session import Read

_RANK = attrgetter("rank")


class Search:
    def __init__(self, model: Model, job: Job, width: int, meter: Meter) -> None:
        self._model = model
        self._job = job
        self._width = width
        self._meter = meter
        self._sampler = Sampler(job.request.sampling, job.vocabulary)
        self._finished: list[Beam] = []  # the best so far, by rank
        self._ranks: dict[tuple[bytes, bool], float] = {}  # the best, by text and whether it ended
        self._wishes: list[tuple[float, Continuation]] = []  # what the budget refused, by rank
        answer = Answer(job.cursor(), job.request.sampling, job.reader)
        self._live = self._select([Beam(answer, tuple(answer.take_forced()))])

    def result(self) -> Result:
        """The best answer, with the others as its alternatives. No value is read yet."""
        model, job, meter = self._model, self._job, self._meter
        try:
            with model.turn(meter):
                while self._live:
                    # In this order neighbours share the most cache.
                    beams = sorted(self._live, key=attrgetter("tokens"))
                    branches = [self._choices(beam).branches() for beam in beams]
                    self._live = self._select(merge(*branches, key=_RANK, reverse=True))
                scores = self._scores()
        except Interrupted as interrupted:
            return self._so_far(interrupted.reason)
        results = [self._result(beam, score) for beam, score in scores.items()]
        if results[-1].finish_reason not in ("stop", "length"):  # time ran out for confidence
            return self._so_far(results[-1].finish_reason)
        best, *others = sorted(results, key=attrgetter("score"), reverse=True)
        stats = meter.stats(len(job.prompt), len(best.token_ids), best.stats.forced_tokens)
        return replace(best, stats=stats, alternatives=tuple(others))

    def _choices(self, beam: Beam) -> Choices:
        model, prompt = self._model, self._job.prompt
        tokens = prompt + beam.answer.tokens
        allowed = allowed_tokens(beam.answer.cursor, model.session.width)
        model.restore(beam.cache)
        [logits] = model.read(tokens, [Read(len(tokens) - 1, allowed)], self._meter)
        saved = len(beam.cache[-1].tokens if beam.cache else prompt)
        beam = replace(beam, cache=beam.cache + model.save(saved))
        choices = Choices(beam, logits, allowed, self._sampler)
        if wish := choices.wish():
            self._wishes.append(wish)
        return choices

    def _select(self, beams: Iterable[Beam]) -> list[Beam]:
        """Of beams that come best first, sets the finished aside and returns those to go on."""
        live: list[Beam] = []
        for beam in beams:
            if len(self._finished) == self._width and beam.rank <= self._finished[-1].rank:
                break  # a rank only ever falls
            text = bytes(beam.answer.data), beam.answer.is_over
            # The likelier beam of the same text may have died out, so the best one always stays.
            if (live or self._finished) and beam.rank <= self._ranks.get(text, -inf):
                continue
            self._ranks[text] = beam.rank
            self._wishes += [(beam.rank, refused) for refused in beam.answer.refused[-1:]]
            if beam.answer.is_over:
                others = [each for each in self._finished if each.answer.data != beam.answer.data]
                self._finished = nlargest(self._width, [*others, replace(beam, cache=())], _RANK)
            else:
                live.append(beam)
                if len(live) == self._width:
                    break
        shortest = min((len(beam.answer.data) for beam in live), default=0)
        self._ranks = {
            (data, is_over): rank
            for (data, is_over), rank in self._ranks.items()
            if is_over or len(data) >= shortest  # no beam can come to a shorter text again
        }
        return live

    def _scores(self) -> dict[Beam, float]:
        job = self._job
        spellings = {beam: beam.spellings(job.budget) for beam in self._finished}
        answers = chain.from_iterable(spellings.values())
        logs = totals(self._model, job.prompt, answers, job.vocabulary.end_tokens, self._meter)
        return {
            beam: float(np.logaddexp.reduce([logs[tokens] for tokens in own])) + beam.lean
            for beam, own in spellings.items()
        }

    def _result(self, beam: Beam, score: float) -> Result:
        """An answer is also steered if it only won because the budget stopped a likelier one."""
        job, data = self._job, bytes(beam.answer.data)
        result = replace(result_of(job, beam.answer, self._meter), score=score)
        likelier = (refused for rank, refused in sorted(self._wishes)[::-1] if rank > beam.rank)
        cuts = (cut for cut in map(beam.answer.cut_from, likelier) if cut is not None)
        if not result.steered and (cut := next(cuts, None)) is not None:
            field = job.reader.field_at(data, cut)
            result = replace(result, finish_reason="length", steered=(field,))
        return with_confidence(self._model, job, result, self._meter)

    def _so_far(self, reason: Reason) -> Result:
        best = max(self._live + self._finished, key=_RANK)
        return result_of(self._job, best.answer, self._meter, reason)
