"""Saves a graph with all its weights in one file beside it, as every bundle has them.

Weights within the graph would be read and hashed before each load could start, and the names that
exporters give to files of weights are not all names that a bundle may hold.
"""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from edge_decode.storage.onnx_model import Message
from edge_export.adoption.graph import constants, graphs
from edge_export.adoption.settings import is_inside
from edge_export.errors import ExportError

_EXTERNAL = 1
_ALIGNMENT = 4096
_LEAST_MOVED = 4096  # bytes. Shape inference needs the values of small tensors
_MOST_DIGITS = 19


def save(model: Message, source: Path, path: Path) -> None:
    """`source` is the file that `model` was read from."""
    data = path.with_suffix(".data")
    copied: dict[str, range] = {}
    with data.open("wb") as out:
        for _, tensor in constants(graphs(model.graph)):
            if tensor.data_location == _EXTERNAL:
                entries = {entry.key: entry.value for entry in tensor.external_data}
                name = entries.get("location", "")
                if name not in copied:
                    copied[name] = _copy(source, name, out)
                _point(tensor, data.name, _part(source, entries, copied[name]))
            elif len(content := tensor.raw_data) >= _LEAST_MOVED:
                start = _align(out)
                out.write(content)
                _point(tensor, data.name, range(start, out.tell()))
    path.write_bytes(model.SerializeToString())


def _align(out: BinaryIO) -> int:
    out.write(bytes(-out.tell() % _ALIGNMENT))
    return out.tell()


def _copy(graph: Path, name: str, out: BinaryIO) -> range:
    """Appends the file `name`, and returns where it then lies."""
    with _open(graph, name) as file:
        start = _align(out)
        shutil.copyfileobj(file, out)
    return range(start, out.tell())


def _open(graph: Path, name: str) -> BinaryIO:
    """A link may lead to where the graph's own link does, as in the Hugging Face cache."""
    path = graph.parent / name
    homes = (graph.parent.resolve(), graph.resolve().parent)
    if not is_inside(name) or not any(map(Path(os.path.realpath(path)).is_relative_to, homes)):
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


def _part(graph: Path, entries: dict[str, str], file: range) -> range:
    offset, length = entries.get("offset", "0"), entries.get("length", "0")
    if all(text.isdecimal() and len(text) <= _MOST_DIGITS for text in (offset, length)):
        start = file.start + int(offset)
        stop = start + int(length) if "length" in entries else file.stop
        if start <= stop <= file.stop:
            return range(start, stop)
    raise ExportError(
        f"{graph.parent / entries['location']}: has {len(file):,} bytes, and lacks weights that "
        f"{graph.name} takes from it. Download it again; in a Git clone, run `git lfs pull`."
    )


def _point(tensor: Message, file: str, place: range) -> None:
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = _EXTERNAL
    for key, value in (("location", file), ("offset", place.start), ("length", len(place))):
        tensor.external_data.add(key=key, value=str(value))
