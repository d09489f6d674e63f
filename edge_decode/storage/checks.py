"""The checks that opening a bundle makes, before any parser but JSON's sees a file of it."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edge_decode.errors import BundleError
from edge_decode.manifest import (
    SIGNATURE,
    FileEntry,
    Manifest,
    damaged,
    links_outside,
    read_content,
)
from edge_decode.storage.checksums import describe
from edge_decode.storage.external_data import locations
from edge_decode.storage.folder import COMMITTED, Folder, OutsideLink

Files = dict[str, FileEntry]

_MAX_SIGNATURE_BYTES = 1024


@contextmanager
def reading(bundle: Path, name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise damaged(bundle, f"{name} is missing") from None
    except OutsideLink as link:
        raise links_outside(bundle, link.filename) from None
    except OSError as error:
        raise BundleError(
            f"{bundle / name}: cannot be read: {error.strerror}. Check its permissions and its "
            "disk, or copy the bundle again."
        ) from None


def stays_inside(folder: Folder, names: Iterable[str]) -> None:
    """None of these may lead out of the bundle."""
    for name in names:
        with reading(folder.path, name):
            folder.resolve(name)
            folder.resolve(f"{COMMITTED}/{name}")


def no_linked_folders(folder: Folder, names: Iterable[str]) -> None:
    """What lies behind such a link would be neither listed nor copied."""
    for name in names:
        if os.path.isdir(folder.path / name):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise BundleError(
                f"{folder.path / name}: is a link to a folder. Put a copy in its place."
            )


def read_manifest(folder: Folder, trusted_key: Path | None) -> Manifest:
    content = read_content(folder)
    if trusted_key is not None:
        from edge_decode.storage.keys import is_signed_by

        signature = b""
        if folder.is_file(SIGNATURE):
            with reading(folder.path, SIGNATURE), folder.open_latest(SIGNATURE) as file:
                signature = file.read(_MAX_SIGNATURE_BYTES)
        if not is_signed_by(content, signature, trusted_key):
            cause = "was altered, or signed with another key" if signature else "is not signed"
            raise BundleError(
                f"{folder.path}: the bundle {cause}, so {trusted_key} does not vouch for it. Get "
                "it from the key's owner, who signs it with `edge-decode sign`."
            )
    return Manifest.parse(folder.path, content)


def exported_files(folder: Folder, manifest: Manifest) -> dict[str, Files]:
    """Hashes all but the weights, whose sizes must do for now. Returns those, by graph."""
    for name, entry in manifest.files.items():
        with reading(folder.path, name), folder.open(name) as file:
            _has_size(folder.path, name, os.fstat(file.fileno()).st_size, entry)
    weights = {graph.path: _weights(folder, graph.path, manifest) for graph in manifest.graphs}
    rest = set(manifest.files).difference(weights, *weights.values())
    hashed(folder, {name: manifest.files[name] for name in sorted(rest)})
    return weights


def hashed(folder: Folder, files: Mapping[str, FileEntry]) -> None:
    for name, entry in files.items():
        with reading(folder.path, name), folder.open(name) as file:
            matches(folder.path, name, describe(file), entry)


def matches(bundle: Path, name: str, found: FileEntry, entry: FileEntry) -> None:
    _has_size(bundle, name, found.size, entry)
    if found.sha256 != entry.sha256:
        raise damaged(bundle, f"{name} does not have the checksum that the manifest lists")


def content(bundle: Path, name: str, file: BinaryIO, entry: FileEntry) -> bytes:
    """All of a file at its start. The bytes that are returned are the ones that were hashed."""
    with reading(bundle, name):
        _has_size(bundle, name, os.fstat(file.fileno()).st_size, entry)
        data = file.read(entry.size)
    matches(bundle, name, FileEntry(len(data), hashlib.sha256(data).hexdigest()), entry)
    return data


def _has_size(bundle: Path, name: str, size: int, entry: FileEntry) -> None:
    if size != entry.size:
        raise damaged(bundle, f"{name} has {size} bytes instead of {entry.size}")


def _weights(folder: Folder, graph: str, manifest: Manifest) -> Files:
    try:
        with reading(folder.path, graph), folder.open(graph) as file:
            named = locations(content(folder.path, graph, file, manifest.files[graph]))
    except ValueError as error:
        raise damaged(folder.path, f"{graph} is no ONNX graph ({error})") from None
    weights = {posixpath.join(posixpath.dirname(graph), location) for location in named}
    if foreign := weights.difference(manifest.files):
        cause = f"{graph} takes weights from {min(foreign)[:200]!r}, no file of its own"
        raise damaged(folder.path, cause)
    return {name: manifest.files[name] for name in sorted(weights)}
