"""A bundle: the folder that holds everything a device needs to run one model."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from edge_automata.errors import EdgeDecodeError
from edge_decode.beside import beside
from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, SIGNATURE, FileEntry, GraphEntry, Manifest, damaged
from edge_decode.storage import checks
from edge_decode.storage.checksums import describe
from edge_decode.storage.folder import Folder, is_visible, stamp

if TYPE_CHECKING:
    from edge_automata import Grammar, Vocabulary

GRAMMARS = "grammars"
GRAMMAR_SUFFIX = ".grammar"
PREFIXES = "prefixes"

_MAX_FILE_NAME_BYTES = 255
_LOAD_ATTEMPTS = 5

_Loaded = TypeVar("_Loaded")
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Bundle:
    """Made by `open`. Its methods read the folder that was opened, even once it is replaced."""

    path: Path
    manifest: Manifest
    is_signed: bool
    """Whether it has a signature, checked or not. If so, it holds just the files listed."""
    _folder: Folder = field(compare=False, repr=False)
    _unchecked: dict[str, checks.Files] = field(compare=False, repr=False)
    """By graph, the files of weights that are yet to be hashed."""

    @classmethod
    def open(cls, path: StrPath, trusted_key: StrPath | None = None) -> Bundle:
        """Read the manifest, and check the files against it.

        `trusted_key` is a public key's PEM file: the bundle must be signed with it, and every byte
        is checked now. Otherwise weights are hashed as they load, and added files when read, and
        a file with a checksum may be a link to any place, as in the Hugging Face cache.
        """
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise BundleError(
                f"{path}: not a bundle: there is no such folder. "
                "Make one with `edge-decode export MODEL -o BUNDLE`."
            )
        with checks.reading(Path(path), "."):
            folder = Folder(Path(path))
        manifest = checks.read_manifest(folder, None if trusted_key is None else Path(trusted_key))
        checks.unlisted_settings_stay_inside(folder, manifest)
        is_signed = trusted_key is not None or folder.is_file(SIGNATURE)
        weights = checks.exported_files(folder, manifest)
        bundle = cls(folder.path, manifest, is_signed, folder, weights)
        if trusted_key is not None:
            bundle.check_every_file()
        return bundle

    def check_every_file(self) -> None:
        """Hashes whatever `open` left for later. The bundle must be whole by itself."""
        checks.stays_inside(self._folder, self._names())
        if self.is_signed and (unlisted := self.unlisted_names()):
            raise self._unlisted(unlisted[0])
        for graph in list(self._unchecked):
            checks.hashed(self._folder, self._unchecked[graph])
            del self._unchecked[graph]
        if self.is_signed:
            # No change is pending in it. A file that is read by its path, such as a chat template,
            # must not pass on the strength of a copy among the committed files.
            checks.hashed(self._folder, self.manifest.added)
        else:
            for name, entry in self.manifest.added.items():
                checks.matches(self.path, name, self.describe(name), entry)

    @contextmanager
    def checking_weights(self, graph: GraphEntry) -> Iterator[None]:
        """Hashes the graph's weights on another thread, while the block loads them."""
        files = self._unchecked.get(graph.path, {})
        with beside(lambda: checks.hashed(self._folder, files)) as check:
            try:
                yield
            finally:
                check.result()

    def added_names(self) -> list[str]:
        """The files beside the model and its manifest, listed or not, by path from the root."""
        return list(filter(self._folder.is_file, self._names_beside(self.manifest.files)))

    def unlisted_names(self) -> list[str]:
        return self._names_beside([*self.manifest.files, *self.manifest.added])

    def copy_into(self, folder: Path) -> None:
        names = self._names()
        checks.stays_inside(self._folder, names)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with checks.reading(self.path, name):
                source = self._folder.open_latest(name)
            with source, (folder / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)

    def describe(self, name: str) -> FileEntry:
        with checks.reading(self.path, name), self._folder.open_latest(name) as file:
            return describe(file)

    @contextmanager
    def open_added(self, name: str) -> Iterator[BinaryIO]:
        """An added file, checked. Only a grammar in an unsigned bundle need not be listed."""
        listed = self.manifest.added
        with checks.reading(self.path, name):
            file = self._folder.open_latest(name)
        with file:
            with checks.reading(self.path, name):
                found = describe(file)
            if name.startswith(f"{GRAMMARS}/") and not self.is_signed:
                self._refuse_misplaced(name, found)
            elif name in listed:
                checks.matches(self.path, name, found, listed[name])
            else:
                raise self._unlisted(name)
            yield file

    def grammar_path(self, name: str) -> Path:
        """Where the grammar of this name is stored, or would be."""
        return self._folder.latest_path(_grammar_file(name))

    def grammar_names(self) -> list[str]:
        """Sorted."""
        files = (name.rpartition("/") for name in self.added_names())
        return sorted(
            name.removesuffix(GRAMMAR_SUFFIX)
            for parent, _, name in files
            if parent == GRAMMARS and name.endswith(GRAMMAR_SUFFIX)
        )

    def load_grammar(self, name: str, vocabulary: Vocabulary) -> Grammar:
        from edge_automata.grammar import grammar_from
        from edge_automata.tables.file import read_open

        place = str(self.path / _grammar_file(name))
        with self.open_added(_grammar_file(name)) as file:
            return grammar_from(read_open(file, place), vocabulary, place)

    def _names(self) -> list[str]:
        """The folder of grammars is looked into even if it is a link."""
        with checks.reading(self.path, "."):
            return sorted({*self._folder.names(), *self._folder.names(GRAMMARS)})

    def _names_beside(self, listed: Iterable[str]) -> list[str]:
        return sorted(set(self._names()).difference(listed, (FILE_NAME, SIGNATURE)))

    def _refuse_misplaced(self, name: str, found: FileEntry) -> None:
        """A grammar carries its own checksum, but not its name."""
        if self.manifest.added.get(name, found) == found:
            return
        for other, entry in self.manifest.added.items():
            if entry == found and other in self.added_names() and self.describe(other) != found:
                raise damaged(self.path, f"{name} holds what the manifest lists for {other}")

    def _unlisted(self, name: str) -> BundleError:
        return BundleError(
            f"{self.path}: {name} is not in the bundle's manifest. Delete it, or list it by "
            "signing the bundle again."
        )


def load_whole(
    path: StrPath, trusted_key: StrPath | None, load: Callable[[Bundle], _Loaded]
) -> _Loaded:
    """`load` of the opened bundle. It may read files by path: if the bundle was replaced or changed
    meanwhile, it is called again.
    """
    for _ in range(_LOAD_ATTEMPTS):
        before = stamp(Path(path))
        try:
            loaded = load(Bundle.open(path, trusted_key))
        except EdgeDecodeError:
            if stamp(Path(path)) == before:
                raise
        else:
            if stamp(Path(path)) == before:
                return loaded
            del loaded  # two models may not fit in memory
    raise BundleError(f"{path}: the bundle kept changing while it was loaded. Try again.")


def _grammar_file(name: str) -> str:
    file_name = name + GRAMMAR_SUFFIX
    if (
        not is_visible(name)
        or any(separator in name for separator in "/\\:")
        or len(file_name.encode()) > _MAX_FILE_NAME_BYTES
    ):
        raise BundleError(
            f"{name[:80]!r} cannot name a grammar in a bundle. Use a short file name with no "
            "slash, colon or leading dot."
        )
    return f"{GRAMMARS}/{file_name}"
