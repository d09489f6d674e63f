"""One forward pass, for each interface that a decoder graph may have. Each owns its KV cache."""

from collections.abc import Callable
from typing import Any

from edge_decode.graphs.appending import AppendingGraph
from edge_decode.graphs.plain import PlainGraph, StepwiseGraph
from edge_decode.graphs.protocol import CHUNK, Cache, Graph, Logits, Place, Read, Tokens
from edge_decode.graphs.tuned import ShortlistGraph, TunedGraph

__all__ = ["CHUNK", "INTERFACES", "Cache", "Graph", "Logits", "Place", "Read", "Tokens"]

INTERFACES: dict[str, Callable[[Any, Place], Graph]] = {
    "tuned": TunedGraph,
    "shortlist": ShortlistGraph,
    "plain": PlainGraph,
    "appending": AppendingGraph,
    "stepwise": StepwiseGraph,
}
