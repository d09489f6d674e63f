"""The speed-ups of an engine, so that a test or a benchmark can switch each one off."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Levers:
    prefixes: bool = True
    """Reuse the cache of a prefix that an earlier request shared, or that the bundle stores."""
    drafts: bool = True
    """Guess what follows, and verify it in the same pass."""
    forced_text: bool = True
    """Feed the text that the grammar forces, without a pass for each token."""
    few_logits: bool = True
    """Compute only the logits of the allowed tokens, where they are few."""
