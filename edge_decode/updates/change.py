"""Adds or replaces files in a bundle, all at once.

The files and the manifest that lists them are written to a hidden folder in the bundle. Renaming
that folder is the commit: from then on readers look there first. The files then move to their
places, and if the process dies before they have, the next change moves them.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_automata.tables.lexicon import lexicon_of
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import PREFIXES, Bundle
from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, SIGNATURE, FileEntry, amended
from edge_decode.storage.atomic import flush_tree, locked, move, move_file
from edge_decode.storage.checksums import describe
from edge_decode.storage.folder import COMMITTED, Folder

_STAGED = ".staged"


@contextmanager
def changing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields an empty folder. What it holds when the block ends without an error joins the bundle.

    Other changes wait for this one.
    """
    with transaction(Path(path)) as (bundle, staged):
        if bundle.is_signed:
            raise BundleError(
                f"{path}: the bundle is signed, and a change would void its signature. Delete its "
                f"{SIGNATURE}, change it, and sign it again."
            )
        yield staged
        stage_manifest(bundle, staged)


@contextmanager
def transaction(path: Path) -> Iterator[tuple[Bundle, Path]]:
    """As `changing`, for a caller that stages the manifest itself."""
    Bundle.open(path)  # nothing is written to a folder that is no bundle
    staged = path / _STAGED
    try:
        with locked(path):
            settle(path)
            staged.mkdir()
            try:
                yield Bundle.open(path), staged
                if any(staged.iterdir()):
                    flush_tree(staged)
                    move(staged, path / COMMITTED)
            finally:
                settle(path)
    except OSError as error:
        raise BundleError(
            f"{path}: the bundle cannot be changed: {error.strerror or error}. A change needs room "
            "and write access there."
        ) from error


def settle(path: Path) -> None:
    """Drops a change that was not committed, and finishes one that was. The caller has the lock."""
    if (path / _STAGED).exists():
        shutil.rmtree(path / _STAGED)
    committed = path / COMMITTED
    if committed.exists():
        for name in Folder(committed).names():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            move_file(committed / name, path / name)
        shutil.rmtree(committed)


def stage_manifest(bundle: Bundle, staged: Path) -> bytes:
    """Returns the manifest that lists the bundle's files as they will be. Stages it if new."""
    manifest, new = bundle.manifest, Folder(staged)
    added: dict[str, FileEntry] = {}
    for name in new.names():
        if name in manifest.files or (bundle.path / name).is_dir():
            raise BundleError(f"{bundle.path / name}: cannot be replaced. Choose another name.")
        with new.open(name) as file:
            added[name] = describe(file)
        # Made before the commit, so that moving the file needs no more room on the disk.
        (bundle.path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in set(bundle.added_names()) - set(added):
        # A prefix has no checksum of its own, so hashing it again would hide damage to it.
        is_kept = name in manifest.added and name.startswith(f"{PREFIXES}/")
        added[name] = manifest.added[name] if is_kept else bundle.describe(name)
    vocabulary = manifest.vocabulary or lexicon_of(Vocabulary.load(bundle.path)).fingerprint
    before = (bundle.path / FILE_NAME).read_bytes()
    content = amended(bundle.path, before, vocabulary, added)
    if content != before:
        (staged / FILE_NAME).write_bytes(content)
    return content
