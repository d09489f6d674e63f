"""Sets of integers, such as code points, as sorted, disjoint and inclusive ranges."""

from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]

SCALARS: Ranges = ((0, 0xD7FF), (0xE000, 0x10FFFF))
"""The Unicode scalar values: every code point that UTF-8 can encode."""


def merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Returns the union of ranges that may come in any order and overlap."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high))
        else:
            merged.append((low, high))
    return tuple(merged)


def from_chars(chars: str) -> Ranges:
    return merge((ord(char), ord(char)) for char in chars)


def intersect(first: Ranges, second: Ranges) -> Ranges:
    shared = []
    i = j = 0
    while i < len(first) and j < len(second):
        low, high = max(first[i][0], second[j][0]), min(first[i][1], second[j][1])
        if low <= high:
            shared.append((low, high))
        if first[i][1] < second[j][1]:
            i += 1
        else:
            j += 1
    return tuple(shared)


def complement(ranges: Ranges) -> Ranges:
    """Returns the Unicode scalar values outside `ranges`."""
    lows = [0, *(high + 1 for _, high in ranges)]
    highs = [*(low - 1 for low, _ in ranges), SCALARS[-1][1]]
    gaps = tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)
    return intersect(gaps, SCALARS)
