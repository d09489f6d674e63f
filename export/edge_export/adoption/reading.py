"""Reads the file of a graph, or says what is wrong with it."""

from pathlib import Path

from edge_decode.storage.onnx_model import Message, parse_model
from edge_export.errors import ExportError

_MAX_BYTES = 2**31 - 1  # protobuf's own limit
_LFS_POINTER = b"version https://git-lfs"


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
        model = parse_model(content)
    except ValueError as error:
        raise damaged from error
    if not model.graph.node:
        raise damaged
    return model
