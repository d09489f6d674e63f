"""What a request gives back."""

from dataclasses import dataclass
from typing import Any, Literal

FinishReason = Literal["stop", "length"]


@dataclass(frozen=True, kw_only=True)
class Stats:
    prompt_tokens: int
    output_tokens: int
    forced_tokens: int
    """The output tokens that the grammar left no choice about, so that none was sampled."""
    forward_passes: int
    model_seconds: float
    prefill_seconds: float
    """The part of `model_seconds` that the first pass took, which reads the prompt."""
    constraint_seconds: float
    """All the time between passes: masking, picking, advancing and finding forced text."""
    total_seconds: float


@dataclass(frozen=True, kw_only=True)
class Result:
    text: str
    value: Any
    """The parsed JSON for a schema, an instance for a Pydantic model, and otherwise the text."""
    finish_reason: FinishReason
    """With "length" the answer still matches its grammar, but may say less than the model meant."""
    steered: tuple[str, ...]
    """The JSON pointers of the values that the budget cut short; "" is the whole answer."""
    token_ids: list[int]
    """Without the end token."""
    stats: Stats
