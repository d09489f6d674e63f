"""Operations on token bitmasks, in which token t is bit `t % 32` of word `t // 32`."""

import numpy as np

from edge_automata.jit.arrays import Ints
from edge_automata.jit.dispatch import inlined, inner
from edge_automata.kernels.layout import DENSE

TokenSet = tuple[Ints, int]
"""(numbers, kind): a list of token ids if the kind is SPARSE, or a bitmask if it is DENSE."""


@inlined
def allow(mask: Ints, token: int) -> None:
    mask[token >> 5] |= 1 << (token & 31)


@inlined
def forbid(mask: Ints, token: int) -> None:
    mask[token >> 5] &= ~(1 << (token & 31))


@inlined
def find_next_allowed(mask: Ints, token: int) -> int:
    """Returns the first allowed token from `token` on, or -1."""
    while token >> 5 < len(mask):
        bits = np.uint32(mask[token >> 5]) >> (token & 31)
        if bits & 1:
            return token
        token = token + 1 if bits else (token | 31) + 1
    return -1


@inner
def allow_all(mask: Ints, tokens: TokenSet) -> None:
    numbers, kind = tokens
    if kind == DENSE:
        for word in range(len(numbers)):
            mask[word] |= numbers[word]
    else:
        for token in numbers:
            allow(mask, token)


@inner
def forbid_all(mask: Ints, tokens: TokenSet) -> None:
    numbers, kind = tokens
    if kind == DENSE:
        for word in range(len(numbers)):
            mask[word] &= ~numbers[word]
    else:
        for token in numbers:
            forbid(mask, token)
