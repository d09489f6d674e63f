"""The files that an ONNX graph names for its weights, read without the `onnx` package.

ONNX Runtime opens whatever a graph names, so the names are checked before it sees them.
"""

from edge_decode.storage.protobuf import fields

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


def locations(model: bytes) -> set[str]:
    """Raises ValueError if `model` is no protocol buffer."""
    found = set()
    pending = [("model", 0, len(model))]
    while pending:
        message, *span = pending.pop()
        if message == "entry":
            entry = {number: model[start:stop] for number, start, stop in fields(model, *span)}
            if entry.get(1) == _KEY:
                found.add(entry.get(2, b"").decode())
        else:
            pending += [
                (_CHILDREN[message][number], start, stop)
                for number, start, stop in fields(model, *span)
                if number in _CHILDREN[message] and model.find(_KEY, start, stop) >= 0
            ]
    return found
