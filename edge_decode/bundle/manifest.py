"""A bundle's `manifest.json`: its records, its parser and its errors.

Every released version must stay readable. Unknown keys are ignored, so an addition that an older
reader can safely overlook needs no new version. Any other change does.
"""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeVar

from edge_decode.bundle.folder import Folder, OutsideLinkError, is_visible
from edge_decode.errors import BundleError

MANIFEST_FILE = "manifest.json"
SIGNATURE_FILE = "manifest.sig"
FORMAT = "edge-decode-bundle"
VERSION = 1

_MAX_MANIFEST_BYTES = 16 << 20
_MAX_DIMENSION = 1 << 24  # the limit on `context` and `logits_width`
_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)  # relative, and no part can be ".."
_RELEASE = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}")
_SHA256 = re.compile(r"[0-9a-f]{64}")

_T = TypeVar("_T")


@dataclass(frozen=True)
class GraphEntry:
    """One ONNX graph in a bundle."""

    role: str
    """What the graph computes. A "decoder" takes token ids and returns logits."""
    provider: str
    """The device that the graph is built for: "cpu", "cuda" or "tensorrt"."""
    interface: str
    """Names the set of inputs and outputs, which decides the backend that runs the graph."""
    precision: str
    path: str
    min_onnxruntime: str
    """The oldest release of ONNX Runtime that runs the graph, as "major.minor"."""


@dataclass(frozen=True)
class FileEntry:
    size: int
    sha256: str


@dataclass(frozen=True)
class ProfileEntry:
    name: str
    settings: Mapping[str, Any]
    """The keys and values of the device profile's file."""


@dataclass(frozen=True)
class Manifest:
    model: str
    architecture: str
    context: int
    """The most tokens that a prompt and its answer may have together."""
    logits_width: int
    """The number of logits at each position, which padding can make larger than the vocabulary."""
    graphs: tuple[GraphEntry, ...]
    files: Mapping[str, FileEntry]
    """The files that export wrote, by path from the bundle's root."""
    vocabulary: str | None = None
    """The vocabulary fingerprint that stored grammars must have. Early bundles lack it."""
    added: Mapping[str, FileEntry] = field(default_factory=dict)
    """The files added since export, such as grammars and prefixes, as of the latest update."""
    profile: ProfileEntry | None = None
    """The device profile that the bundle was exported for. Early bundles lack it."""

    def get_graph_files(self, graph: GraphEntry) -> list[FileEntry]:
        """Returns the entries of a graph and its weights, whose paths differ only in the suffix."""
        stem = graph.path.rpartition(".")[0] + "."
        return [file for path, file in sorted(self.files.items()) if path.startswith(stem)]

    def write(self, folder: Path) -> None:
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        (folder / MANIFEST_FILE).write_bytes(_serialize(document))

    @classmethod
    def parse(cls, bundle: Path, content: bytes) -> "Manifest":
        document = parse_manifest_json(bundle, content)
        try:
            return _parse(document)
        except ValueError as error:
            raise make_damaged_error(bundle, f"in {MANIFEST_FILE}, {error}") from None


def amend_manifest(
    bundle: Path, content: bytes, vocabulary: str, added: Mapping[str, FileEntry]
) -> bytes:
    """Returns the manifest with `vocabulary` and `added` set, and all other keys unchanged."""
    listed = {name: asdict(added[name]) for name in sorted(added)}
    content = _serialize(
        parse_manifest_json(bundle, content) | {"vocabulary": vocabulary, "added": listed}
    )
    if len(content) > _MAX_MANIFEST_BYTES:
        raise BundleError(f"{bundle}: {len(added):,} files are too many for a bundle. Split it.")
    return content


def make_damaged_error(folder: Path, cause: str) -> BundleError:
    return BundleError(f"{folder}: the bundle is damaged: {cause}. Copy or export it again.")


def make_link_error(folder: Path, name: str) -> BundleError:
    return BundleError(
        f"{folder / name}: is a link that leads out of the bundle. Put the file itself there, or "
        f"make a copy without links: `cp -RL {shlex.quote(str(folder))} COPY`."
    )


def read_manifest_bytes(folder: Folder) -> bytes:
    try:
        with folder.open_latest(MANIFEST_FILE) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, _MAX_MANIFEST_BYTES))
    except FileNotFoundError:
        raise _make_not_bundle_error(folder.path, f"it has no {MANIFEST_FILE}") from None
    except OutsideLinkError as link:
        raise make_link_error(folder.path, link.filename) from None
    except OSError as error:
        raise BundleError(
            f"{folder.path / MANIFEST_FILE}: cannot be read: {error.strerror}."
        ) from None


def parse_manifest_json(folder: Path, content: bytes) -> dict[str, Any]:
    """Returns the manifest's JSON object, after checking only its format and version."""
    try:
        document = json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise make_damaged_error(folder, f"{MANIFEST_FILE} is not valid JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _make_not_bundle_error(folder, f"its {MANIFEST_FILE} is another program's")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise make_damaged_error(folder, f"{MANIFEST_FILE} has no valid version")
    if version > VERSION:
        raise BundleError(
            f"{folder}: the bundle has format version {version}, and this edge-decode reads up to "
            f"version {VERSION}. Upgrade edge-decode."
        )
    return document


def _make_not_bundle_error(folder: Path, cause: str) -> BundleError:
    return BundleError(
        f"{folder}: not a bundle: {cause}. Make one with `edge-decode export MODEL -o BUNDLE`."
    )


def _serialize(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def _parse(document: dict[str, Any]) -> Manifest:
    files = _parse_files(document, "files", _PATH.fullmatch)
    added = _parse_files({"added": {}} | document, "added", _is_added_path)
    has_vocabulary = document.get("vocabulary") is not None
    graphs = tuple(_parse_graph(entry) for entry in _get_field(document, "graphs", list))
    for path in ("tokenizer.json", *(graph.path for graph in graphs)):
        if path not in files:
            raise ValueError(f"{path!r} is not among the files")
    return Manifest(
        model=_get_field(document, "model", str),
        architecture=_get_field(document, "architecture", str),
        context=_get_size(document, "context"),
        logits_width=_get_size(document, "logits_width"),
        graphs=graphs,
        files=files,
        vocabulary=_get_checksum(document, "vocabulary") if has_vocabulary else None,
        added=added,
        profile=_parse_profile(document.get("profile")),
    )


def _parse_profile(entry: object) -> ProfileEntry | None:
    if entry is None:
        return None
    return ProfileEntry(_get_field(entry, "name", str), _get_field(entry, "settings", dict))


def _parse_files(
    document: dict[str, Any], key: str, is_path: Callable[[str], object]
) -> dict[str, FileEntry]:
    entries = _get_field(document, key, dict)
    for path in filterfalse(is_path, entries):
        raise ValueError(f"{path!r} is not a valid path")
    return {
        path: FileEntry(_get_field(entry, "size", int), _get_checksum(entry, "sha256"))
        for path, entry in entries.items()
    }


def _is_added_path(path: str) -> bool:
    return all(map(is_visible, path.split("/")))


def _get_checksum(record: object, key: str) -> str:
    return _check_pattern(_SHA256, _get_field(record, key, str), key)


def _parse_graph(entry: object) -> GraphEntry:
    graph = GraphEntry(*(_get_field(entry, key, str) for key in GraphEntry.__dataclass_fields__))
    _check_pattern(_RELEASE, graph.min_onnxruntime, "min_onnxruntime")
    return graph


def _get_field(record: object, key: str, kind: type[_T]) -> _T:
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f"{key!r} is missing or has the wrong type")
    return value


def _get_size(record: object, key: str) -> int:
    value = _get_field(record, key, int)
    if not 1 <= value <= _MAX_DIMENSION:
        raise ValueError(f"{key!r} is not between 1 and {_MAX_DIMENSION}")
    return value


def _check_pattern(pattern: re.Pattern[str], text: str, key: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(f"{text!r} is not a valid {key}")
    return text
