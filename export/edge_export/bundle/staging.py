"""Builds a bundle in a temporary folder, and swaps it in atomically once it is complete.

When an export replaces a bundle, the grammars, examples and other added files are kept.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_automata import EdgeDecodeError, Grammar, GrammarError, Vocabulary, compile_grammar
from edge_decode.bundle.atomic import (
    create_scratch_bundle,
    fsync_tree,
    hold_lock,
    rename_durably,
    swap_bundle,
)
from edge_decode.bundle.folder import Folder
from edge_decode.bundle.manifest import (
    MANIFEST_FILE,
    SIGNATURE_FILE,
    parse_manifest_json,
    read_manifest_bytes,
)
from edge_decode.bundle.reader import GRAMMAR_SUFFIX, GRAMMARS, Bundle
from edge_decode.bundle.writer import finish_pending_update, update_bundle
from edge_decode.errors import BundleError
from edge_export.bundle.files import EXPORTED_NAMES, TOKENIZER_FILES
from edge_export.errors import ExportError


@contextmanager
def stage_bundle(output: Path, discard: Collection[str] = ()) -> Iterator[Path]:
    """Yields an empty folder, which becomes `output` if the block ends without an error.

    `discard` names top-level entries of an old bundle that are not to be kept.
    """
    target = Path(os.path.realpath(output))  # a symlink to the bundle stays a symlink
    try:
        check_replaceable(output)
        target.parent.mkdir(parents=True, exist_ok=True)
        with create_scratch_bundle(target.parent) as new:
            yield new
            if target.exists():
                with hold_lock(target):  # or a concurrent change to the old bundle would be lost
                    check_replaceable(output)  # minutes may have passed
                    finish_pending_update(target)
                    if (target / MANIFEST_FILE).exists():
                        _copy_user_files(output, new, discard)
                        (new / SIGNATURE_FILE).unlink(missing_ok=True)
                    _finalize(new)
                    swap_bundle(new, target)
            else:
                _finalize(new)
                rename_durably(new, target)
    except OSError as error:
        raise ExportError(
            f"{output}: cannot write the bundle: {error.strerror or error}. Export needs room and "
            f"write access in {target.parent}."
        ) from error


def check_replaceable(output: Path) -> None:
    """Raises unless `output` is missing, an empty folder or a bundle."""
    if not output.exists():
        return
    if not output.is_dir():
        raise ExportError(f"{output}: is a file, and a bundle is a folder. Choose another output.")
    if output.samefile(Path.cwd()):
        raise ExportError(
            f"{output}: is the current folder, which export would replace. Name a folder inside it."
        )
    if not any(output.iterdir()):
        return
    try:
        parse_manifest_json(output, read_manifest_bytes(Folder(output)))
    except BundleError as error:
        raise ExportError(
            f"{output}: holds something other than a bundle that this edge-decode can read, so "
            "export will not replace it. Choose a new or empty folder."
        ) from error


def _finalize(new: Path) -> None:
    with update_bundle(new):
        pass  # even an empty change records the added files in the manifest
    fsync_tree(new)


def _copy_user_files(old: Path, new: Path, discard: Collection[str]) -> None:
    """Copies the files that were added to the bundle `old`, unless `new` has them already."""
    if any(_read_if_exists(old / name) != _read_if_exists(new / name) for name in TOKENIZER_FILES):
        _recompile_grammars(old, Bundle.open(new))
    for entry in old.iterdir():
        if entry.name not in EXPORTED_NAMES and entry.name not in discard:
            _copy_missing(entry, new / entry.name)


def _read_if_exists(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _copy_missing(source: Path, destination: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        destination.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _copy_missing(entry, destination / entry.name)
    elif not destination.exists():
        shutil.copy2(source, destination, follow_symlinks=False)


def _recompile_grammars(old: Path, new: Bundle) -> None:
    """Compiles the old bundle's grammars again from their stored sources, for the new tokenizer.

    A compiled grammar holds token ids, so it works with only one tokenizer.
    """
    vocabulary = Vocabulary.load(new.path)
    for path in sorted((old / GRAMMARS).glob(f"[!.]*{GRAMMAR_SUFFIX}")):
        destination = new.get_grammar_path(path.stem)
        if destination.exists() or _is_compiled_for(path, vocabulary):
            continue
        destination.parent.mkdir(exist_ok=True)
        try:
            spec = Grammar.load(path, Vocabulary.load(old)).spec
            compile_grammar(spec, vocabulary).save(destination)
        except EdgeDecodeError as error:
            raise ExportError(
                f"{path}: the new model has another tokenizer, and this grammar cannot be compiled "
                f"for it ({error}). Delete the grammar, or export to another folder."
            ) from error


def _is_compiled_for(path: Path, vocabulary: Vocabulary) -> bool:
    try:
        Grammar.load(path, vocabulary)
    except GrammarError:
        return False
    return True
