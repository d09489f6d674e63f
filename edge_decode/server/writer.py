"""Prepared work carried out by the library. It blocks, so it runs on the queue's model thread."""

import codecs
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product
from time import monotonic, thread_time

from edge_decode.decoding.meter import Meter
from edge_decode.decoding.runs import Run, Runner
from edge_decode.interrupt import Cancel, Interrupt
from edge_decode.preparing.jobs import Job
from edge_decode.readers import TEXT
from edge_decode.result import Result
from edge_decode.scoring.logprobs import TokenScore, score_tokens
from edge_decode.server.deltas import Delta, Differ
from edge_decode.server.errors import ApiError, log
from edge_decode.server.grammars import Constraint
from edge_decode.server.limits import Limits
from edge_decode.server.preparer import Work


@dataclass(frozen=True)
class _TimeLimit:
    """A cancellation that also comes by the clock. A deadline costs a thread for each draft."""

    end: float
    cancel: Cancel

    def is_set(self) -> bool:
        return self.cancel.is_set() or monotonic() >= self.end


class Writer:
    def __init__(self, runner: Runner, limits: Limits) -> None:
        self._runner = runner
        self._grammar_seconds, self._answer_seconds = limits.compile_seconds, limits.answer_seconds

    def write(self, work: Work) -> Iterator[Delta]:
        """The choices, one after another. Raises Interrupted."""
        limit = _TimeLimit(monotonic() + self._answer_seconds, work.cancel)
        for choice, (jobs, repeat) in enumerate(product(work.jobs, range(work.order.n))):
            yield from self._choice(choice, [_reseeded(job, repeat) for job in jobs], work, limit)

    def _choice(
        self, choice: int, jobs: Sequence[Job], work: Work, limit: _TimeLimit
    ) -> Iterator[Delta]:
        """Under any form but the last, an answer is dropped unless it starts with a call."""
        order, top, lost_call = work.order, work.order.top_logprobs, False
        for job, form in zip(jobs, order.constraints, strict=True):
            meter, needs_call = Meter(Interrupt(cancel=limit)), job is not jobs[-1]
            run = self._runner.start(job, meter)
            # What was written within the time limit is scored even after it.
            scoring = replace(meter, interrupt=Interrupt(cancel=work.cancel))
            differ, scored = Differ(choice, job.reader if order.is_chat else TEXT), 0
            for result in self._passes(run, meter, form):
                if not (result or order.stream or needs_call):
                    continue
                if result and result.finish_reason == "cancelled":
                    scoring.interrupt.check()
                    result = self._timed_out(job, result)
                text = result.text if result else _settled_text(run)
                is_whole = bool(result) and run.answer.is_over and not run.answer.is_cut_off
                if needs_call and differ.is_talk(text, is_whole):
                    lost_call = 0 in run.answer.cuts  # it had no room for the call that it wanted
                    break
                if result and lost_call:
                    result = replace(result, finish_reason="length")
                if (result or order.stream) and (delta := differ.gained(text, is_whole, result)):
                    scores = [] if top is None else self._scores(run, scoring, scored, top)
                    scored += len(scores)
                    yield replace(delta, scores=scores)
            else:
                return

    def _timed_out(self, job: Job, result: Result) -> Result:
        """It ends like an answer that ran out of tokens, unless a valid one was asked for."""
        if job.form and job.on_length == "steer":
            raise ApiError(
                f"the answer took over {self._answer_seconds:g} s. Lower max_tokens, or raise the "
                "server's --answer-seconds",
                code="answer_timeout",
            )
        log.warning("An answer was cut short after %g s (--answer-seconds)", self._answer_seconds)
        return replace(result, finish_reason="length")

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
