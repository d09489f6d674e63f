"""The record that describes a model family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelFamily:
    model_type: str
    """As in config.json."""
    find_unsupported: Callable[[Any, int], str | None] | None = None
    """Takes the transformers model and the context length, and returns why the tuned graph cannot
    compute that model, or None if it can. A family without this function gets the plain graph."""
    fixed_settings: Mapping[str, Any] = field(default_factory=dict)
    """Config keys that transformers ignores for this family, with the value that its code assumes.
    A config with any other value is refused."""
    renamed_keys: Mapping[str, str] = field(default_factory=dict)
    """Config keys that other releases of transformers write, with the name that ours reads."""
