"""Backends, which run one forward pass and own the KV cache. There is one for each graph layout."""

from collections.abc import Callable
from typing import Any

from edge_decode.model.backends.appending import AppendingBackend
from edge_decode.model.backends.base import (
    MAX_CHUNK_TOKENS,
    Backend,
    KVCache,
    KVCacheConfig,
    KVStore,
    Logits,
    TokenArray,
)
from edge_decode.model.backends.plain import PlainBackend, StepwiseBackend
from edge_decode.model.backends.tuned import ShortlistBackend, TunedBackend

__all__ = [
    "INTERFACES",
    "MAX_CHUNK_TOKENS",
    "Backend",
    "KVCache",
    "KVCacheConfig",
    "KVStore",
    "Logits",
    "TokenArray",
]

INTERFACES: dict[str, Callable[[Any, KVCacheConfig], Backend]] = {
    "tuned": TunedBackend,
    "preoptimized": TunedBackend,  # the same inputs and outputs, loaded without the optimizer
    "shortlist": ShortlistBackend,
    "plain": PlainBackend,
    "appending": AppendingBackend,
    "stepwise": StepwiseBackend,
}
"""The backend for each `interface` that a manifest may name. Each takes an `InferenceSession`."""
