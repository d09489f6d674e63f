"""A bundle: the folder that holds everything a device needs to run one model."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from edge_automata.errors import EdgeDecodeError
from edge_automata.forks import delaying_forks
from edge_automata.quoting import shown
from edge_automata.vocabulary.folder import SETTINGS_FILES
from edge_decode.beside import beside
from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, SIGNATURE, FileEntry, GraphEntry, Manifest, damaged
from edge_decode.storage import checks
from edge_decode.storage.checksums import describe
from edge_decode.storage.folder import IS_POSIX, Folder, Stamp, is_visible, stamp, stamp_of
from edge_decode.storage.mapped import can_detach, detaching

if TYPE_CHECKING:
    from edge_automata import Grammar, Vocabulary

GRAMMARS = "grammars"
GRAMMAR_SUFFIX = ".grammar"
PREFIXES = "prefixes"

_MAX_FILE_NAME_BYTES = 255
_LOAD_ATTEMPTS = 5
_READ_BY_PATH = ("tokenizer.json", *SETTINGS_FILES)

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
    _weights: dict[str, checks.Files] = field(compare=False, repr=False)
    """By graph, the files that it takes weights from."""
    _stamps: dict[str, Stamp | None] = field(default_factory=dict, compare=False, repr=False)
    """Of each grammar as it was first seen, and of other files as they were when hashed."""

    @classmethod
    @delaying_forks()
    def open(cls, path: StrPath, trusted_key: StrPath | None = None) -> Bundle:
        """Read the manifest, and check the files against it.

        `trusted_key` is a public key's PEM file: the bundle must be signed with it, and every byte
        is checked now. Otherwise weights are hashed as they load, and added files when read.
        """
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise BundleError(
                f"{path}: not a bundle: there is no such folder. "
                "Make one with `edge-decode export MODEL -o BUNDLE`."
            )
        with checks.reading(Path(path), "."):
            folder = Folder(Path(path))
        checks.stays_inside(folder, (SIGNATURE, GRAMMARS, PREFIXES, *_READ_BY_PATH))
        manifest = checks.read_manifest(folder, None if trusted_key is None else Path(trusted_key))
        with checks.reading(folder.path, GRAMMARS):
            grammars = [name for name in folder.names(GRAMMARS) if name.endswith(GRAMMAR_SUFFIX)]
        checks.stays_inside(folder, {*manifest.added, *grammars})
        is_signed = trusted_key is not None or folder.is_file(SIGNATURE)
        weights = checks.exported_files(folder, manifest)
        stamps = {name: folder.stamp_latest(name) for name in grammars}
        bundle = cls(folder.path, manifest, is_signed, folder, weights, stamps)
        if trusted_key is not None:
            bundle.check_every_file()
        return bundle

    def check_every_file(self) -> None:
        """Hashes whatever `open` left for later. The bundle must be whole by itself."""
        self._whole_names()
        if self.is_signed and (unlisted := self.unlisted_names()):
            raise self._unlisted(unlisted[0])
        for weights in self._weights.values():
            self._hash_changed(weights)
        if self.is_signed:
            # No change is pending in it. A file that is read by its path, such as a chat template,
            # must not pass on the strength of a copy among the committed files.
            checks.hashed(self._folder, self.manifest.added)
        else:
            for name, entry in self.manifest.added.items():
                checks.matches(self.path, name, self.describe(name), entry)

    def read_graph(self, graph: GraphEntry) -> bytes:
        """The ONNX file, checked."""
        with checks.reading(self.path, graph.path), self._folder.open(graph.path) as file:
            return checks.content(self.path, graph.path, file, self.manifest.files[graph.path])

    @contextmanager
    def loading_graph(self, graph: GraphEntry) -> Iterator[Path]:
        """Yields a path for ONNX Runtime to load. What it loads in the block is checked, and no
        later change to the bundle reaches it.
        """
        if can_detach():
            with self.checking_graph(graph), self._detaching(graph) as path:
                yield path
        elif IS_POSIX:
            with TemporaryDirectory() as private:  # a mapped file outlives its name
                yield self.copy_graph(graph, Path(private))
        else:
            with self.checking_graph(graph):  # Windows lets nobody replace a mapped file
                yield self.path / graph.path

    @contextmanager
    def checking_graph(self, graph: GraphEntry) -> Iterator[None]:
        """Hashes its files on another thread. They must not change before the block ends."""
        files = self._files_of(graph)
        stamps = {name: self._folder.stamp(name) for name in files}
        with beside(lambda: self._hash_changed(files)) as check:
            try:
                yield
            finally:
                check.result()
                for name in files:
                    if self._folder.stamp(name) != stamps[name]:
                        raise self._changed(name)

    def copy_graph(self, graph: GraphEntry, folder: Path) -> Path:
        """Copies it with its weights, and checks the copies. Returns the new graph's path."""
        for name, entry in self._files_of(graph).items():
            self._copy(name, folder)
            with (folder / name).open("rb") as copy:
                checks.matches(self.path, name, describe(copy), entry)
        return folder / graph.path

    def added_names(self) -> list[str]:
        """The files beside the model and its manifest, listed or not, by path from the root."""
        return list(filter(self._folder.is_file, self._names_beside(self.manifest.files)))

    def unlisted_names(self) -> list[str]:
        return self._names_beside([*self.manifest.files, *self.manifest.added])

    def copy_into(self, folder: Path) -> None:
        for name in self._whole_names():
            self._copy(name, folder)

    def describe(self, name: str) -> FileEntry:
        with checks.reading(self.path, name), self._folder.open_latest(name) as file:
            return describe(file)

    def read_added(self, name: str) -> bytes:
        """An added file, as the manifest lists it."""
        entry = self._listed(name)
        with checks.reading(self.path, name), self._folder.open_latest(name) as file:
            return checks.content(self.path, name, file, entry)

    def check_added(self, name: str) -> FileEntry:
        """As `read_added`, for a file whose bytes are not needed yet."""
        entry = self._listed(name)
        checks.matches(self.path, name, self.describe(name), entry)
        return entry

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
        """It is the grammar that was here when the bundle was opened, or else when first loaded."""
        from edge_automata.grammar import grammar_from
        from edge_automata.tables.file import read_open

        file = _grammar_file(name)
        place = str(self.path / file)
        opened = BytesIO(self.read_added(file)) if self.is_signed else self._open_unsigned(file)
        with opened as content:
            stored = read_open(content, place)
        return grammar_from(stored, vocabulary, place)

    @contextmanager
    def _open_unsigned(self, name: str) -> Iterator[BinaryIO]:
        """In an unsigned bundle a grammar need not be listed, since it has its own checksum."""
        with checks.reading(self.path, name), self._folder.open_latest(name) as file:
            before = os.fstat(file.fileno())
            found, seen = describe(file), stamp_of(before)
            is_listed = self.manifest.added.get(name) == found
            if self._stamps.get(name, seen) != seen and not is_listed:
                raise self._changed(name)
            self._refuse_misplaced(name, found)
            try:
                yield file
            finally:
                if os.fstat(file.fileno()).st_mtime_ns != before.st_mtime_ns:
                    raise self._changed(name)
        self._stamps.setdefault(name, seen)

    @contextmanager
    def _detaching(self, graph: GraphEntry) -> Iterator[Path]:
        weights = self._weights[graph.path]
        with checks.reading(self.path, min(weights, default=graph.path)), ExitStack() as stack:
            files = [stack.enter_context(self._folder.open(name)) for name in weights]
            with detaching(files):
                yield self._folder.current_path() / graph.path

    def _files_of(self, graph: GraphEntry) -> checks.Files:
        return {graph.path: self.manifest.files[graph.path], **self._weights[graph.path]}

    def _hash_changed(self, files: checks.Files) -> None:
        """Those that have not passed already as they are now."""
        for name, entry in files.items():
            now = self._folder.stamp(name)
            if now is None or now != self._stamps.get(name):
                checks.hashed(self._folder, {name: entry})
                self._stamps[name] = now

    def _copy(self, name: str, folder: Path) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with checks.reading(self.path, name):
            source = self._folder.open_latest(name)
        with source, (folder / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)

    def _names(self) -> list[str]:
        """The folder of grammars is looked into even if it is a link within the bundle."""
        with checks.reading(self.path, "."):
            return sorted({*self._folder.names(), *self._folder.names(GRAMMARS)})

    def _whole_names(self) -> list[str]:
        """Every name, once it is sure that each is a file of the bundle's own."""
        names = self._names()
        checks.stays_inside(self._folder, names)
        checks.no_linked_folders(self._folder, names)
        return names

    def _names_beside(self, listed: Iterable[str]) -> list[str]:
        return sorted(set(self._names()).difference(listed, (FILE_NAME, SIGNATURE)))

    def _refuse_misplaced(self, name: str, found: FileEntry) -> None:
        """A grammar carries its own checksum, but not its name."""
        if self.manifest.added.get(name, found) == found:
            return
        for other, entry in self.manifest.added.items():
            if entry == found and other in self.added_names() and self.describe(other) != found:
                raise damaged(self.path, f"{name} holds what the manifest lists for {other}")

    def _listed(self, name: str) -> FileEntry:
        if name not in self.manifest.added:
            raise self._unlisted(name)
        return self.manifest.added[name]

    def _changed(self, name: str) -> BundleError:
        return BundleError(
            f"{self.path}: {name} has changed since the bundle was opened. Load the bundle again "
            "once the change is complete."
        )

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
    for name, given in (("bundle", path), ("trusted_key", trusted_key or "")):
        if not isinstance(given, str | os.PathLike):
            raise BundleError(f"{name} is {shown(given)}. Give a path.")
    for _ in range(_LOAD_ATTEMPTS):
        before = stamp(Path(path), _READ_BY_PATH)
        try:
            loaded = load(Bundle.open(path, trusted_key))
        except EdgeDecodeError:
            if stamp(Path(path), _READ_BY_PATH) == before:
                raise
        else:
            if stamp(Path(path), _READ_BY_PATH) == before:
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
