"""Comparing runs of tokens or bytes."""

from collections.abc import Sequence
from itertools import compress, count
from operator import ne


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of their longest common prefix."""
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))
