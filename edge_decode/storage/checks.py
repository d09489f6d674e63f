"""The checks that opening a bundle makes, before any parser but JSON's sees a file of it."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from edge_automata.vocabulary.folder import SETTINGS_FILES
from edge_decode.errors import BundleError
from edge_decode.manifest import SIGNATURE, FileEntry, Manifest, damaged, read_content
from edge_decode.storage.checksums import describe
from edge_decode.storage.external_data import locations
from edge_decode.storage.folder import COMMITTED, Folder

Files = dict[str, FileEntry]

_MAX_SIGNATURE_BYTES = 1024


@contextmanager
def reading(bundle: Path, name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise damaged(bundle, f"{name} is missing") from None
    except OSError as error:
        raise BundleError(
            f"{bundle / name}: cannot be read: {error.strerror}. Check its permissions and its "
            "disk, or copy the bundle again."
        ) from None


def stays_inside(folder: Folder, names: list[str]) -> None:
    """A link among these must lead to a file in the bundle."""
    root = Path(os.path.realpath(folder.path))
    for name in (COMMITTED, *names, *(f"{COMMITTED}/{name}" for name in names)):
        if os.path.islink(root / name):  # noqa: PTH114 (Path.is_symlink raises on some names)
            target = Path(os.path.realpath(root / name))
            if not target.is_relative_to(root) or target.is_dir():
                raise BundleError(
                    f"{folder.path / name}: is a link to a folder, or to a file outside the "
                    "bundle. Put a copy in its place."
                )


def unlisted_settings_stay_inside(folder: Folder, manifest: Manifest) -> None:
    """No checksum vouches for these, so a link could bring any file's text into a prompt."""
    stays_inside(folder, [name for name in SETTINGS_FILES if name not in manifest.files])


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


def _has_size(bundle: Path, name: str, size: int, entry: FileEntry) -> None:
    if size != entry.size:
        raise damaged(bundle, f"{name} has {size} bytes instead of {entry.size}")


def _weights(folder: Folder, graph: str, manifest: Manifest) -> Files:
    hashed(folder, {graph: manifest.files[graph]})
    try:
        with reading(folder.path, graph), folder.open(graph) as file:
            named = locations(file.read())
    except ValueError as error:
        raise damaged(folder.path, f"{graph} is no ONNX graph ({error})") from None
    weights = {posixpath.join(posixpath.dirname(graph), location) for location in named}
    if foreign := weights.difference(manifest.files):
        cause = f"{graph} takes weights from {min(foreign)[:200]!r}, no file of its own"
        raise damaged(folder.path, cause)
    return {name: manifest.files[name] for name in sorted(weights)}
