"""Reports what the grammar's mask did at each token of one answer."""

from dataclasses import dataclass
from math import exp, expm1

import numpy as np

from edge_automata.runtime import BudgetMatcher
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.backends import Logits
from edge_decode.model.runner import ModelRunner
from edge_decode.result import Result
from edge_decode.scoring.logprobs import compute_logprobs, list_allowed, logsumexp


@dataclass(frozen=True)
class ScoredToken:
    id: int
    data: bytes
    probability: float
    """Before masking."""


@dataclass(frozen=True)
class ExplainedStep:
    token: ScoredToken
    allowed: int
    """How many tokens the grammar allowed here."""
    removed: float
    """The probability of all the other tokens."""
    forced: bool
    """Whether the token was appended without asking the model."""
    wanted: ScoredToken | None
    """The model's likeliest token, if another was appended."""


@dataclass(frozen=True)
class Explanation:
    result: Result
    """Without a value, so that an answer that `generate` would refuse can be explained too."""
    steps: list[ExplainedStep]
    """One for each token, and one for the end token if the grammar allows it there."""


def explain_tokens(
    model: ModelRunner, prepared: PreparedRequest, tokens: list[int]
) -> list[ExplainedStep]:
    """Runs the model over an answer again, to get its logits at the forced tokens too."""
    matcher, forced = prepared.new_matcher(), _find_forced(prepared.new_matcher(), tokens)
    places, steps = range(len(tokens) + 1), []
    with model.turn(prepared.tracker):
        rows = compute_logprobs(model, prepared.prompt, tokens, places, prepared.tracker)
        for token, is_forced in zip(tokens, forced, strict=True):
            steps.append(_explain_step(matcher, next(rows), token, is_forced))
            matcher.advance(token)
        row = next(rows)
        end = max(prepared.vocabulary.end_tokens, key=lambda token: row[token])
        if matcher.fork().advance(end):
            steps.append(_explain_step(matcher, row, end, matcher.is_finished))
    return steps


def _find_forced(matcher: BudgetMatcher, tokens: list[int]) -> list[bool]:
    forced = [True] * len(matcher.advance_forced()[0])
    while len(forced) < len(tokens):
        matcher.advance(tokens[len(forced)])
        forced += [False] + [True] * len(matcher.advance_forced()[0])
    return forced[: len(tokens)]


def _explain_step(
    matcher: BudgetMatcher, row: Logits, taken: int, is_forced: bool
) -> ExplainedStep:
    texts = matcher.vocabulary.token_bytes

    def score(token: int) -> ScoredToken:
        return ScoredToken(token, texts[token], exp(row[token]))

    allowed = list_allowed(matcher, len(row))
    removed = max(0.0, -expm1(logsumexp(row[allowed])))
    best = int(np.argmax(row[: len(texts)]))
    wanted = score(best) if row[best] > row[taken] else None
    return ExplainedStep(score(taken), len(allowed), removed, is_forced, wanted)
