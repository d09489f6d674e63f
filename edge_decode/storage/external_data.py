"""The files that an ONNX graph names for its weights.

ONNX Runtime opens whatever a graph names, so the names are checked before it sees them.
"""

from collections.abc import Sequence

from edge_decode.storage.onnx_model import parse_model


def locations(model: bytes) -> set[str]:
    """Raises ValueError if `model` is no protocol buffer."""
    found = set()
    pending = [parse_model(model)]
    while pending:
        message = pending.pop()
        if message.DESCRIPTOR.name == "Tensor":
            found |= {entry.value for entry in message.external_data if entry.key == "location"}
            continue
        for field, held in message.ListFields():
            if field.message_type and field.message_type.name != "Value":  # which has no data
                pending += held if isinstance(held, Sequence) else [held]
    return found
