"""Checks a bundle's files against its manifest: links, sizes, checksums and the signature.

The checks run before a file reaches the tokenizer or ONNX Runtime.
"""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edge_decode.bundle.folder import COMMITTED_FOLDER, Folder, OutsideLinkError
from edge_decode.bundle.manifest import (
    SIGNATURE_FILE,
    FileEntry,
    Manifest,
    make_damaged_error,
    make_link_error,
    read_manifest_bytes,
)
from edge_decode.bundle.onnx_model import find_external_files
from edge_decode.errors import BundleError

FileEntries = dict[str, FileEntry]
_MAX_SIGNATURE_BYTES = 1024
_CHUNK_BYTES = 4 << 20
"""Large enough that hashing seldom waits for the GIL, and too small to raise the peak memory."""


def hash_file(file: BinaryIO) -> FileEntry:
    """Returns the size and SHA-256 of a file that is at offset 0, and rewinds it.

    The file is read rather than mapped, because a mapping on a failing disk kills the process
    instead of raising OSError.
    """
    chunk = memoryview(bytearray(min(_CHUNK_BYTES, os.fstat(file.fileno()).st_size)))
    digest, size = hashlib.sha256(), 0
    while length := file.readinto(chunk):  # type: ignore[attr-defined]
        digest.update(chunk[:length])
        size += length
    file.seek(0)
    return FileEntry(size, digest.hexdigest())


@contextmanager
def translate_read_errors(bundle: Path, name: str) -> Iterator[None]:
    """Turns an OSError in the block into a BundleError that names the file."""
    try:
        yield
    except FileNotFoundError:
        raise make_damaged_error(bundle, f"{name} is missing") from None
    except OutsideLinkError as link:
        raise make_link_error(bundle, link.filename) from None
    except OSError as error:
        raise BundleError(
            f"{bundle / name}: cannot be read: {error.strerror}. Check its permissions and its "
            "disk, or copy the bundle again."
        ) from None


def check_links_stay_inside(folder: Folder, names: Iterable[str]) -> None:
    """Raises BundleError if one of the names leads out of the bundle through a link."""
    for name in names:
        with translate_read_errors(folder.path, name):
            folder.resolve(name)
            folder.resolve(f"{COMMITTED_FOLDER}/{name}")


def check_no_folder_links(folder: Folder, names: Iterable[str]) -> None:
    """Refuses links to folders, because the files behind one would not be listed or copied."""
    for name in names:
        if os.path.isdir(folder.path / name):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise BundleError(
                f"{folder.path / name}: is a link to a folder. Put a copy in its place."
            )


def read_manifest(folder: Folder, trusted_key: Path | None) -> Manifest:
    """Parses the manifest. With `trusted_key`, verifies its signature first."""
    content = read_manifest_bytes(folder)
    if trusted_key is not None:
        from edge_decode.bundle.signatures import is_signed_by  # cryptography is slow to import

        signature = b""
        if folder.is_file(SIGNATURE_FILE):
            with (
                translate_read_errors(folder.path, SIGNATURE_FILE),
                folder.open_latest(SIGNATURE_FILE) as file,
            ):
                signature = file.read(_MAX_SIGNATURE_BYTES)
        if not is_signed_by(content, signature, trusted_key):
            cause = "was altered, or signed with another key" if signature else "is not signed"
            raise BundleError(
                f"{folder.path}: the bundle {cause}, so {trusted_key} cannot verify it. Get "
                "it from the key's owner, who signs it with `edge-decode sign`."
            )
    return Manifest.parse(folder.path, content)


def check_exported_files(folder: Folder, manifest: Manifest) -> dict[str, FileEntries]:
    """Checks the files that export wrote, and returns the weight files of each graph by its path.

    Weight files are checked only for their size here. They are hashed while they load.
    """
    for name, entry in manifest.files.items():
        with translate_read_errors(folder.path, name), folder.open(name) as file:
            _check_size(folder.path, name, os.fstat(file.fileno()).st_size, entry)
    weights = {
        graph.path: _find_weight_files(folder, graph.path, manifest) for graph in manifest.graphs
    }
    rest = set(manifest.files).difference(weights, *weights.values())
    check_files(folder, {name: manifest.files[name] for name in sorted(rest)})
    return weights


def check_files(folder: Folder, files: Mapping[str, FileEntry]) -> None:
    for name, entry in files.items():
        with translate_read_errors(folder.path, name), folder.open(name) as file:
            check_entry(folder.path, name, hash_file(file), entry)


def check_entry(bundle: Path, name: str, found: FileEntry, entry: FileEntry) -> None:
    _check_size(bundle, name, found.size, entry)
    if found.sha256 != entry.sha256:
        raise make_damaged_error(
            bundle, f"{name} does not have the checksum that the manifest lists"
        )


def read_checked(bundle: Path, name: str, file: BinaryIO, entry: FileEntry) -> bytes:
    """Reads a whole file from offset 0, and returns the same bytes that passed the checksum."""
    with translate_read_errors(bundle, name):
        _check_size(bundle, name, os.fstat(file.fileno()).st_size, entry)
        data = file.read(entry.size)
    check_entry(bundle, name, FileEntry(len(data), hashlib.sha256(data).hexdigest()), entry)
    return data


def _check_size(bundle: Path, name: str, size: int, entry: FileEntry) -> None:
    if size != entry.size:
        raise make_damaged_error(bundle, f"{name} has {size} bytes instead of {entry.size}")


def _find_weight_files(folder: Folder, graph: str, manifest: Manifest) -> FileEntries:
    try:
        with translate_read_errors(folder.path, graph), folder.open(graph) as file:
            locations = find_external_files(
                read_checked(folder.path, graph, file, manifest.files[graph])
            )
    except ValueError as error:
        raise make_damaged_error(folder.path, f"{graph} is not an ONNX graph ({error})") from None
    weights = {posixpath.join(posixpath.dirname(graph), location) for location in locations}
    if unlisted := weights.difference(manifest.files):
        cause = f"{graph} takes weights from {min(unlisted)[:200]!r}, which the manifest lacks"
        raise make_damaged_error(folder.path, cause)
    return {name: manifest.files[name] for name in sorted(weights)}
