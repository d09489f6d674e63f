"""The inputs and sizes that an ONNX graph declares, read without loading it."""

import math
from dataclasses import dataclass

from edge_decode.storage.onnx_model import FLOAT16, INT64, element, parse_model, sizes

_ITEM_BYTES = {FLOAT16: 2, INT64: 8}  # an interface's other inputs are float32 or int32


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
        Input(value.name, _ITEM_BYTES.get(element(value), 4), tuple(sizes(value)))
        for value in parse_model(model).graph.input
    ]


def largest_quantized(model: bytes) -> int:
    """How many weights its largest `MatMulNBits` has. 0 if it has none."""
    products = (node for node in parse_model(model).graph.node if node.op_type == "MatMulNBits")
    shapes = ((each.i for each in node.attribute if each.name in ("K", "N")) for node in products)
    return max(map(math.prod, shapes), default=0)
