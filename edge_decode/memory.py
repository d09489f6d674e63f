"""The memory that running one of a bundle's graphs takes at most, worked out without loading it."""

import math
from dataclasses import dataclass

from edge_decode.bundle import Bundle
from edge_decode.graphs import CHUNK
from edge_decode.manifest import GraphEntry
from edge_decode.storage.graph_inputs import graph_inputs

_PROCESS = 250_000_000  # Python, Numba, ONNX Runtime, and the scratch of a pass
_PER_TOKEN = 2_000  # the tokenizer and its trie
_CUDA = 1_000_000_000  # its context and libraries: an allowance, not measured


@dataclass(frozen=True)
class Needs:
    """In bytes. For a GPU, its memory and the host's together, as a Jetson has them."""

    weights: int
    cache: int
    """With a full context."""
    rest: int

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.rest

    def __str__(self) -> str:
        total, weights, cache, rest = (
            f"{math.ceil(size / 1e6):,}"
            for size in (self.total, self.weights, self.cache, self.rest)
        )
        return f"about {total} MB (weights {weights}, cache {cache}, the rest {rest})"


def needs(bundle: Bundle, graph: GraphEntry, context: int) -> Needs:
    manifest = bundle.manifest
    inputs = graph_inputs((bundle.path / graph.path).read_bytes())
    position = sum(each.fixed_bytes for each in inputs if each.name.startswith("past"))
    rest = _PROCESS + _PER_TOKEN * manifest.logits_width
    if graph.provider != "cpu":
        rest += _CUDA
    is_copied = any(each.name.startswith("past_key_values.") for each in inputs)
    if is_copied:  # the plain interface also gives logits for every token
        rest += 2 * CHUNK * manifest.logits_width * 4
    elif graph.provider == "cuda":  # so does the pass at load: as float16, float32, and on the host
        rest += CHUNK * manifest.logits_width * (2 + 4 + 4)
    # A second cache is that copy, or on the CPU the prefixes that are kept between requests.
    caches = 2 if is_copied or graph.provider == "cpu" else 1
    weights = sum(file.size for file in manifest.files_of(graph))
    if graph.provider == "tensorrt":  # the parser's copy, and the engine's file while it loads
        rest += 2 * weights
    return Needs(weights, caches * position * context, rest)
