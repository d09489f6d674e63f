"""Reads ONNX files with protobuf alone, so that a device does not need the `onnx` package.

Only the fields that this project uses are declared. protobuf preserves the others unchanged.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

Message = Any

FLOAT, UINT8, INT8, INT32, INT64, FLOAT16, BFLOAT16, UINT4, INT4 = 1, 2, 3, 6, 7, 10, 16, 21, 22
"""Element types, as onnx.proto numbers them."""
_ITEM_BYTES = {FLOAT16: 2, INT64: 8}  # every other input of a decoder is float32 or int32

# Each field's number and type, where a star marks a repeated field. Every field that can lead to a
# tensor must be listed, or `find_external_files` would miss it.
_FIELDS: dict[str, dict[str, tuple[int, str]]] = {
    "Model": {
        "ir_version": (1, "int64"),
        "graph": (7, "Graph"),
        "opset_import": (8, "Opset*"),
        "training_info": (20, "Training*"),
        "functions": (25, "Function*"),
    },
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Training": {"initialization": (1, "Graph"), "algorithm": (2, "Graph")},
    "Function": {"node": (7, "Node*"), "attribute_proto": (11, "Attribute*")},
    "Graph": {
        "node": (1, "Node*"),
        "initializer": (5, "Tensor*"),
        "input": (11, "Value*"),
        "output": (12, "Value*"),
        "value_info": (13, "Value*"),
        "sparse_initializer": (15, "Sparse*"),
    },
    "Node": {
        "input": (1, "string*"),
        "output": (2, "string*"),
        "op_type": (4, "string"),
        "attribute": (5, "Attribute*"),
        "domain": (7, "string"),
    },
    "Attribute": {
        "name": (1, "string"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "t": (5, "Tensor"),
        "g": (6, "Graph"),
        "tensors": (10, "Tensor*"),
        "graphs": (11, "Graph*"),
        "type": (20, "int32"),
        "sparse_tensor": (22, "Sparse"),
        "sparse_tensors": (23, "Sparse*"),
    },
    "Sparse": {"values": (1, "Tensor"), "indices": (2, "Tensor")},
    "Tensor": {
        "dims": (1, "int64*"),
        "data_type": (2, "int32"),
        "int64_data": (7, "int64*"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
        "external_data": (13, "Entry*"),
        "data_location": (14, "int32"),
    },
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, "Dimension*")},
    "Dimension": {"dim_value": (1, "int64"), "dim_param": (2, "string")},
}


def parse_model(content: bytes) -> Message:
    """Returns the ModelProto. Raises ValueError if `content` is not a protocol buffer."""
    try:
        return _build_model_class().FromString(content)
    except DecodeError as error:
        raise ValueError("a field is malformed") from error


def get_declared_shape(value: Message) -> list[int | None]:
    """Returns the shape of a graph input or output, with None for a dynamic dimension."""
    dims = value.type.tensor_type.shape.dim
    return [dim.dim_value if dim.dim_value > 0 else None for dim in dims]


def get_element_type(value: Message) -> int:
    return int(value.type.tensor_type.elem_type)


@cache
def _build_model_class() -> Any:
    """Builds the ModelProto class in proto3 syntax, which rejects names that are not UTF-8."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="onnx", syntax="proto3")
    for message, fields in _FIELDS.items():
        declared = file.message_type.add(name=message)
        for name, (number, declaration) in fields.items():
            kind = declaration.removesuffix("*")
            entry = declared.field.add(name=name, number=number, label=field.LABEL_REPEATED)
            if kind == declaration:  # outside a oneof, proto3 would not write a 0 back
                entry.label, entry.oneof_index = field.LABEL_OPTIONAL, len(declared.oneof_decl)
                declared.oneof_decl.add(name=f"has_{name}")
            if kind in _FIELDS:
                entry.type, entry.type_name = field.TYPE_MESSAGE, kind
            else:
                entry.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def find_external_files(model: bytes) -> set[str]:
    """Returns the `location` of every tensor's external data. Raises ValueError if malformed.

    ONNX Runtime opens any file that a graph names, so callers check the names before it sees them.
    """
    found = set()
    pending = [parse_model(model)]
    while pending:
        message = pending.pop()
        if message.DESCRIPTOR.name == "Tensor":
            found |= {entry.value for entry in message.external_data if entry.key == "location"}
            continue
        for field, children in message.ListFields():
            if field.message_type and field.message_type.name != "Value":  # a Value holds no tensor
                pending += children if isinstance(children, Sequence) else [children]
    return found


def narrow_windows(path: Path) -> Path | bytes:
    """Returns the graph with each sliding window one position shorter, or `path` if it has none.

    The result names its weights' files by their absolute paths, so that it loads from memory.
    """
    model = parse_model(path.read_bytes())
    attention = (node for node in model.graph.node if node.op_type == "GroupQueryAttention")
    attributes = (each for node in attention for each in node.attribute)
    windows = [each for each in attributes if each.name == "local_window_size" and each.i > 1]
    if not windows:
        return path
    for window in windows:
        window.i -= 1
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = str(path.parent.absolute() / entry.value)
    return bytes(model.SerializeToString())


@dataclass(frozen=True)
class DeclaredInput:
    name: str
    item_bytes: int
    shape: tuple[int | None, ...]
    """None stands for a dynamic dimension."""

    @property
    def fixed_bytes(self) -> int:
        """The size of the input when every dynamic dimension is 1."""
        return self.item_bytes * math.prod(size or 1 for size in self.shape)


def read_graph_inputs(model: bytes) -> list[DeclaredInput]:
    """Returns the inputs that a serialized model declares. Raises ValueError if malformed."""
    return [
        DeclaredInput(
            value.name,
            _ITEM_BYTES.get(get_element_type(value), 4),
            tuple(get_declared_shape(value)),
        )
        for value in parse_model(model).graph.input
    ]


def count_largest_quantized_weights(model: bytes) -> int:
    """Returns the number of weights in the largest `MatMulNBits` node, or 0 if there is none."""
    products = (node for node in parse_model(model).graph.node if node.op_type == "MatMulNBits")
    shapes = ((each.i for each in node.attribute if each.name in ("K", "N")) for node in products)
    return max(map(math.prod, shapes), default=0)
