"""Turns decoded tokens into what callers get: deltas while an answer runs, then its result."""

from dataclasses import replace

from edge_decode.cancellation import Interrupt, Interrupted, Reason
from edge_decode.decoding.detokenizer import Detokenizer
from edge_decode.decoding.scheduler import RunningRequest
from edge_decode.decoding.sequence import Sequence
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.runner import ModelRunner
from edge_decode.model.stats import StatsTracker
from edge_decode.parsers import ToolsParser
from edge_decode.result import Delta, Result, TokenLogprob, ToolCall
from edge_decode.review.reviewer import Reviewer
from edge_decode.scoring.beams import BeamSearch
from edge_decode.scoring.confidence import score_fields
from edge_decode.scoring.logprobs import score_tokens


class OutputProcessor:
    """Follows one running request, and reports what its answer has gained since the last delta."""

    def __init__(self, model: ModelRunner, running: RunningRequest, reviewer: Reviewer) -> None:
        self._model = model
        self._running = running
        self._prepared, self._sequence = running.prepared, running.sequence
        self._detokenizer = Detokenizer(running.sequence, lambda: reviewer.stable_length)
        self._reviewer = reviewer
        self._sent_text = self._sent_content = self._sent_logprobs = 0  # characters, and tokens

    def next_delta(self) -> Delta | None:
        """Returns the new text, or None if there is none. The last pass's goes in `last_delta`."""
        if self._running.is_done:
            return None
        text = self._detokenizer.decode()
        return self._delta(text, None) if len(text) > self._sent_text else None

    def last_delta(self) -> Delta:
        """Returns the rest of the text, with the result."""
        result = build_result(self._prepared, self._sequence, self._running.interruption)
        result = replace(result, probability=self._reviewer.probability)
        if refusal := self._reviewer.refusal:
            return Delta("", result=decline(result, refusal))
        if result.finish_reason != "length" or self._prepared.on_length == "steer":
            result = add_confidence(self._model, self._prepared, result)
        return self._delta(result.text, result)

    def starts_with_text(self) -> bool:
        """Whether it is certain by now that the answer does not start with a tool call."""
        if self._reviewer.refusal:
            return False
        content, calls = self._split(self._detokenizer.decode())
        return bool(content or (self._is_whole and not calls))

    def mark_lost_call(self, delta: Delta) -> Delta:
        """Marks the fallback's result "length" if running out of tokens prevented a call."""
        if delta.result is None or 0 not in self._sequence.cuts:
            return delta
        return replace(delta, result=replace(delta.result, finish_reason="length"))

    @property
    def _is_whole(self) -> bool:
        sequence = self._sequence
        return sequence.is_finished and not (sequence.is_cut_off or self._running.interruption)

    def _delta(self, text: str, result: Result | None) -> Delta:
        content, calls = self._split(text)
        new_text, new_content = text[self._sent_text :], content[self._sent_content :]
        self._sent_text, self._sent_content = len(text), len(content)
        return Delta(new_text, new_content, calls, self._new_logprobs(), result)

    def _split(self, text: str) -> tuple[str, tuple[ToolCall, ...]]:
        parser = self._prepared.parser
        return parser.split(text, self._is_whole) if isinstance(parser, ToolsParser) else (text, ())

    def _new_logprobs(self) -> tuple[TokenLogprob, ...]:
        top = self._prepared.request.logprobs
        if top is None:
            return ()
        # Tokens that were decoded within the deadline are scored even after it.
        tracker = replace(self._prepared.tracker, interrupt=Interrupt())
        tokens, start = self._detokenizer.stable_tokens(), self._sent_logprobs
        self._sent_logprobs = len(tokens)
        with self._model.lock(tracker.interrupt), self._model.working_for(self._prepared.tracker):
            return score_tokens(self._model, self._prepared.prompt, tokens, tracker, start, top)


def build_result(
    prepared: PreparedRequest, sequence: Sequence, interruption: Reason | None = None
) -> Result:
    """Returns the result of a sequence that has ended. Its value is not yet parsed."""
    data = bytes(sequence.data)
    cuts = () if interruption else sequence.cuts
    steered = tuple(dict.fromkeys(prepared.parser.find_field(data, cut) for cut in cuts))
    texts = [prepared.request.system or "", *(each["content"] for each in prepared.messages)]
    counts = len(prepared.prompt), len(sequence.tokens), sequence.forced_tokens
    return Result(
        text=Detokenizer(sequence).decode(is_last=True),
        value=None,
        finish_reason=interruption or ("length" if steered else "stop"),
        steered=steered,
        token_ids=sequence.tokens,
        stats=prepared.tracker.build_stats(*counts),
        dropped=prepared.vocabulary.dropped_characters(texts),
    )


def decline(result: Result, refusal: str) -> Result:
    """Returns the result without its text, so that nothing can take that for an answer."""
    emptied = replace(result, text="", token_ids=[], steered=(), confidence=None, score=None)
    return replace(emptied, finish_reason="declined", refusal=refusal)


def build_empty_result(tracker: StatsTracker, reason: Reason) -> Result:
    """Returns the result of a request that was interrupted before it had any text."""
    stats = tracker.build_stats(0, 0, 0)
    return Result(text="", value=None, finish_reason=reason, steered=(), token_ids=[], stats=stats)


def build_ranked_result(model: ModelRunner, search: BeamSearch) -> Result:
    """Runs a beam search. Returns its best answer, with the others as alternatives."""
    prepared = search.prepared
    reviewer = Reviewer(model, prepared, may_correct=False)
    try:
        ranked = [(Sequence(prepared), 0.0)] if reviewer.refusal else search.run()
        with model.turn(prepared.tracker):
            reviewer.review(ranked[0][0])
        if reviewer.refusal:
            return decline(build_result(prepared, ranked[0][0]), reviewer.refusal)
        results = [
            add_confidence(model, prepared, replace(build_result(prepared, sequence), score=score))
            for sequence, score in ranked
        ]
        if results[-1].finish_reason in ("deadline", "cancelled"):
            raise Interrupted(results[-1].finish_reason)
    except Interrupted as interrupted:
        return build_result(prepared, search.best_so_far(), interrupted.reason)
    best, *others = results
    return replace(_with_new_stats(prepared, best), alternatives=tuple(others))


def add_confidence(model: ModelRunner, prepared: PreparedRequest, result: Result) -> Result:
    """Adds it if the request asks. If there is no time left for that, the result is interrupted."""
    if not prepared.request.confidence or result.finish_reason not in ("stop", "length"):
        return result
    try:
        result = replace(result, confidence=score_fields(model, prepared, result))
    except Interrupted as interrupted:
        result = replace(result, finish_reason=interrupted.reason, steered=())
    return _with_new_stats(prepared, result)


def _with_new_stats(prepared: PreparedRequest, result: Result) -> Result:
    counts = len(prepared.prompt), len(result.token_ids), result.stats.forced_tokens
    return replace(result, stats=prepared.tracker.build_stats(*counts))
