"""The memory that running one of a bundle's graphs takes at most, worked out without loading it."""

import math
from dataclasses import dataclass

from edge_decode.bundle import Bundle
from edge_decode.graphs import CHUNK
from edge_decode.manifest import GraphEntry
from edge_decode.storage.graph_inputs import graph_inputs, largest_quantized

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
    host: int
    """The part of the rest that is in main memory, even where a GPU has its own."""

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
    manifest, model = bundle.manifest, bundle.read_graph(graph)
    inputs = graph_inputs(model)
    position = sum(each.fixed_bytes for each in inputs if each.name.startswith("past"))
    weights = sum(file.size for file in manifest.files_of(graph))
    host = _PROCESS + _PER_TOKEN * manifest.logits_width
    scratch = 0 if graph.provider == "cpu" else _CUDA
    # A plain graph gives logits for every token, and so does the pass that CUDA's runs at load.
    if graph.provider == "cuda" or any(each.name.startswith("past_key_") for each in inputs):
        logits = CHUNK * manifest.logits_width * 4
        host, scratch = host + logits, scratch + logits
    if graph.provider == "cuda":  # the logits as float16, and a matrix that a product expands
        scratch += 2 * (CHUNK * manifest.logits_width + largest_quantized(model))
    if graph.provider == "tensorrt":  # the parser's copy, and the engine's file while it loads
        host += 2 * weights
    # A second cache is a plain graph's copy, or on the CPU the prefixes kept between requests.
    # On a GPU it is the most that ONNX Runtime adds, as it takes blocks of doubling size.
    return Needs(weights, 2 * position * context, host + scratch, host)
