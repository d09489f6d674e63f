"""A bundle's manifest, as docs/export.md specifies it.

Every released version must stay readable. Unknown keys are ignored, so an addition that an older
reader can safely overlook needs no new version; anything else does.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from edge_decode.errors import BundleError

FILE_NAME = "manifest.json"
FORMAT = "edge-decode-bundle"
VERSION = 1

_MAX_BYTES = 1 << 20
_MAX_SIZE = 1 << 24  # of the context and the logits
_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)  # relative, and no part can be ".."
_RELEASE = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}")
_SHA256 = re.compile(r"[0-9a-f]{64}")

_T = TypeVar("_T")


@dataclass(frozen=True)
class GraphEntry:
    role: str
    """"decoder": tokens in, logits out."""
    provider: str
    """The device that it is built for: "cpu" or "cuda"."""
    interface: str
    """Its inputs and outputs: "tuned" or "plain"."""
    precision: str
    path: str
    min_onnxruntime: str
    """The oldest release that runs it, as "major.minor"."""


@dataclass(frozen=True)
class FileEntry:
    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    model: str
    architecture: str
    context: int
    """The most tokens of prompt and answer together."""
    logits_width: int
    """At least the size of the vocabulary."""
    graphs: tuple[GraphEntry, ...]
    files: Mapping[str, FileEntry]
    """What export wrote, by path from the bundle's root."""

    def write(self, folder: Path) -> None:
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        (folder / FILE_NAME).write_bytes(json.dumps(document, indent=2).encode() + b"\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        document = read_envelope(folder)
        try:
            return _parse(document)
        except ValueError as error:
            raise damaged(folder, f"in {FILE_NAME}, {error}") from None


def damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"{folder}: the bundle is damaged: {cause}. Copy or export it again.")


def read_envelope(folder: Path) -> dict[str, Any]:
    """The manifest's JSON, once it is known to be ours and of a version that we read."""
    try:
        with (folder / FILE_NAME).open("rb") as file:
            document = json.loads(file.read(_MAX_BYTES).decode("utf-8-sig"))
    except FileNotFoundError:
        raise _no_bundle(folder, f"it has no {FILE_NAME}") from None
    except OSError as error:
        raise BundleError(f"{folder / FILE_NAME}: cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{FILE_NAME} is not valid JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _no_bundle(folder, f"its {FILE_NAME} is another program's")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise damaged(folder, f"{FILE_NAME} has no valid version")
    if version > VERSION:
        raise BundleError(
            f"{folder}: the bundle has format version {version}, and this edge-decode reads up to "
            f"version {VERSION}. Upgrade edge-decode."
        )
    return document


def _no_bundle(folder: Path, cause: str) -> BundleError:
    return BundleError(
        f"{folder}: not a bundle: {cause}. Make one with `edge-decode export MODEL -o BUNDLE`."
    )


def _parse(document: dict[str, Any]) -> Manifest:
    files = {
        _matching(_PATH, path, "path"): FileEntry(
            _field(entry, "size", int), _matching(_SHA256, _field(entry, "sha256", str), "sha256")
        )
        for path, entry in _field(document, "files", dict).items()
    }
    graphs = tuple(_parse_graph(entry) for entry in _field(document, "graphs", list))
    for path in ("tokenizer.json", *(graph.path for graph in graphs)):
        if path not in files:
            raise ValueError(f"{path!r} is not among the files")
    return Manifest(
        model=_field(document, "model", str),
        architecture=_field(document, "architecture", str),
        context=_size(document, "context"),
        logits_width=_size(document, "logits_width"),
        graphs=graphs,
        files=files,
    )


def _parse_graph(entry: object) -> GraphEntry:
    graph = GraphEntry(*(_field(entry, key, str) for key in GraphEntry.__dataclass_fields__))
    _matching(_RELEASE, graph.min_onnxruntime, "min_onnxruntime")
    return graph


def _field(record: object, key: str, kind: type[_T]) -> _T:
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f"{key!r} is missing or has the wrong type")
    return value


def _size(record: object, key: str) -> int:
    value = _field(record, key, int)
    if not 1 <= value <= _MAX_SIZE:
        raise ValueError(f"{key!r} is not between 1 and {_MAX_SIZE}")
    return value


def _matching(pattern: re.Pattern[str], text: str, what: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(f"{text!r} is no valid {what}")
    return text
