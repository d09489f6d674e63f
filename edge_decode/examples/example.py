"""A labelled example."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Example:
    prompt: str
    value: Any
    """What `Result.value` should be, as plain data, or None if the input should be declined.

    For tools it is {"calls": [{"name": ..., "arguments": {...}}]}, with at least one call.
    """
    line: int = 0
    """Where it stands in its file, counted from 1."""
