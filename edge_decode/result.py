"""What a request gives back."""

from dataclasses import dataclass
from typing import Any, Literal

FinishReason = Literal["stop", "length", "deadline", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Stats:
    """Tokens are counted for the last attempt, and passes and seconds for all."""

    prompt_tokens: int
    output_tokens: int
    forced_tokens: int
    """The output tokens that the grammar left no choice about, so that none was sampled."""
    forward_passes: int
    model_seconds: float
    prefill_seconds: float
    """The part of `model_seconds` that the first pass took, which reads the prompt."""
    constraint_seconds: float
    """All the time between passes: masking, picking, finding forced text and drafting."""
    total_seconds: float
    cached_tokens: int = 0
    """The tokens that the first pass found in the cache, and so did not run."""
    drafted_tokens: int = 0
    """The tokens that were run on a guess, right or wrong."""
    attempts: int = 1


@dataclass(frozen=True, kw_only=True)
class Result:
    text: str
    value: Any
    """What the grammar makes of the text. None after a deadline or a cancellation."""
    finish_reason: FinishReason
    """With "length" the tokens ran out, so the answer may say less than the model meant."""
    steered: tuple[str, ...]
    """The JSON pointers of the values that the budget cut short; "" is the whole answer."""
    token_ids: list[int]
    """Without the end token."""
    stats: Stats
    dropped: str = ""
    """The characters of the prompt that the model did not see, since it has no tokens for them."""
    confidence: dict[str, float] | None = None
    """With `confidence=True`: a probability for each leaf of the value, by JSON pointer."""
    score: float | None = None
    """With `beams`: the log-probability that the model, unmasked, writes this very answer."""
    alternatives: tuple["Result", ...] = ()
    """With `beams`: the other answers that were found, from the highest score down."""
