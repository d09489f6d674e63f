"""The engine: a bundle loaded on a device, which answers requests.

Every answer takes one path. `prepare` turns a `Request` into token ids and a compiled grammar, and
`run` decodes it as an iterator of `Delta`. All else here, the command line and the server are built
on those two.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from edge_automata import EdgeDecodeError, Grammar, Vocabulary
from edge_automata.runtime import delaying_forks, interruptible
from edge_decode.bundle.manifest import make_damaged_error
from edge_decode.bundle.reader import Bundle, StrPath, load_with_retry
from edge_decode.cancellation import Cancel, Interrupt, Interrupted
from edge_decode.decoding.sampler import LogitsProcessor
from edge_decode.decoding.scheduler import DecodeOptions, RunningRequest, Scheduler
from edge_decode.errors import AnswerError, RequestError, StoppedError
from edge_decode.examples.guide import guide_tuned_model
from edge_decode.examples.predictor import Predictor
from edge_decode.inputs.prepare import PreparedRequest, RequestPreparer
from edge_decode.model.batch_runner import make_runner
from edge_decode.model.loader import has_logits_for_all_text, load_model_and_vocabulary
from edge_decode.model.session import Session
from edge_decode.model.stats import StatsTracker
from edge_decode.model.stored_prefixes import find_stored_prefixes
from edge_decode.outputs import OutputProcessor, build_empty_result, build_ranked_result
from edge_decode.read_ahead import PendingResult, read_ahead, value_or_error
from edge_decode.request import (
    GREEDY,
    GrammarLike,
    Keywords,
    Prompt,
    Request,
    freeze_iterators,
    refuse_unknown,
)
from edge_decode.result import Delta, Result
from edge_decode.review.rerank import Reranker, ScoredCandidate
from edge_decode.review.reviewer import Reviewer
from edge_decode.sampling import Sampling
from edge_decode.scoring import labels as label_scoring
from edge_decode.scoring.beams import BeamSearch
from edge_decode.scoring.explain import Explanation, explain_tokens
from edge_decode.stream import Stream
from edge_decode.validation import pick_valid, prepare_retry

if TYPE_CHECKING:
    from typing_extensions import Unpack

_DEFAULT_OPTIONS = DecodeOptions()
_log = logging.getLogger("edge_decode")


class Engine:
    """Made by `load`. Threads may share one, and their requests then share forward passes."""

    @delaying_forks()
    def __init__(
        self,
        bundle: Bundle,
        session: Session,
        options: DecodeOptions = _DEFAULT_OPTIONS,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.vocabulary = vocabulary or Vocabulary.load(bundle.path)
        if not has_logits_for_all_text(self.vocabulary, session.width):
            raise make_damaged_error(
                bundle.path, "its tokenizer has text tokens that its model lacks"
            )
        self.device = session.device
        self.context = session.context
        """The most tokens that a prompt and its answer may have together."""
        self._preparer = RequestPreparer(bundle, self.vocabulary, session.context)
        stored = find_stored_prefixes(bundle, session) if options.prefix_cache else ()
        self._model = make_runner(session, stored)
        self._scheduler = Scheduler(self._model, options)
        self.max_batch = self._scheduler.max_batch
        """The most requests that share a forward pass."""

    @classmethod
    def load(
        cls,
        bundle: StrPath,
        device: StrPath = "auto",
        threads: int | None = None,
        *,
        trusted_key: StrPath | None = None,
    ) -> Engine:
        """Loads the bundle at a path.

        `device` is "auto", "cpu", "cuda", "tensorrt", or a profile's name or file. A device that is
        named but missing is an error, and "auto" logs a warning if it leaves a GPU unused. With
        `trusted_key`, a public key's PEM file, only a bundle that is signed with it loads.
        """
        return load_with_retry(bundle, trusted_key, lambda it: cls.from_bundle(it, device, threads))

    @classmethod
    def from_bundle(cls, bundle: Bundle, device: StrPath, threads: int | None) -> Engine:
        """As `load`, for a bundle that is open already."""
        session, vocabulary = load_model_and_vocabulary(bundle, device, threads)
        _log.log(logging.WARNING if session.choice.is_fallback else logging.INFO, session.choice)
        return cls(bundle, session, vocabulary=vocabulary)

    @property
    def device_reason(self) -> str:
        """A sentence that says which device runs the model, with which settings, and why."""
        return self._model.session.device_reason

    # The one path of a request

    def prepare(self, request: Request, predictor: Predictor | None = None) -> PreparedRequest:
        """Checks a request, compiles its grammar and tokenizes its prompt, without the model.

        The request's deadline starts now. Raises StoppedError at that or a cancellation.
        `predictor` stands in for what the grammar was taught, so that `teach` can try one out.
        """
        tracker = StatsTracker(Interrupt(request.deadline, request.cancel))
        try:
            prepared = self._preparer.prepare(request, tracker, predictor)
        except Interrupted as interrupted:
            raise _stopped(tracker, interrupted) from None
        if request.sampling.logit_bias:
            LogitsProcessor(request.sampling, self.vocabulary)  # refuses unknown ids and words
        return prepared

    def run(self, prepared: PreparedRequest) -> Iterator[Delta]:
        """Queues a request. The last delta holds its result, whose value is not yet parsed.

        Only a request with `stream` gets earlier deltas. The model runs only inside a `next`, of
        this request's deltas or of another's.
        """
        if prepared.guidance.reranking or prepared.request.beams:
            return self._search(prepared)
        reviewer = Reviewer(self._model, prepared)
        running = self._scheduler.start(prepared, reviewer)
        return self._follow(running, OutputProcessor(self._model, running, reviewer))

    def answer(self, request: Request, predictor: Predictor | None = None) -> Result:
        """Runs a request to its end, and parses and validates the value, with retries."""
        return self._submit(request, predictor)()

    # What users call

    def generate(
        self,
        prompt: Prompt,
        grammar: GrammarLike | None = None,
        max_tokens: int = 256,
        sampling: Sampling = GREEDY,
        describe: bool = True,
        **keywords: Unpack[Keywords],
    ) -> Result:
        """Answers a prompt, or a list of messages, in the form that `grammar` gives.

        `grammar` is a spec, a Pydantic model, a compiled grammar or the name of one in the bundle.
        """
        refuse_unknown(keywords)
        return self.answer(Request(prompt, grammar, max_tokens, sampling, describe, **keywords))

    def stream(
        self,
        prompt: Prompt,
        grammar: GrammarLike | None = None,
        max_tokens: int = 256,
        sampling: Sampling = GREEDY,
        describe: bool = True,
        **keywords: Unpack[Keywords],
    ) -> Stream:
        """As `generate`, but yields the text as it is decoded. A bad request fails at this call."""
        refuse_unknown(keywords)
        request = Request(prompt, grammar, max_tokens, sampling, describe, **keywords)
        return self.open_stream(request)

    def batch(
        self, requests: Iterable[Prompt | Mapping[str, Any]], **shared: Any
    ) -> list[Result | EdgeDecodeError]:
        """Returns a result for each request, in order, or the error that `generate` would raise.

        A request is a prompt, or a dict of `generate`'s arguments that override the `shared` ones.
        Up to `max_batch` of them share each forward pass.
        """
        if isinstance(requests, str | bytes | Mapping) or not isinstance(requests, Iterable):
            raise RequestError("a batch is a list of prompts, or of dicts of generate's arguments")
        refuse_unknown(shared)
        defaults = {"prompt": None, **freeze_iterators(shared)}
        own = (dict(it) if isinstance(it, Mapping) else {"prompt": it} for it in requests)
        made = (value_or_error(partial(_make_request, defaults | arguments)) for arguments in own)
        with closing(self.answer_in_order(made)) as answers:
            return [wait() for wait in answers]

    def classify(
        self,
        prompt: Prompt,
        labels: Iterable[str],
        *,
        system: str | None = None,
        describe: bool = True,
        deadline: float | None = None,
        cancel: Cancel | None = None,
    ) -> dict[str, float]:
        """Returns the probability that each label is the whole answer, the likeliest first.

        They sum to 1. A deadline or a cancellation raises AnswerError: there is no partial answer.
        """
        choice = label_scoring.make_choice(labels)
        keywords: Keywords = {"system": system, "deadline": deadline, "cancel": cancel}
        request = Request(prompt, choice, label_scoring.MAX_TOKENS, GREEDY, describe, **keywords)
        answers = label_scoring.tokenize_labels(choice, self.vocabulary)
        prepared = self.prepare(replace(request, guided=False))
        try:
            return label_scoring.score_labels(self._model, prepared, answers)
        except Interrupted as interrupted:
            raise _stopped(prepared.tracker, interrupted) from None

    # What the command line and the server call besides

    def answer_in_order(
        self, requests: Iterable[Request | EdgeDecodeError]
    ) -> Generator[PendingResult, None, None]:
        """As `batch`, but lazily: yields, for each request, the function that gives its result."""
        return read_ahead(requests, self._submit, self.max_batch)

    def open_stream(self, request: Request) -> Stream:
        """As `stream`, for a `Request`."""
        request = replace(request, stream=True)
        try:
            prepared = self.prepare(request)
        except StoppedError as stopped:
            return Stream(None, iter([Delta("", result=stopped.result)]))
        return Stream(prepared, self.run(prepared))

    def explain(self, request: Request) -> Explanation:
        """Answers a request, and reports what the mask did at each token. Nothing is declined."""
        prepared = self._rerank(self.prepare(replace(request, decline=False)))
        result = _get_result(self.run(prepared))
        return Explanation(result, explain_tokens(self._model, prepared, result.token_ids))

    def compile(self, grammar: GrammarLike, cancel: Cancel | None = None) -> Grammar:
        """Returns the compiled grammar that a request with this `grammar` uses, and caches it."""
        tracker = StatsTracker(Interrupt(cancel=cancel))
        try:
            with interruptible(tracker.interrupt.check):
                return self._preparer.constraints.get(grammar).grammar
        except Interrupted as interrupted:
            raise _stopped(tracker, interrupted) from None

    # What `teach` and `tune` call besides

    def score_candidates(self, request: Request, predictor: Predictor) -> list[ScoredCandidate]:
        """Returns the answers that a tuned model chooses among, or none if it is not asked."""
        prepared = self.prepare(request, predictor)
        return (
            self._make_reranker(prepared).score_candidates() if prepared.guidance.reranking else []
        )

    def prepare_for_tuning(self, request: Request) -> PreparedRequest:
        """Prepares a request that names a stored grammar, as if the model were tuned for it."""
        prepared = self.prepare(replace(request, guided=False, describe=False))
        assert prepared.spec and isinstance(request.grammar, str)
        guidance = guide_tuned_model(prepared.spec, request.grammar)
        return self._preparer.with_guidance(prepared, guidance)

    def _rerank(self, prepared: PreparedRequest) -> PreparedRequest:
        """For a tuned model, returns the request with its answer chosen. Raises StoppedError."""
        try:
            return (
                self._make_reranker(prepared).choose() if prepared.guidance.reranking else prepared
            )
        except Interrupted as interrupted:
            raise _stopped(prepared.tracker, interrupted) from None

    def _make_reranker(self, prepared: PreparedRequest) -> Reranker:
        return Reranker(self._model, self._scheduler, self._preparer, prepared)

    def _search(self, prepared: PreparedRequest) -> Iterator[Delta]:
        """Reranks, or searches with beams. Either keeps its turn until it has chosen."""
        try:
            prepared = self._rerank(prepared)
        except StoppedError as stopped:
            yield Delta("", result=stopped.result)
            return
        if prepared.request.beams:
            result = build_ranked_result(self._model, BeamSearch(self._model, prepared))
            yield Delta(result.text, result=result)
        else:
            yield from self.run(prepared)

    def _follow(self, running: RunningRequest, output: OutputProcessor) -> Iterator[Delta]:
        """Yields a queued request's deltas, or its fallback's if it turns out not to be a call."""
        prepared, fallback = running.prepared, running.prepared.fallback

        def look() -> Delta | None:
            running.is_dropped = bool(fallback) and output.starts_with_text()
            return output.next_delta() if prepared.request.stream else None

        yield from self._scheduler.decode(running, look)
        if fallback and (running.is_dropped or output.starts_with_text()):
            yield from map(output.mark_lost_call, self.run(fallback))
        else:
            yield output.last_delta()

    def _submit(self, request: Request, predictor: Predictor | None = None) -> Callable[[], Result]:
        """Prepares and queues a request, and returns the function that waits for its result."""
        try:
            prepared = self.prepare(request, predictor)
        except StoppedError as stopped:
            result = stopped.result
            return lambda: result
        return partial(self._finish, prepared, self.run(prepared))

    def _finish(self, prepared: PreparedRequest, deltas: Iterator[Delta]) -> Result:
        while True:
            try:
                return pick_valid(prepared, _get_result(deltas))
            except AnswerError as error:
                if (retry := prepare_retry(self._preparer, prepared, error)) is None:
                    raise
                prepared, deltas = retry, self.run(retry)


def _get_result(deltas: Iterator[Delta]) -> Result:
    *_, last = deltas
    assert last.result
    return last.result


def _make_request(arguments: dict[str, Any]) -> Request:
    refuse_unknown(arguments)
    return Request(**arguments)


def _stopped(tracker: StatsTracker, interrupted: Interrupted) -> StoppedError:
    return StoppedError(
        f"the request was stopped ({interrupted.reason}) before it had an answer. Allow more time",
        build_empty_result(tracker, interrupted.reason),
    )
