"""The tagger's inner loops. Every column index must be within the matrix that it indexes."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_automata.runtime import inner, kernel
from edge_decode.examples.encoder import Floats

Indices = NDArray[np.int64]
Doubles = NDArray[np.float64]


@kernel
def add_product(starts: Indices, columns: Indices, dense: Floats, out: Floats) -> None:
    """Adds to `out` the product of a `SparseRows` and `dense`."""
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            for index in range(out.shape[1]):
                out[row, index] += dense[columns[at], index]


@kernel
def add_transposed_product(starts: Indices, columns: Indices, dense: Floats, out: Floats) -> None:
    """Adds to `out` the product of the transpose of a `SparseRows` and `dense`."""
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            for index in range(out.shape[1]):
                out[columns[at], index] += dense[row, index]


@kernel
def sum_paths(spans: Indices, scores: Doubles, before: Doubles, after: Doubles) -> None:
    """The forward-backward algorithm, over all sets of spans that do not overlap.

    `spans` [n, 2] are ordered by first word, and `scores` are their log-weights. It fills `before`
    and `after` [words + 1] with the log-weight of all such sets before and after each boundary.
    """
    words = len(before) - 1
    before[:], after[:] = -np.inf, -np.inf
    before[0] = after[words] = 0.0
    span = 0
    for word in range(words):
        before[word + 1] = _logaddexp(before[word + 1], before[word])
        while span < len(spans) and spans[span, 0] == word:
            end = spans[span, 1] + 1
            before[end] = _logaddexp(before[end], before[word] + scores[span])
            span += 1
    for word in range(words - 1, -1, -1):
        after[word] = after[word + 1]
        while span and spans[span - 1, 0] == word:
            span -= 1
            after[word] = _logaddexp(after[word], scores[span] + after[spans[span, 1] + 1])


@inner
def _logaddexp(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))
