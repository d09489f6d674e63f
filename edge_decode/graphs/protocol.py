"""What a session asks of a graph, whatever its inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int64]
Logits = NDArray[np.float32]
Cache = NDArray[Any]
"""[keys and values of each layer, kv heads, positions, head size]"""

CHUNK = 256
"""The most tokens in one pass. More would take more scratch memory, and be no faster."""


@dataclass(frozen=True)
class Place:
    """Where a graph keeps its buffers."""

    memory: str
    """"cpu" or "cuda"."""
    context: int
    """The positions that its cache must hold."""


class Read(NamedTuple):
    """Asks for the logits after one token of a pass."""

    position: int
    """An index into the tokens of the pass."""
    allowed: NDArray[np.int32] | None = None
    """The only ids whose logits will be looked at. The rest of the row may then hold anything."""


class Graph(Protocol):
    few: int
    """The most ids in `Read.allowed` for which naming them saves time."""
    cache: Cache | None
    """The cache itself, where it is one array in this process's memory."""
    options: Any
    """ONNX Runtime's `RunOptions`, for every pass."""

    def run(self, tokens: Tokens, past: int, reads: Sequence[Read], out: Logits) -> None:
        """Continue the first `past` cached positions with `tokens`, dropping any later ones.

        `out` is C-contiguous [reads, width], and gets a row for each read.
        """
