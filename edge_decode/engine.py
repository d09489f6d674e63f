"""A bundle loaded on a device, which answers requests."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from edge_automata.errors import EdgeDecodeError
from edge_automata.forks import delaying_forks
from edge_automata.vocabulary import Vocabulary
from edge_decode.batches import answer_each
from edge_decode.bundle import Bundle, StrPath, load_whole
from edge_decode.decoding.levers import Levers
from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.decoding.runs import Runner
from edge_decode.errors import AnswerError, RequestError
from edge_decode.finishing.outcome import unstarted
from edge_decode.finishing.retries import validated
from edge_decode.interrupt import Cancel, Interrupt, Interrupted
from edge_decode.loading import load_parts, scores_all_text
from edge_decode.manifest import damaged
from edge_decode.prefixes.stored import stored_spans
from edge_decode.preparing.forms import GrammarLike
from edge_decode.preparing.jobs import Jobs
from edge_decode.prompting.messages import Prompt
from edge_decode.request import GREEDY, Keywords, Request, refuse_unknown
from edge_decode.result import Result
from edge_decode.sampling import Sampling
from edge_decode.scoring.labels import MAX_LABEL_TOKENS, answers_of, choice_of, probabilities
from edge_decode.session import Session
from edge_decode.stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

_ALL_LEVERS = Levers()
_log = logging.getLogger("edge_decode")


class Engine:
    """Made by `load`. Threads may share one; their requests take turns at the model."""

    @delaying_forks()
    def __init__(
        self,
        bundle: Bundle,
        session: Session,
        levers: Levers = _ALL_LEVERS,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.vocabulary = vocabulary or Vocabulary.load(bundle.path)
        if not scores_all_text(self.vocabulary, session.width):
            raise damaged(bundle.path, "its tokenizer has text tokens that its model lacks")
        self.device = session.device
        self._session = session
        self._jobs = Jobs(bundle, self.vocabulary, session.context)
        stored = stored_spans(bundle, session) if levers.prefixes else ()
        self._runner = Runner(Model(session, stored), levers)

    @classmethod
    def load(
        cls,
        bundle: StrPath,
        device: StrPath = "auto",
        threads: int | None = None,
        *,
        trusted_key: StrPath | None = None,
    ) -> Engine:
        """`device` is "auto", "cpu", "cuda", "tensorrt", or a profile's name or file.

        One that is named and missing is an error. "auto" logs a warning if it leaves a GPU unused.
        With `trusted_key`, a public key's PEM file, only a bundle signed with it loads.
        """
        return load_whole(
            bundle, trusted_key, lambda opened: engine_on(opened, device, threads, cls)
        )

    @property
    def device_reason(self) -> str:
        """A sentence on what runs the model, with which settings, and why."""
        return str(self._session.choice)

    def generate(
        self,
        prompt: Prompt,
        grammar: GrammarLike | None = None,
        max_tokens: int = 256,
        sampling: Sampling = GREEDY,
        describe: bool = True,
        **keywords: Unpack[Keywords],
    ) -> Result:
        """Answers a prompt or a list of messages, in the form of `grammar`.

        `grammar` is a spec, a Pydantic model, a compiled grammar or the name of one in the bundle.
        """
        refuse_unknown(keywords)
        request = Request(prompt, grammar, max_tokens, sampling, describe, **keywords)
        meter = Meter(Interrupt(request.deadline, request.cancel))
        try:
            job = self._jobs.prepare(request, meter.interrupt)
        except Interrupted as interrupted:
            return unstarted(meter, interrupted.reason)
        return validated(self._jobs, job, meter, self._runner.write)

    def stream(
        self,
        prompt: Prompt,
        grammar: GrammarLike | None = None,
        max_tokens: int = 256,
        sampling: Sampling = GREEDY,
        describe: bool = True,
        **keywords: Unpack[Keywords],
    ) -> Stream:
        """As `generate`, but yields the text as it is written. A bad request fails here."""
        refuse_unknown(keywords)
        request = Request(prompt, grammar, max_tokens, sampling, describe, **keywords)
        if request.validate or request.beams:
            option = "validate" if request.validate else "beams"
            raise RequestError(f"a stream cannot take text back. Use generate with {option}")
        meter = Meter(Interrupt(request.deadline, request.cancel))
        try:
            return Stream(self._runner.start(self._jobs.prepare(request, meter.interrupt), meter))
        except Interrupted as interrupted:
            return Stream(unstarted(meter, interrupted.reason))

    def batch(
        self, requests: Iterable[Prompt | Mapping[str, Any]], **shared: Any
    ) -> list[Result | EdgeDecodeError]:
        """A result for each request, in order, or the error that `generate` would have raised.

        A request is a prompt, or a dict of `generate`'s arguments, which override those `shared`.
        """
        return answer_each(self.generate, requests, shared)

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
        """The probability of each label as the whole answer, the likeliest first. They sum to 1.

        Raises AnswerError after a deadline or a cancellation, since every label needs its turn.
        """
        choice = choice_of(labels)
        keywords: Keywords = {"system": system, "deadline": deadline, "cancel": cancel}
        request = Request(prompt, choice, MAX_LABEL_TOKENS, GREEDY, describe, **keywords)
        meter = Meter(Interrupt(request.deadline, request.cancel))
        answers = answers_of(choice, self.vocabulary)
        try:
            job = self._jobs.prepare(request, meter.interrupt)
            return probabilities(self._runner.model, job, answers, meter)
        except Interrupted as interrupted:
            raise AnswerError(
                f"classify was stopped ({interrupted.reason}) before it had scored every label. "
                "Allow more time, or give fewer labels",
                unstarted(meter, interrupted.reason),
            ) from None


def engine_on(
    bundle: Bundle, device: StrPath, threads: int | None, kind: type[Engine] = Engine
) -> Engine:
    """`Engine.load` for a bundle that is open already."""
    session, vocabulary = load_parts(bundle, device, threads)
    _log.log(logging.WARNING if session.choice.is_second_best else logging.INFO, session.choice)
    return kind(bundle, session, vocabulary=vocabulary)


def parts_of(engine: Engine) -> tuple[Jobs, Runner]:
    """For our own front ends, which take the steps of `generate` one by one."""
    return engine._jobs, engine._runner
