"""Prepared work carried out by the library. It blocks, so it runs on the queue's model thread."""

import codecs
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, product
from time import thread_time

from edge_decode.decoding.meter import Meter
from edge_decode.decoding.runs import Run, Runner
from edge_decode.interrupt import Interrupt
from edge_decode.preparing.jobs import Job
from edge_decode.readers import TEXT
from edge_decode.result import Result
from edge_decode.scoring.logprobs import TokenScore, score_tokens
from edge_decode.server.deltas import Delta, Differ
from edge_decode.server.errors import ApiError
from edge_decode.server.grammars import Constraint
from edge_decode.server.preparer import Work


class Writer:
    def __init__(self, runner: Runner, grammar_seconds: float) -> None:
        self._runner = runner
        self._grammar_seconds = grammar_seconds

    def write(self, work: Work) -> Iterator[Delta]:
        """The choices, one after another. Raises Interrupted."""
        for choice, (jobs, repeat) in enumerate(product(work.jobs, range(work.order.n))):
            yield from self._choice(choice, [_reseeded(job, repeat) for job in jobs], work)

    def _choice(self, choice: int, jobs: Sequence[Job], work: Work) -> Iterator[Delta]:
        """Under any form but the last, an answer is dropped unless it starts with a call."""
        order, top, lost_call = work.order, work.order.top_logprobs, False
        for job, form in zip(jobs, order.constraints, strict=True):
            meter, needs_call = Meter(Interrupt(cancel=work.cancel)), job is not jobs[-1]
            run = self._runner.start(job, meter)
            differ, scored = Differ(choice, job.reader if order.is_chat else TEXT), 0
            for result in self._passes(run, meter, form):
                if not (result or order.stream or needs_call):
                    continue
                text = result.text if result else _settled_text(run)
                if needs_call and differ.is_talk(text, result):
                    lost_call = 0 in run.answer.cuts  # it had no room for the call that it wanted
                    break
                if result and lost_call:
                    result = replace(result, finish_reason="length")
                if (result or order.stream) and (delta := differ.gained(text, result)):
                    scores = [] if top is None else self._scores(run, meter, scored, top)
                    scored += len(scores)
                    yield replace(delta, scores=scores)
            else:
                return

    def _passes(self, run: Run, meter: Meter, form: Constraint) -> Iterator[Result | None]:
        """None after each pass of the model, and at the last the result.

        Under a very ambiguous grammar each token costs more than the last, for hours. The clock is
        this thread's, so other requests' compiles do not count. It runs during passes too, and
        their time is allowed a second time for the ordinary work between them.
        """
        end = thread_time() + self._grammar_seconds
        while run.advance(1):
            if (excess := thread_time() - end) > 0 and excess > 2 * sum(meter.passes):
                raise ApiError(
                    f"the grammar slowed the answer by over {self._grammar_seconds:g} s. Rewrite "
                    "it so that a text matches in one way only, or lower max_tokens",
                    form.param,
                    "grammar_too_slow",
                )
            yield None
        meter.interrupt.check()
        yield run.result()

    def _scores(self, run: Run, meter: Meter, start: int, top: int) -> list[TokenScore]:
        """Of the tokens from `start` on that no stop string can take back."""
        tokens = run.answer.tokens
        if not run.answer.is_over:
            ends = accumulate(len(run.job.vocabulary.token_bytes[token]) for token in tokens)
            tokens = tokens[: bisect_right(list(ends), run.answer.settled)]
        return score_tokens(self._runner.model, run.job.prompt, tokens, meter, start, top)


def _settled_text(run: Run) -> str:
    """The whole characters that no stop string can take back."""
    return codecs.utf_8_decode(run.answer.data[: run.answer.settled], "replace")[0]


def _reseeded(job: Job, repeat: int) -> Job:
    """Under one seed, all `n` choices would be the same."""
    sampling = job.request.sampling
    if sampling.seed is None or not repeat:
        return job
    reseeded = replace(sampling, seed=sampling.seed + repeat)
    return replace(job, request=replace(job.request, sampling=reseeded))
