"""The two places where `compile` stores grammars: a plain folder, or a bundle."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_automata import Vocabulary
from edge_automata.sources import GRAMMAR_SUFFIX
from edge_decode.bundle.atomic import fsync_path, hold_lock
from edge_decode.bundle.reader import GRAMMARS, Bundle
from edge_decode.bundle.writer import update_bundle

_STAGING_FOLDER = ".edge-decode-staged"


@dataclass(frozen=True)
class FolderTarget:
    tokenizer: Path
    folder: Path

    def list_stored(self) -> dict[str, Path]:
        """Returns the files of the stored grammars, by grammar name."""
        files = sorted(self.folder.glob(f"*{GRAMMAR_SUFFIX}"))
        return {path.stem: path for path in files if not path.name.startswith(".")}

    @contextmanager
    def stage(self) -> Iterator[tuple[Vocabulary, Path]]:
        """Yields the vocabulary and a folder for new grammars, moved in once all are written."""
        vocabulary = Vocabulary.load(self.tokenizer)
        self.folder.mkdir(parents=True, exist_ok=True)
        staged = self.folder / _STAGING_FOLDER
        with hold_lock(self.folder):
            shutil.rmtree(staged, ignore_errors=True)  # left by a compile that was killed
            try:
                yield vocabulary, staged
                for path in sorted(staged.glob(f"*{GRAMMAR_SUFFIX}")):
                    path.replace(self.folder / path.name)
                fsync_path(self.folder)
            finally:
                shutil.rmtree(staged, ignore_errors=True)


@dataclass(frozen=True)
class BundleTarget:
    tokenizer: Path
    """The bundle's folder, which also holds its tokenizer."""

    @property
    def folder(self) -> Path:
        return self.tokenizer / GRAMMARS

    def list_stored(self) -> dict[str, Path]:
        bundle = Bundle.open(self.tokenizer)
        return {name: bundle.get_grammar_path(name) for name in bundle.list_grammars()}

    @contextmanager
    def stage(self) -> Iterator[tuple[Vocabulary, Path]]:
        with update_bundle(self.tokenizer) as staged:
            yield Vocabulary.load(self.tokenizer), staged / GRAMMARS


CompileTarget = FolderTarget | BundleTarget


def choose_target(
    bundle: Path | None, tokenizer: Path | None, folder: Path | None
) -> CompileTarget | None:
    """Returns the target for `bundle` alone, or for `tokenizer` with `folder`. Otherwise None."""
    if bundle is None:
        return FolderTarget(tokenizer, folder) if tokenizer and folder else None
    return None if tokenizer or folder else BundleTarget(bundle)
