"""Estimates the peak memory of running one of a bundle's graphs, without loading it."""

import math
from dataclasses import dataclass

import numpy as np

from edge_decode.bundle.manifest import GraphEntry
from edge_decode.bundle.onnx_model import count_largest_quantized_weights, read_graph_inputs
from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends import MAX_CHUNK_TOKENS

_PROCESS_BYTES = 250_000_000  # Python, Numba, ONNX Runtime, and the scratch of a forward pass
_BYTES_PER_VOCABULARY_TOKEN = 2_000  # the tokenizer and the token trie
_CUDA_BYTES = 1_000_000_000  # CUDA's context and libraries: an allowance, not measured


@dataclass(frozen=True)
class MemoryEstimate:
    """Sizes in bytes. For a GPU they add up its memory and the host's, which a Jetson shares."""

    weights: int
    cache: int
    """The KV cache with a full context."""
    rest: int
    host: int
    """The part of `rest` that is in main memory even if the GPU has memory of its own."""

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.rest

    def __str__(self) -> str:
        total, weights, cache, rest = (
            f"{math.ceil(size / 1e6):,}"
            for size in (self.total, self.weights, self.cache, self.rest)
        )
        return f"about {total} MB (weights {weights}, cache {cache}, the rest {rest})"


def estimate_memory(
    bundle: Bundle, graph: GraphEntry, context: int, kv_cache: str | None = None
) -> MemoryEstimate:
    """`kv_cache` is the type of the kernels' KV cache. Without it, ONNX Runtime is assumed."""
    manifest, model = bundle.manifest, bundle.read_graph(graph)
    inputs = read_graph_inputs(model)
    bytes_per_position = sum(each.fixed_bytes for each in inputs if each.name.startswith("past"))
    if kv_cache and not any(".conv." in each.name for each in inputs):  # the kernels have none
        bytes_per_position = bytes_per_position * np.dtype(kv_cache).itemsize // 4
    weights = sum(file.size for file in manifest.get_graph_files(graph))
    host = _PROCESS_BYTES + _BYTES_PER_VOCABULARY_TOKEN * manifest.logits_width
    scratch = 0 if graph.provider == "cpu" else _CUDA_BYTES
    chunk_logits = MAX_CHUNK_TOKENS * manifest.logits_width
    # A plain graph outputs float32 logits for every token. So does CUDA's warm-up pass at load.
    if graph.provider == "cuda" or any(each.name.startswith("past_key_") for each in inputs):
        host, scratch = host + 4 * chunk_logits, scratch + 4 * chunk_logits
    if graph.provider == "cuda":  # float16 copies of the logits and of one dequantized matrix
        scratch += 2 * (chunk_logits + count_largest_quantized_weights(model))
    if graph.provider == "tensorrt":  # the parser's copy, and the engine's file while it loads
        host += 2 * weights
    # The KV cache counts twice. A plain graph copies it, and on the CPU the prefix cache is as
    # large. On a GPU, ONNX Runtime's arena may add as much, since its blocks double in size.
    return MemoryEstimate(weights, 2 * bytes_per_position * context, host + scratch, host)
