"""Chooses the answer under a grammar that the model was tuned for.

The examples list likely answers, and the model scores each in one forward pass. If they leave
most of its probability unspent, the model also writes an answer of its own. The best by both wins.
"""

from collections.abc import Iterable
from dataclasses import replace
from math import exp, inf, log
from operator import itemgetter
from typing import NamedTuple

from edge_automata import Tools
from edge_decode.cancellation import Interrupted
from edge_decode.decoding.scheduler import Scheduler
from edge_decode.examples.candidates import Candidate
from edge_decode.examples.ensemble import Logprobs
from edge_decode.examples.guidance import Guidance
from edge_decode.examples.labels import get_intent
from edge_decode.examples.narrowing import keep_tools
from edge_decode.examples.predictor import OFF_TOPIC_PROBABILITY
from edge_decode.inputs.choices import SpelledAnswer, spell_value
from edge_decode.inputs.prepare import PreparedRequest, RequestPreparer
from edge_decode.model.runner import ModelRunner
from edge_decode.parsers import make_parser
from edge_decode.review.reviewer import Reviewer
from edge_decode.scoring.logprobs import compute_logprobs, logsumexp

_MAX_PASSES = 6
"""For scoring the examples' candidates, before the model's own answer and again after it."""
_MARGIN = 2.5
"""A candidate whose score must stay this far below the best one's changes nothing."""
_MAX_UNSPENT = 0.4
_MIN_UNSPENT = 1e-4
_INVENTED = -14.0
"""The log-probability, under the examples, of an answer that has a value which the input lacks."""
_UNFINISHED = SpelledAnswer("", [], [], False)
"""Stands for an answer without a text: it lacks a value, was declined, or ran out of tokens."""


class ScoredCandidate(NamedTuple):
    candidate: Candidate
    answer: SpelledAnswer
    model_logprob: float

    @property
    def logprobs(self) -> Logprobs:
        return self.model_logprob, self.candidate.logprob

    @property
    def is_off_topic(self) -> bool:
        return self.answer.is_allowed and self.candidate.value is None

    @property
    def is_cut_off(self) -> bool:
        return self.answer is _UNFINISHED and not self.candidate.refusal

    @property
    def is_answer(self) -> bool:
        return self.answer.is_allowed and not (self.is_off_topic or self.candidate.refusal)


class Reranker:
    """Serves one request, whose guidance has `reranking`."""

    def __init__(
        self,
        model: ModelRunner,
        scheduler: Scheduler,
        preparer: RequestPreparer,
        prepared: PreparedRequest,
    ) -> None:
        assert prepared.guidance.reranking and prepared.spec
        self._model, self._scheduler, self._preparer = model, scheduler, preparer
        self._prepared, self._spec = prepared, prepared.spec
        self._reranking = prepared.guidance.reranking
        self._plain = Guidance(
            described=prepared.guidance.described, tuned_as=prepared.guidance.tuned_as
        )
        self._scored: dict[str | None, ScoredCandidate] = {}  # by their text, if they have one

    def choose(self) -> PreparedRequest:
        """Returns the request with its answer given, or declined. Raises Interrupted."""
        prepared, scored = self._prepared, self.score_candidates()
        chances = self._reranking.ensemble.compute_probabilities([it.logprobs for it in scored])
        rated, may_decline = list(zip(chances, scored, strict=True)), prepared.request.decline
        off_topic = self._reranking.off_topic
        off_topic_chance = sum(chance for chance, it in rated if it.is_off_topic)
        is_off_topic = off_topic_chance > OFF_TOPIC_PROBABILITY * sum(chances)
        if is_off_topic and (may_decline or not off_topic.refusal):
            return self._preparer.with_guidance(prepared, off_topic)
        choices = (
            (chance, it)
            for chance, it in rated
            if it.is_answer or it.is_cut_off or (may_decline and not it.is_off_topic)
        )
        chance, best = max(choices, key=itemgetter(0), default=(0.0, None))
        refusal = best.candidate.refusal if best else None
        # If the grammar forbids the text, it names the value. With no text, the decode loop runs.
        text = best.answer.text if best and not (best.is_cut_off or refusal) else None
        guidance = replace(prepared.guidance, reranking=None, probability=chance)
        return self._preparer.with_guidance(
            prepared, replace(guidance, answer=text, refusal=refusal)
        )

    def score_candidates(self) -> list[ScoredCandidate]:
        """Returns every answer that could win. Raises Interrupted."""
        examples, spec = self._reranking.candidates, self._spec
        with self._model.turn(self._prepared.tracker):
            self._score_best(examples.list_candidates() if examples else [Candidate(None, 0.0)])
            best = examples.predictions[0] if examples else None
            is_open = best and best.open and self._could_win(log(best.probability + 1e-12))
            if is_open or self._unspent > _MAX_UNSPENT:
                intent = self._add_own_answer(self._plain)
                # The model also writes the arguments of the tool that the examples prefer.
                tools = [tool["name"] for tool in spec.tools] if isinstance(spec, Tools) else []
                if best and is_open and intent != best.intent and best.intent in tools:
                    assert isinstance(spec, Tools)
                    narrowed = keep_tools(spec, [best.intent], must_call=True)
                    self._add_own_answer(replace(self._plain, described=narrowed))
        return list(self._scored.values())

    @property
    def _unspent(self) -> float:
        """The most probability that the model can give an answer that is not yet scored."""
        whole = (it for it in self._scored.values() if it.answer.is_allowed)
        return max(1 - sum(exp(it.model_logprob) for it in whole), _MIN_UNSPENT)

    def _could_win(self, examples_logprob: float) -> bool:
        ensemble = self._reranking.ensemble
        best = max((ensemble.score(*it.logprobs) for it in self._scored.values()), default=-inf)
        return ensemble.score(log(self._unspent), examples_logprob) > best - _MARGIN

    def _score_best(self, candidates: Iterable[Candidate]) -> None:
        limit = len(self._scored) + _MAX_PASSES
        for candidate in candidates:
            has_room = len(self._scored) < limit or candidate.value is None
            if has_room and self._could_win(candidate.logprob):
                self._score(candidate)

    def _score(self, candidate: Candidate) -> None:
        """Of an answer that the grammar forbids, the part that it allows is scored."""
        prepared = self._prepared
        prompt, grammar = prepared.messages[-1]["content"], prepared.grammar
        try:
            answer = spell_value(self._spec, grammar, prepared.vocabulary, candidate.value, prompt)
        except ValueError:  # only JSON can be written with a value missing
            answer = _UNFINISHED
        # Under a ban, another candidate may say the same in other words.
        may_refuse = candidate.may_refuse and not prepared.has_word_terms
        fits = len(prepared.prompt) + len(answer.tokens) <= prepared.context
        key = candidate.refusal if answer is _UNFINISHED else answer.text
        if key in self._scored or not fits or not (answer.is_allowed or may_refuse):
            return
        twins = (
            text for text in self._scored if text and text.casefold() == answer.text.casefold()
        )
        for twin in list(twins):  # where the input's "den" is forbidden, "DEN" is what it means
            if answer.is_allowed > self._scored[twin].answer.is_allowed:
                del self._scored[twin]
            elif answer.is_allowed < self._scored[twin].answer.is_allowed:
                return
        self._scored[key] = ScoredCandidate(candidate, answer, self._compute_logprob(answer))

    def _compute_logprob(self, answer: SpelledAnswer) -> float:
        """Sums over the tokens that are sampled, with no mask. Forced ones were never trained."""
        prepared = self._prepared
        ends = sorted(prepared.vocabulary.end_tokens)
        rows = compute_logprobs(
            self._model, prepared.prompt, answer.tokens, answer.choices, prepared.tracker
        )
        chosen = (answer.tokens[index] for index in answer.choices)
        return sum(
            logsumexp(row[ends]) if token in ends else float(row[token])
            for token, row in zip(chosen, rows, strict=True)
        )

    def _add_own_answer(self, guidance: Guidance) -> str | None:
        """Decodes and reviews an answer as any other, and scores it. Returns its intent."""
        prepared = self._preparer.with_guidance(self._prepared, guidance)
        prepared = replace(prepared, request=replace(prepared.request, on_length="error"))
        reviewer = Reviewer(self._model, prepared)
        running = self._scheduler.start(prepared, reviewer)
        for _ in self._scheduler.decode(running, lambda: None):
            pass
        if running.interruption:
            raise Interrupted(running.interruption)
        examples, sequence = self._reranking.candidates, running.sequence
        if reviewer.refusal or sequence.is_cut_off:
            listed = sum(exp(it.candidate.logprob) for it in self._scored.values())
            rest = Candidate(None, log(max(1 - listed, _MIN_UNSPENT)), reviewer.refusal)
            scored = ScoredCandidate(rest, _UNFINISHED, log(self._unspent))
            self._scored.setdefault(None, scored)
            return None
        value = make_parser(self._spec, gives_instances=False).parse(sequence.data.decode())
        if value is None:
            return None
        if examples:
            self._score_best(it for it in examples.list_candidates(value) if it.value is not None)
        logprob = examples.score(value) if examples else 0.0
        invented = None if logprob > -inf else "The input lacks a value that the answer needs."
        self._score(Candidate(value, max(logprob, _INVENTED), invented))
        return get_intent(self._spec, value)
