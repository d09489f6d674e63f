"""The two places where tables are kept: a folder, and a bundle."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_automata.sources.source import STORED
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import GRAMMARS, Bundle
from edge_decode.storage.atomic import flush, locked
from edge_decode.updates.change import changing

_STAGED = ".edge-decode-staged"


@dataclass(frozen=True)
class FolderTarget:
    tokenizer: Path
    folder: Path

    def stored(self) -> dict[str, Path]:
        """The tables that are there, by name."""
        files = sorted(self.folder.glob(f"*{STORED}"))
        return {path.stem: path for path in files if not path.name.startswith(".")}

    @contextmanager
    def staging(self) -> Iterator[tuple[Vocabulary, Path]]:
        """Yields a folder for new tables, which are moved in only once all are written."""
        vocabulary = Vocabulary.load(self.tokenizer)
        self.folder.mkdir(parents=True, exist_ok=True)
        staged = self.folder / _STAGED
        with locked(self.folder):
            shutil.rmtree(staged, ignore_errors=True)  # of a compile that was killed
            try:
                yield vocabulary, staged
                for path in sorted(staged.glob(f"*{STORED}")):
                    path.replace(self.folder / path.name)
                flush(self.folder)
            finally:
                shutil.rmtree(staged, ignore_errors=True)


@dataclass(frozen=True)
class BundleTarget:
    tokenizer: Path
    """The bundle."""

    @property
    def folder(self) -> Path:
        return self.tokenizer / GRAMMARS

    def stored(self) -> dict[str, Path]:
        bundle = Bundle.open(self.tokenizer)
        return {name: bundle.grammar_path(name) for name in bundle.grammar_names()}

    @contextmanager
    def staging(self) -> Iterator[tuple[Vocabulary, Path]]:
        with changing(self.tokenizer) as staged:
            yield Vocabulary.load(self.tokenizer), staged / GRAMMARS


Target = FolderTarget | BundleTarget


def target_of(bundle: Path | None, tokenizer: Path | None, folder: Path | None) -> Target | None:
    """None unless given either a bundle alone, or the other two."""
    if bundle is None:
        return FolderTarget(tokenizer, folder) if tokenizer and folder else None
    return None if tokenizer or folder else BundleTarget(bundle)
