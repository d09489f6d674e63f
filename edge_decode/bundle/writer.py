"""Adds or replaces files in a bundle, as one atomic update.

The files and the manifest that lists them are written to a hidden folder in the bundle. Renaming
that folder commits the update: from then on, readers look there first. The files are then moved to
their final paths. If the process dies before that, the next update moves them.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_automata import Vocabulary
from edge_automata.runtime import get_token_index
from edge_decode.bundle.atomic import fsync_tree, hold_lock, move_file, rename_durably
from edge_decode.bundle.folder import COMMITTED_FOLDER, Folder
from edge_decode.bundle.integrity import hash_file
from edge_decode.bundle.manifest import MANIFEST_FILE, SIGNATURE_FILE, FileEntry, amend_manifest
from edge_decode.bundle.reader import ENCODER, EXAMPLES, PREFIXES, TUNING_FILE, Bundle
from edge_decode.errors import BundleError

_STAGED_FOLDER = ".staged"
_CHECKED_BY_MANIFEST = (TUNING_FILE, *(f"{it}/" for it in (PREFIXES, ENCODER, EXAMPLES)))
"""These files have no checksum of their own, so hashing one again would hide damage."""


@contextmanager
def update_bundle(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields an empty folder, whose files are added to the bundle if the block succeeds.

    Other updates of the same bundle wait for this one.
    """
    with begin_transaction(Path(path)) as (bundle, staged):
        if bundle.is_signed:
            raise BundleError(
                f"{path}: the bundle is signed, and a change would void its signature. Delete its "
                f"{SIGNATURE_FILE}, change it, and sign it again."
            )
        yield staged
        stage_manifest(bundle, staged)


@contextmanager
def begin_transaction(path: Path) -> Iterator[tuple[Bundle, Path]]:
    """Locks a bundle, yields it with an empty staging folder, and commits that folder on success.

    The caller stages the manifest too, which `update_bundle` does by itself.
    """
    Bundle.open(path)  # raises before anything is written to a folder that is not a bundle
    staged = path / _STAGED_FOLDER
    try:
        with hold_lock(path):
            finish_pending_update(path)
            staged.mkdir()
            try:
                yield Bundle.open(path), staged
                if any(staged.iterdir()):
                    fsync_tree(staged)
                    rename_durably(staged, path / COMMITTED_FOLDER)
            finally:
                finish_pending_update(path)
    except OSError as error:
        raise BundleError(
            f"{path}: the bundle cannot be changed: {error.strerror or error}. A change needs room "
            "and write access there."
        ) from error


def finish_pending_update(path: Path) -> None:
    """Discards an uncommitted update and completes a committed one. The caller holds the lock."""
    if (path / _STAGED_FOLDER).exists():
        shutil.rmtree(path / _STAGED_FOLDER)
    committed = path / COMMITTED_FOLDER
    if committed.exists():
        for name in Folder(committed).list_files():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            move_file(committed / name, path / name)
        shutil.rmtree(committed)


def stage_manifest(bundle: Bundle, staged: Path) -> bytes:
    """Returns the manifest for after the update, and writes it to `staged` if it has changed."""
    manifest, new = bundle.manifest, Folder(staged)
    added: dict[str, FileEntry] = {}
    for name in new.list_files():
        if name in manifest.files or (bundle.path / name).is_dir():
            raise BundleError(f"{bundle.path / name}: cannot be replaced. Choose another name.")
        with new.open(name) as file:
            added[name] = hash_file(file)
        # Made before the commit, so that moving the file needs no more room on the disk.
        (bundle.path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in set(bundle.list_added_files()) - set(added):
        is_kept = name in manifest.added and name.startswith(_CHECKED_BY_MANIFEST)
        added[name] = manifest.added[name] if is_kept else bundle.hash_file(name)
    vocabulary = manifest.vocabulary or get_token_index(Vocabulary.load(bundle.path)).fingerprint
    before = (bundle.path / MANIFEST_FILE).read_bytes()
    content = amend_manifest(bundle.path, before, vocabulary, added)
    if content != before:
        (staged / MANIFEST_FILE).write_bytes(content)
    return content
