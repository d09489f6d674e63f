"""What the mask did at each token of one answer."""

from dataclasses import dataclass
from math import exp, expm1

import numpy as np

from edge_decode.decoding.cursors import Cursor
from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.decoding.runs import Runner
from edge_decode.kernels.pick import Floats
from edge_decode.preparing.jobs import Job, Jobs
from edge_decode.request import Request
from edge_decode.result import Result
from edge_decode.scoring.branches import allowed_tokens
from edge_decode.scoring.logprobs import distributions, log_total


@dataclass(frozen=True)
class Token:
    id: int
    data: bytes
    probability: float
    """Before masking."""


@dataclass(frozen=True)
class Step:
    token: Token
    allowed: int
    """How many tokens the grammar allowed here."""
    removed: float
    """The probability of all the others."""
    forced: bool
    """Whether it was written without asking the model."""
    wanted: Token | None
    """The model's likeliest token, if another was written."""


@dataclass(frozen=True)
class Explanation:
    result: Result
    """With no value, so that an answer that `generate` would refuse can be explained too."""
    steps: list[Step]
    """One for each token, and one for the end token if the grammar allows it there."""


def explain(jobs: Jobs, runner: Runner, request: Request) -> Explanation:
    meter = Meter()
    job = jobs.prepare(request, meter.interrupt)
    result = runner.write(job, meter)
    return Explanation(result, _steps(runner.model, job, result.token_ids, meter))


def _steps(model: Model, job: Job, tokens: list[int], meter: Meter) -> list[Step]:
    cursor, forced = job.cursor(), _forced(job.cursor(), tokens)
    steps = []
    with model.turn(meter):
        rows = distributions(model, job.prompt, tokens, range(len(tokens) + 1), meter)
        for token, is_forced in zip(tokens, forced, strict=True):
            steps.append(_step(cursor, next(rows), token, is_forced))
            cursor.take(token)
        row, is_closed = next(rows), cursor.is_closed
        end = max(job.vocabulary.end_tokens, key=lambda token: row[token])
        if cursor.fork().take(end):
            steps.append(_step(cursor, row, end, is_closed))
    return steps


def _forced(cursor: Cursor, tokens: list[int]) -> list[bool]:
    forced = [True] * len(cursor.take_forced())
    while len(forced) < len(tokens):
        cursor.take(tokens[len(forced)])
        forced += [False] + [True] * len(cursor.take_forced())
    return forced[: len(tokens)]


def _step(cursor: Cursor, row: Floats, written: int, is_forced: bool) -> Step:
    texts = cursor.vocabulary.token_bytes

    def token(index: int) -> Token:
        return Token(index, texts[index], exp(row[index]))

    allowed = allowed_tokens(cursor, len(row))
    removed = max(0.0, -expm1(log_total(row[allowed])))
    best = int(np.argmax(row[: len(texts)]))
    wanted = token(best) if row[best] > row[written] else None
    return Step(token(written), len(allowed), removed, is_forced, wanted)
