"""Picking one token of a mask: temperature, top-k, top-p, min-p, renormalise, draw."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_automata.kernels.jit import inner, kernel
from edge_automata.tables.layout import Ints

Floats = NDArray[np.float32]

NO_TOKEN = -1

_ONE = 0x3F800000
"""The bits of a float32 1.0. Those of smaller weights are smaller integers."""


class BadLogits(Exception):
    """An allowed logit is NaN or +inf, or all of them are -inf."""


class Picker(NamedTuple):
    temperature: float
    top_k: int  # 0 for all
    top_p: float
    min_p: float
    tokens: Ints  # scratch, one for each bit of a mask; empty at temperature 0
    weights: Floats  # the same


@inner
def _likeliest(logits: Floats, mask: Ints) -> int:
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
                    raise BadLogits
                best, most = 32 * word + bit, block[bit]
    if best == NO_TOKEN and not is_empty:
        raise BadLogits
    return best


@inner
def _measure(weights: Floats, floor: float, by_count: bool) -> float:
    """The number or the sum of the weights from `floor` up."""
    total = 0.0
    for weight in weights:
        total += (weight >= floor) * (1.0 if by_count else weight)
    return total


@inner
def _highest_floor(weights: Floats, needed: float, by_count: bool) -> float:
    """The highest weight from which `_measure` reaches `needed`. Ties stay in or out together."""
    low, high = 0, _ONE
    while low < high:
        middle = (low + high + 1) >> 1
        if _measure(weights, float(np.int32(middle).view(np.float32)), by_count) >= needed:
            low = middle
        else:
            high = middle - 1
    return float(np.int32(low).view(np.float32))


@inner
def _keep(picker: Picker, size: int, floor: float) -> int:
    """Moves the tokens from weight `floor` up to the front, and returns how many they are."""
    kept = 0
    for index in range(size):
        picker.tokens[kept], picker.weights[kept] = picker.tokens[index], picker.weights[index]
        kept += picker.weights[index] >= floor
    return kept


@kernel
def pick(logits: Floats, mask: Ints, picker: Picker, draw: float) -> int:
    """A token of the mask, or NO_TOKEN if it is empty. `draw` is uniform in [0, 1)."""
    best = _likeliest(logits, mask)
    if picker.temperature == 0 or best == NO_TOKEN:
        return best
    weights, size = picker.weights, 0
    for word in range(len(mask)):
        for token in range(32 * word, min(32 * word + 32, len(logits)) if mask[word] else 0):
            if (mask[word] >> (token & 31)) & 1:
                picker.tokens[size] = token
                size += 1
    if 0 < picker.top_k < size:
        # By a weight that needs no temperature, since a high one rounds them all to 1.
        for index in range(size):
            weights[index] = 1 / (1 + (logits[best] - logits[picker.tokens[index]]))
        size = _keep(picker, size, _highest_floor(weights[:size], picker.top_k, True))
    for index in range(size):
        scaled = (logits[picker.tokens[index]] - logits[best]) / picker.temperature
        weights[index] = math.exp(np.float32(scaled))
    if picker.top_p < 1:
        total = _measure(weights[:size], 0.0, False)
        # What lies below this floor adds up to less than top-p drops, so it needs no search.
        size = _keep(picker, size, (1 - picker.top_p) * total / size)
        size = _keep(picker, size, _highest_floor(weights[:size], picker.top_p * total, False))
    if picker.min_p:
        size = _keep(picker, size, picker.min_p)
    rest = draw * _measure(weights[:size], 0.0, False)
    for index in range(size):
        rest -= weights[index]
        if rest < 0:
            return int(picker.tokens[index])
    return best
