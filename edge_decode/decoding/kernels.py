"""The sampler's Numba kernels: mask, temperature, top-k, top-p, min-p, renormalise, draw.

A token's weight is its probability relative to the likeliest token's, so it is at most 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_automata.runtime import Mask, inner, kernel
from edge_decode.errors import NonFiniteLogits

Floats = NDArray[np.float32]

NO_TOKEN = -1

_ONE = 0x3F800000
"""The bits of a float32 1.0. Those of smaller weights are smaller integers."""


class SamplerArguments(NamedTuple):
    """The options and the working memory of `pick`."""

    temperature: float
    top_k: int  # 0 for all
    top_p: float
    min_p: float
    tokens: NDArray[np.int32]  # scratch, one for each bit of a mask; empty at temperature 0
    weights: Floats  # the same


@kernel
def _argmax(logits: Floats, mask: Mask) -> int:
    best, most = NO_TOKEN, np.float32(-np.inf)
    is_empty = True
    for word in range(min(len(mask), (len(logits) + 31) >> 5)):
        if not mask[word]:
            continue
        is_empty = False
        block = logits[32 * word : 32 * word + 32]
        # Most blocks hold nothing better, and this loop, unlike the next, is vectorised.
        beaten = 0
        for bit in range(len(block)):
            beaten += not block[bit] <= most
        for bit in range(len(block) if beaten else 0):
            if (mask[word] >> bit) & 1 and not block[bit] <= most:
                if not block[bit] < np.inf:
                    raise NonFiniteLogits
                best, most = 32 * word + bit, block[bit]
    if best == NO_TOKEN and not is_empty:
        raise NonFiniteLogits
    return best


@inner
def _measure(weights: Floats, floor: float, by_count: bool) -> float:
    """Returns the count or the sum of the weights from `floor` up."""
    total = 0.0
    for weight in weights:
        total += (weight >= floor) * (1.0 if by_count else weight)
    return total


@inner
def _find_floor(weights: Floats, needed: float, by_count: bool) -> float:
    """Bisects for the highest floor at which `_measure` reaches `needed`. Ties stay together."""
    low, high = 0, _ONE
    while low < high:
        middle = (low + high + 1) >> 1
        if _measure(weights, float(np.int32(middle).view(np.float32)), by_count) >= needed:
            low = middle
        else:
            high = middle - 1
    return float(np.int32(low).view(np.float32))


@inner
def _keep(arguments: SamplerArguments, size: int, floor: float) -> int:
    """Moves the tokens from weight `floor` up to the front, and returns how many they are."""
    kept = 0
    for index in range(size):
        arguments.tokens[kept], arguments.weights[kept] = (
            arguments.tokens[index],
            arguments.weights[index],
        )
        kept += arguments.weights[index] >= floor
    return kept


def pick(logits: Floats, mask: Mask, arguments: SamplerArguments, draw: float) -> int:
    """Returns a token of the mask, or NO_TOKEN if it is empty. `draw` is uniform in [0, 1)."""
    best = _argmax(logits, mask)
    if arguments.temperature == 0 or best == NO_TOKEN:
        return best  # and a program that never samples does not compile the rest
    return _sample(logits, mask, arguments, best, draw)


@kernel
def _sample(logits: Floats, mask: Mask, arguments: SamplerArguments, best: int, draw: float) -> int:
    weights, size = arguments.weights, 0
    for word in range(len(mask)):
        for token in range(32 * word, min(32 * word + 32, len(logits)) if mask[word] else 0):
            if (mask[word] >> (token & 31)) & 1:
                arguments.tokens[size] = token
                size += 1
    if 0 < arguments.top_k < size:
        # By a weight that needs no temperature, since a high one rounds them all to 1.
        for index in range(size):
            weights[index] = 1 / (1 + (logits[best] - logits[arguments.tokens[index]]))
        size = _keep(arguments, size, _find_floor(weights[:size], arguments.top_k, True))
    for index in range(size):
        scaled = (logits[arguments.tokens[index]] - logits[best]) / arguments.temperature
        weights[index] = math.exp(np.float32(scaled))
    if arguments.top_p < 1:
        total = _measure(weights[:size], 0.0, False)
        # What lies below this floor adds up to less than top-p drops, so it needs no search.
        size = _keep(arguments, size, (1 - arguments.top_p) * total / size)
        size = _keep(arguments, size, _find_floor(weights[:size], arguments.top_p * total, False))
    if arguments.min_p:
        size = _keep(arguments, size, arguments.min_p)
    rest = draw * _measure(weights[:size], 0.0, False)
    for index in range(size):
        rest -= weights[index]
        if rest < 0:
            return int(arguments.tokens[index])
    return best
