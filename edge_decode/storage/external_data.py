"""The files that an ONNX graph names for its weights, read without the `onnx` package.

ONNX Runtime opens whatever a graph names, so the names are checked before it sees them.
"""

from collections.abc import Iterator

_KEY = b"location"
_CHILDREN = {  # by message of onnx.proto: the fields that can lead to a tensor's external data
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "entry"},
}
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def locations(model: bytes) -> set[str]:
    """Raises ValueError if `model` is no protocol buffer."""
    found = set()
    pending = [("model", 0, len(model))]
    while pending:
        message, *span = pending.pop()
        if message == "entry":
            entry = {number: model[start:stop] for number, start, stop in _fields(model, *span)}
            if entry.get(1) == _KEY:
                found.add(entry.get(2, b"").decode())
        else:
            pending += [
                (_CHILDREN[message][number], start, stop)
                for number, start, stop in _fields(model, *span)
                if number in _CHILDREN[message] and model.find(_KEY, start, stop) >= 0
            ]
    return found


def _fields(data: bytes, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The number, start and stop of each field that holds bytes or a message."""
    while at < end:
        tag, at = _varint(data, at)
        kind = tag & 7
        if kind == _BYTES:
            size, at = _varint(data, at)
        elif kind == _VARINT:
            size = _varint(data, at)[1] - at
        else:
            size = _FIXED_SIZES.get(kind, end)
        if at + size > end or tag >> 32:
            raise ValueError("a field is malformed")
        if kind == _BYTES:
            yield tag >> 3, at, at + size
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a number is malformed")
