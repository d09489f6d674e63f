"""Reads ONNX files with protobuf alone, which ONNX Runtime brings. A device has no `onnx`.

Only the fields that we use are declared. protobuf carries the others along as they are.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from edge_export.errors import ExportError

Message = Any

FLOAT, UINT8, INT8, INT32, INT64, FLOAT16, BFLOAT16, UINT4, INT4 = 1, 2, 3, 6, 7, 10, 16, 21, 22
"""Element types, as onnx.proto numbers them."""

_MAX_BYTES = 2**31 - 1  # protobuf's own limit
_LFS_POINTER = b"version https://git-lfs"
_FIELDS: dict[str, dict[str, tuple[int, str]]] = {  # number and type; a star repeats it
    "Model": {"ir_version": (1, "int64"), "graph": (7, "Graph"), "opset_import": (8, "Opset*")},
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Graph": {
        "node": (1, "Node*"),
        "initializer": (5, "Tensor*"),
        "input": (11, "Value*"),
        "output": (12, "Value*"),
        "value_info": (13, "Value*"),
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
        "type": (20, "int32"),
    },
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


def read_model(path: Path) -> Message:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ExportError(f"{path}: is over 2 GiB, which no ONNX graph is. Name the graph.")
        content = path.read_bytes()
    except OSError as error:
        raise ExportError(f"{path}: cannot be read: {error.strerror}.") from error
    if content.startswith(_LFS_POINTER):
        raise ExportError(f"{path}: is only a Git LFS pointer. Fetch the file with `git lfs pull`.")
    damaged = ExportError(f"{path}: is no ONNX graph, or is cut short. Copy or download it again.")
    try:
        model = _model_class().FromString(content)
    except DecodeError as error:
        raise damaged from error
    if not model.graph.node:
        raise damaged
    return model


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
