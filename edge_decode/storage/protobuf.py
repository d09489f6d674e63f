"""The wire format of protocol buffers, in which ONNX is stored. Faults raise ValueError."""

from collections.abc import Iterator

VARINT, BYTES = 0, 2
"""Kinds of field: a number, and text or a message."""

_FIXED_SIZES = {1: 8, 5: 4}


def fields(data: bytes, at: int, end: int, wanted: int = BYTES) -> Iterator[tuple[int, int, int]]:
    """The number, start and stop of each field of the wanted kind."""
    while at < end:
        tag, at = varint(data, at)
        kind = tag & 7
        if kind == BYTES:
            size, at = varint(data, at)
        elif kind == VARINT:
            size = varint(data, at)[1] - at
        else:
            size = _FIXED_SIZES.get(kind, end)
        if at + size > end or tag >> 32:
            raise ValueError("a field is malformed")
        if kind == wanted:
            yield tag >> 3, at, at + size
        at += size


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a number is malformed")
