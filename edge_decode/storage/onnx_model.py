"""Reads ONNX files with protobuf alone, which ONNX Runtime brings. A device has no `onnx`.

Only the fields that we use are declared. protobuf carries the others along as they are.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

Message = Any

FLOAT, UINT8, INT8, INT32, INT64, FLOAT16, BFLOAT16, UINT4, INT4 = 1, 2, 3, 6, 7, 10, 16, 21, 22
"""Element types, as onnx.proto numbers them."""

# Number and type; a star repeats it. Every field that can lead to a tensor must be here.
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
    """Raises ValueError if `content` is no protocol buffer."""
    try:
        return _model_class().FromString(content)
    except DecodeError as error:
        raise ValueError("a field is malformed") from error


def sizes(value: Message) -> list[int | None]:
    """The declared shape of an input or output, with None for a size that varies."""
    dims = value.type.tensor_type.shape.dim
    return [dim.dim_value if dim.dim_value > 0 else None for dim in dims]


def element(value: Message) -> int:
    return int(value.type.tensor_type.elem_type)


@cache
def _model_class() -> Any:
    """In proto3, which refuses names that are not UTF-8."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="onnx", syntax="proto3")
    for message, fields in _FIELDS.items():
        declared = file.message_type.add(name=message)
        for name, (number, written) in fields.items():
            kind = written.removesuffix("*")
            entry = declared.field.add(name=name, number=number, label=field.LABEL_REPEATED)
            if kind == written:  # outside a oneof, proto3 would not write a 0 back
                entry.label, entry.oneof_index = field.LABEL_OPTIONAL, len(declared.oneof_decl)
                declared.oneof_decl.add(name=f"has_{name}")
            if kind in _FIELDS:
                entry.type, entry.type_name = field.TYPE_MESSAGE, kind
            else:
                entry.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
