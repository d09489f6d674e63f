"""Reads an .onnx file, and writes it into a bundle with all its weights in one data file.

Weights inside the graph would have to be read and hashed before each load could start. And the
names that exporters give to their data files are not all allowed in a bundle.
"""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from edge_decode.bundle.onnx_model import Message, parse_model
from edge_export.errors import ExportError
from edge_export.onnx_import.protobuf import walk_constants, walk_graphs
from edge_export.onnx_import.settings import is_safe_relative_path

_MAX_BYTES = 2**31 - 1  # protobuf's own limit
_LFS_POINTER = b"version https://git-lfs"
_EXTERNAL = 1  # TensorProto.DataLocation
_ALIGNMENT = 4096
_MIN_EXTERNAL_BYTES = 4096  # shape inference needs the values of small tensors
_MAX_DIGITS = 19


def read_model(path: Path) -> Message:
    """Parses an .onnx file, without loading its external data."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ExportError(f"{path}: is over 2 GiB, the limit for ONNX. Give the .onnx file.")
        content = path.read_bytes()
    except OSError as error:
        raise ExportError(f"{path}: cannot be read: {error.strerror}.") from error
    if content.startswith(_LFS_POINTER):
        raise ExportError(f"{path}: is only a Git LFS pointer. Fetch the file with `git lfs pull`.")
    damaged = ExportError(f"{path}: is not an ONNX graph, or is truncated. Download it again.")
    try:
        model = parse_model(content)
    except ValueError as error:
        raise damaged from error
    if not model.graph.node:
        raise damaged
    return model


def write_model(model: Message, source: Path, path: Path) -> None:
    """Writes `model`, which was read from `source`, to `path`, and its weights next to it."""
    data = path.with_suffix(".data")
    copied: dict[str, range] = {}
    with data.open("wb") as out:
        for _, tensor in walk_constants(walk_graphs(model.graph)):
            if tensor.data_location == _EXTERNAL:
                entries = {entry.key: entry.value for entry in tensor.external_data}
                name = entries.get("location", "")
                if name not in copied:
                    copied[name] = _append_file(source, name, out)
                _set_external_data(tensor, data.name, _locate_tensor(source, entries, copied[name]))
            elif len(content := tensor.raw_data) >= _MIN_EXTERNAL_BYTES:
                start = _align(out)
                out.write(content)
                _set_external_data(tensor, data.name, range(start, out.tell()))
    path.write_bytes(model.SerializeToString())


def _align(out: BinaryIO) -> int:
    """Pads `out` to a multiple of `_ALIGNMENT`, and returns its new length."""
    out.write(bytes(-out.tell() % _ALIGNMENT))
    return out.tell()


def _append_file(graph: Path, name: str, out: BinaryIO) -> range:
    """Appends the data file `name` to `out`, and returns its byte range there."""
    with _open_weights(graph, name) as file:
        start = _align(out)
        shutil.copyfileobj(file, out)
    return range(start, out.tell())


def _open_weights(graph: Path, name: str) -> BinaryIO:
    """Opens a data file of `graph`, which must be inside the graph's folder.

    If the graph is a symlink, as in the Hugging Face cache, its target's folder is allowed too.
    """
    path = graph.parent / name
    allowed = (graph.parent.resolve(), graph.resolve().parent)
    if not is_safe_relative_path(name) or not any(
        map(Path(os.path.realpath(path)).is_relative_to, allowed)
    ):
        raise ExportError(
            f"{graph}: takes weights from {name[:200]!r}, which lies outside its folder. Save the "
            "graph with its weights beside it, as files and not as links."
        )
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on some names)
        raise ExportError(
            f"{graph}: its weights are in {name[:200]}, which is missing. Put that file beside it."
        )
    try:
        return path.open("rb")
    except OSError as error:
        raise ExportError(f"{path}: cannot be read: {error.strerror}.") from error


def _locate_tensor(graph: Path, entries: dict[str, str], file: range) -> range:
    """Returns a tensor's byte range in the new data file, given the range of its old `file`."""
    offset, length = entries.get("offset", "0"), entries.get("length", "0")
    if all(text.isdecimal() and len(text) <= _MAX_DIGITS for text in (offset, length)):
        start = file.start + int(offset)
        stop = start + int(length) if "length" in entries else file.stop
        if start <= stop <= file.stop:
            return range(start, stop)
    raise ExportError(
        f"{graph.parent / entries['location']}: has {len(file):,} bytes, and lacks weights that "
        f"{graph.name} takes from it. Download it again; in a Git clone, run `git lfs pull`."
    )


def _set_external_data(tensor: Message, file: str, place: range) -> None:
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = _EXTERNAL
    for key, value in (("location", file), ("offset", place.start), ("length", len(place))):
        tensor.external_data.add(key=key, value=str(value))
