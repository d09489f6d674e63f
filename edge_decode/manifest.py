"""A bundle's manifest, as docs/bundle.md specifies it.

Every released version must stay readable. Unknown keys are ignored, so an addition that an older
reader can safely overlook needs no new version; anything else does.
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

from edge_decode.errors import BundleError
from edge_decode.storage.folder import Folder, OutsideLink, is_visible

FILE_NAME = "manifest.json"
SIGNATURE = "manifest.sig"
FORMAT = "edge-decode-bundle"
VERSION = 1

_MAX_BYTES = 16 << 20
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
    """The device that it is built for: "cpu", "cuda" or "tensorrt"."""
    interface: str
    """Its inputs and outputs: a key of `graphs.INTERFACES`."""
    precision: str
    path: str
    min_onnxruntime: str
    """The oldest release that runs it, as "major.minor"."""


@dataclass(frozen=True)
class FileEntry:
    size: int
    sha256: str


@dataclass(frozen=True)
class ProfileEntry:
    name: str
    settings: Mapping[str, Any]
    """As in a profile's file."""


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
    vocabulary: str | None = None
    """The fingerprint that its grammars must have. The first bundles lack it."""
    added: Mapping[str, FileEntry] = field(default_factory=dict)
    """Every other file, as of the latest change: grammars and prefixes above all."""
    profile: ProfileEntry | None = None
    """The device profile that it was exported for. The first bundles lack it."""

    def files_of(self, graph: GraphEntry) -> list[FileEntry]:
        """The graph's and its weights', whose paths differ only in their suffix."""
        stem = graph.path.rpartition(".")[0] + "."
        return [file for path, file in sorted(self.files.items()) if path.startswith(stem)]

    def write(self, folder: Path) -> None:
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        (folder / FILE_NAME).write_bytes(_dump(document))

    @classmethod
    def parse(cls, bundle: Path, content: bytes) -> "Manifest":
        document = parse_envelope(bundle, content)
        try:
            return _parse(document)
        except ValueError as error:
            raise damaged(bundle, f"in {FILE_NAME}, {error}") from None


def amended(bundle: Path, content: bytes, vocabulary: str, added: Mapping[str, FileEntry]) -> bytes:
    """The manifest with these two keys set. Those of a later release are kept."""
    listed = {name: asdict(added[name]) for name in sorted(added)}
    content = _dump(parse_envelope(bundle, content) | {"vocabulary": vocabulary, "added": listed})
    if len(content) > _MAX_BYTES:
        raise BundleError(f"{bundle}: {len(added):,} files are too many for a bundle. Split it.")
    return content


def damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"{folder}: the bundle is damaged: {cause}. Copy or export it again.")


def links_outside(folder: Path, name: str) -> BundleError:
    return BundleError(
        f"{folder / name}: is a link that leads out of the bundle. Put the file itself there, or "
        f"make a copy without links: `cp -RL {shlex.quote(str(folder))} COPY`."
    )


def read_content(folder: Folder) -> bytes:
    try:
        with folder.open_latest(FILE_NAME) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, _MAX_BYTES))
    except FileNotFoundError:
        raise _no_bundle(folder.path, f"it has no {FILE_NAME}") from None
    except OutsideLink as link:
        raise links_outside(folder.path, link.filename) from None
    except OSError as error:
        raise BundleError(f"{folder.path / FILE_NAME}: cannot be read: {error.strerror}.") from None


def parse_envelope(folder: Path, content: bytes) -> dict[str, Any]:
    """The manifest's JSON, once it is known to be ours and of a version that we read."""
    try:
        document = json.loads(content.decode("utf-8-sig"))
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


def _dump(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def _parse(document: dict[str, Any]) -> Manifest:
    files = _parse_files(document, "files", _PATH.fullmatch)
    added = _parse_files({"added": {}} | document, "added", _is_added_path)
    has_vocabulary = document.get("vocabulary") is not None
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
        vocabulary=_checksum(document, "vocabulary") if has_vocabulary else None,
        added=added,
        profile=_parse_profile(document.get("profile")),
    )


def _parse_profile(entry: object) -> ProfileEntry | None:
    if entry is None:
        return None
    return ProfileEntry(_field(entry, "name", str), _field(entry, "settings", dict))


def _parse_files(
    document: dict[str, Any], key: str, is_path: Callable[[str], object]
) -> dict[str, FileEntry]:
    entries = _field(document, key, dict)
    for path in filterfalse(is_path, entries):
        raise ValueError(f"{path!r} is no valid path")
    return {
        path: FileEntry(_field(entry, "size", int), _checksum(entry, "sha256"))
        for path, entry in entries.items()
    }


def _is_added_path(path: str) -> bool:
    return all(map(is_visible, path.split("/")))


def _checksum(record: object, key: str) -> str:
    return _matching(_SHA256, _field(record, key, str), key)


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
