"""Sets of tokens as bitmasks: token t is bit `t % 32` of word `t // 32`."""

import numpy as np

from edge_automata.kernels.jit import inlined, inner
from edge_automata.tables.layout import DENSE, Ints

Tokens = tuple[Ints, int]
"""Numbers, and whether they are a SPARSE list or a DENSE mask."""


@inlined
def allow(mask: Ints, token: int) -> None:
    mask[token >> 5] |= 1 << (token & 31)


@inlined
def forbid(mask: Ints, token: int) -> None:
    mask[token >> 5] &= ~(1 << (token & 31))


@inlined
def next_allowed(mask: Ints, token: int) -> int:
    """The first token from `token` on that the mask allows, or -1."""
    while token >> 5 < len(mask):
        bits = np.uint32(mask[token >> 5]) >> (token & 31)
        if bits & 1:
            return token
        token = token + 1 if bits else (token | 31) + 1
    return -1


@inner
def unite(mask: Ints, tokens: Tokens) -> None:
    numbers, kind = tokens
    if kind == DENSE:
        for word in range(len(numbers)):
            mask[word] |= numbers[word]
    else:
        for token in numbers:
            allow(mask, token)


@inner
def remove(mask: Ints, tokens: Tokens) -> None:
    numbers, kind = tokens
    if kind == DENSE:
        for word in range(len(numbers)):
            mask[word] &= ~numbers[word]
    else:
        for token in numbers:
            forbid(mask, token)
