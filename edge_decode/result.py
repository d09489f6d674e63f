"""What a request gives back: deltas while it runs, and a result at its end."""

from dataclasses import dataclass
from typing import Any, Literal

FinishReason = Literal["stop", "length", "deadline", "cancelled", "declined"]


@dataclass(frozen=True, kw_only=True)
class Stats:
    """Counts and times of one request. Tokens cover its last attempt; passes and seconds, all."""

    prompt_tokens: int
    output_tokens: int
    forced_tokens: int
    """The output tokens that the grammar left no choice about, so that none was sampled."""
    forward_passes: int
    model_seconds: float
    prefill_seconds: float
    """The part of `model_seconds` that the first pass took, which is the prefill."""
    constraint_seconds: float
    """All the time between passes: masking, picking, finding forced text and drafting."""
    total_seconds: float
    cached_tokens: int = 0
    """The tokens that the first pass found in the cache, and so did not run."""
    drafted_tokens: int = 0
    """The draft tokens that speculative decoding ran, accepted or not."""
    attempts: int = 1


@dataclass(frozen=True, kw_only=True)
class Result:
    """One answer."""

    text: str
    value: Any
    """The parsed text. None if it was declined, and after a deadline or a cancellation."""
    finish_reason: FinishReason
    """With "length" the tokens ran out, so the answer may say less than the model meant."""
    steered: tuple[str, ...]
    """The JSON pointers of the values that the budget cut short; "" is the whole answer."""
    token_ids: list[int]
    """The answer's tokens, without the end token."""
    stats: Stats
    refusal: str | None = None
    """With "declined": a sentence that names the field, or says that the input is off-topic."""
    probability: float | None = None
    """With a taught grammar: the chance of being right, on which `--max-wrong` sets a floor."""
    dropped: str = ""
    """The characters of the prompt that the model did not see, since it has no tokens for them."""
    confidence: dict[str, float] | None = None
    """With `confidence=True`: a probability for each leaf of the value, by JSON pointer."""
    score: float | None = None
    """With `beams`: the log-probability that the model, unmasked, writes this very answer."""
    alternatives: tuple["Result", ...] = ()
    """With `beams`: the other answers that were found, from the highest score down."""


@dataclass(frozen=True)
class TokenLogprob:
    """The model's own log-probability of one token, before mask, bias and temperature."""

    token: int
    logprob: float
    top: list[tuple[int, float]]
    """The likeliest tokens at this place and their log-probabilities, the likeliest first."""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str
    """As JSON text."""


@dataclass(frozen=True)
class Delta:
    """What an answer has gained since the previous delta."""

    text: str
    content: str = ""
    """The part of the text that is not a tool call."""
    calls: tuple[ToolCall, ...] = ()
    """Only in the last delta, and only if the answer is whole, since a client would run them."""
    logprobs: tuple[TokenLogprob, ...] = ()
    result: Result | None = None
    """Only in the last delta."""
