"""Whether a device's short passes give the logits of its long one.

Each length may have kernels of its own, or a CUDA graph. In a mean over a whole text, a fault in
one of them would be lost.
"""

from collections.abc import Sequence

import numpy as np

from edge_decode.qualifying.agreement import Agreement, compare
from edge_decode.session import Session

_LENGTHS = (1, 2, 3, 7, 12, 16)
_SPAN = 48


def by_length(session: Session, tokens: Sequence[int]) -> dict[int, Agreement]:
    """Over the last of the tokens, for each length of pass."""
    start = len(tokens) - min(_SPAN, len(tokens) // 2)
    tail = tokens[start:]
    session.trim(0)
    session.read(tokens[:start], [])
    expected = session.score(tail)
    found = {}
    for length in _LENGTHS:
        session.trim(start)
        session.read(tail[::-1], [])  # so that a pass that writes no rows finds wrong ones
        session.trim(start)
        rows = [session.score(tail[at : at + length]) for at in range(0, len(tail), length)]
        found[length] = compare(expected, np.concatenate(rows))
    return found
