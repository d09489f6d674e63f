"""An order carried out by the library. All of this blocks, so it runs on the queue's threads."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, product

from edge_decode.engine import Engine
from edge_decode.errors import AnswerError, ContextError
from edge_decode.interrupt import Cancel, Interrupt, Interrupted
from edge_decode.jobs import Job
from edge_decode.messages import Prompt
from edge_decode.meter import Meter
from edge_decode.readers import TEXT
from edge_decode.request import Request
from edge_decode.result import Result
from edge_decode.runs import Run
from edge_decode.sampler import Sampler
from edge_decode.scoring.logprobs import TokenScore, score_tokens
from edge_decode.server.deltas import Delta, Differ
from edge_decode.server.errors import ApiError, blaming
from edge_decode.server.grammars import Constraint
from edge_decode.server.orders import Order
from edge_decode.stream import Stream


@dataclass(frozen=True)
class Work:
    order: Order
    jobs: Sequence[Sequence[Job]]
    """By prompt, then by constraint."""
    cancel: Cancel


class Writer:
    def __init__(self, engine: Engine, compile_seconds: float) -> None:
        self._chat_jobs = engine._jobs
        self._text_jobs = engine._jobs.without_template()
        self._runner = engine._runner
        self._compile_seconds = compile_seconds
        longest_token = max(map(len, engine.vocabulary.token_bytes))
        self._most_characters = engine._session.context * longest_token

    def prepare(self, order: Order, cancel: Cancel) -> Work:
        """Needs no turn at the model. Whatever is wrong with the order is found here."""
        interrupt = Interrupt(self._compile_seconds, cancel)
        jobs = [
            [self._job(order, prompt, constraint, interrupt) for constraint in order.constraints]
            for prompt in order.prompts
        ]
        return Work(order, jobs, cancel)

    def write(self, work: Work) -> Iterator[Delta]:
        """The choices, one after another. Raises Interrupted."""
        for choice, (jobs, repeat) in enumerate(product(work.jobs, range(work.order.n))):
            for job in jobs:
                needs_call = job is not jobs[-1]
                deltas = self._deltas(_reseeded(job, repeat), choice, work, needs_call)
                if first := next(deltas, None):
                    yield first
                    yield from deltas
                    break

    def _job(self, order: Order, prompt: Prompt, form: Constraint, interrupt: Interrupt) -> Job:
        request = Request(
            prompt,
            form.grammar,
            order.max_tokens,
            order.sampling,
            form.describe,
            system=form.purpose,
            on_length="steer",
            # Tools that share a request with another form have no part in its lists.
            lists=order.lists if form is order.constraints[-1] else None,
        )
        jobs = self._chat_jobs if order.is_chat else self._text_jobs
        try:
            with blaming(form.param, "messages" if order.is_chat else "prompt"):
                self._check_size(prompt)
                job = jobs.prepare(request, interrupt)
                Sampler(order.sampling, job.vocabulary)  # which checks the ids of logit_bias
        except Interrupted:
            raise ApiError(
                f"the grammar took over {self._compile_seconds:g} s to compile. Simplify it, or "
                "compile it into the bundle and give its grammar_name",
                form.param,
                "compile_timeout",
            ) from None
        return job

    def _check_size(self, prompt: Prompt) -> None:
        """Tokenizing holds the GIL, so what cannot fit is refused without it."""
        size = len(prompt) if isinstance(prompt, str) else sum(len(m["content"]) for m in prompt)
        if size > self._most_characters:
            raise ContextError(
                f"the prompt has {size:,} characters, which the model's context cannot hold. "
                "Shorten the prompt"
            )

    def _deltas(self, job: Job, choice: int, work: Work, needs_call: bool) -> Iterator[Delta]:
        """With `needs_call` there are none, unless the answer starts with a call."""
        meter, top = Meter(Interrupt(cancel=work.cancel)), work.order.top_logprobs
        run, differ = (
            self._runner.start(job, meter),
            Differ(choice, job.reader if work.order.is_chat else TEXT),
        )
        scored = 0
        for text, result in _growing(run, in_steps=work.order.stream or needs_call):
            meter.interrupt.check()
            if needs_call and differ.is_talk(text, result):
                return
            if (result or work.order.stream) and (delta := differ.gained(text, result)):
                scores = [] if top is None else self._scores(run, meter, scored, top)
                scored += len(scores)
                yield replace(delta, scores=scores)

    def _scores(self, run: Run, meter: Meter, start: int, top: int) -> list[TokenScore]:
        """Of the tokens from `start` on that no stop string can take back."""
        tokens = run.answer.tokens
        if not run.answer.is_over:
            ends = accumulate(len(run.job.vocabulary.token_bytes[token]) for token in tokens)
            tokens = tokens[: bisect_right(list(ends), run.answer.settled)]
        return score_tokens(self._runner.model, run.job.prompt, tokens, meter, start, top)


def _growing(run: Run, in_steps: bool) -> Iterator[tuple[str, Result | None]]:
    """The text so far, and at the last the result."""
    if in_steps:
        stream = Stream(run)
        # Clients parse the text themselves, so a value that Python cannot hold is no fault.
        with suppress(AnswerError):
            yield from ((stream.text, None) for _ in stream)
    else:
        run.advance(None)
    result = run.result()
    yield result.text, result


def _reseeded(job: Job, repeat: int) -> Job:
    """Under one seed, all `n` choices would be the same."""
    sampling = job.request.sampling
    if sampling.seed is None:
        return job
    reseeded = replace(sampling, seed=sampling.seed + repeat)
    return replace(job, request=replace(job.request, sampling=reseeded))
