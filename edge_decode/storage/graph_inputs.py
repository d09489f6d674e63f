"""The inputs and sizes that an ONNX graph declares, read without loading it."""

import math
from dataclasses import dataclass

from edge_decode.storage.protobuf import BYTES, VARINT, fields, varint

# Paths of field numbers in onnx.proto
_NODES, _INPUTS = (7, 1), (7, 11)  # of a model
_OPERATOR, _ATTRIBUTES = (4,), (5,)  # of a node
_VALUE = (3,)  # of an attribute, whose name lies where an input's does
_NAME, _ELEMENT_TYPE, _DIMENSIONS = (1,), (2, 1, 1), (2, 1, 2, 1)  # of an input
_SIZE = (1,)  # of a dimension

_ITEM_BYTES = {2: 1, 3: 1, 7: 8, 9: 1, 10: 2, 16: 2}  # by element type; 4 for those not listed

_Span = tuple[int, int]


@dataclass(frozen=True)
class Input:
    name: str
    item_bytes: int
    shape: tuple[int | None, ...]
    """None for a size that varies."""

    @property
    def fixed_bytes(self) -> int:
        """Its size when every dimension that varies is 1."""
        return self.item_bytes * math.prod(size or 1 for size in self.shape)


def graph_inputs(model: bytes) -> list[Input]:
    """Raises ValueError if `model` is no protocol buffer."""
    return [
        Input(
            _text(model, span, _NAME),
            _ITEM_BYTES.get(_number(model, span, _ELEMENT_TYPE) or 0, 4),
            tuple(_number(model, each, _SIZE) for each in _spans(model, span, _DIMENSIONS)),
        )
        for span in _spans(model, (0, len(model)), _INPUTS)
    ]


def largest_quantized(model: bytes) -> int:
    """How many weights its largest `MatMulNBits` has. 0 if it has none."""
    return max(
        (
            math.prod(
                _number(model, each, _VALUE) or 0
                for each in _spans(model, node, _ATTRIBUTES)
                if _text(model, each, _NAME) in ("K", "N")
            )
            for node in _spans(model, (0, len(model)), _NODES)
            if _text(model, node, _OPERATOR) == "MatMulNBits"
        ),
        default=0,
    )


def _text(model: bytes, span: _Span, path: tuple[int, ...]) -> str:
    return b"".join(model[start:stop] for start, stop in _spans(model, span, path)).decode()


def _number(model: bytes, span: _Span, path: tuple[int, ...]) -> int | None:
    return next((varint(model, at)[0] for at, _ in _spans(model, span, path, VARINT)), None)


def _spans(model: bytes, span: _Span, path: tuple[int, ...], kind: int = BYTES) -> list[_Span]:
    """Of the fields at the end of the path, which are of this kind."""
    *parents, last = path
    return [
        (start, stop)
        for parent in (_spans(model, span, tuple(parents)) if parents else [span])
        for number, start, stop in fields(model, *parent, kind)
        if number == last
    ]
