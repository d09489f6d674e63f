"""Opens a bundle, and reads its files with their checksums verified."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from edge_automata import EdgeDecodeError
from edge_automata.runtime import SETTINGS_FILES, delaying_forks, read_grammar, short_repr
from edge_decode.bundle import integrity
from edge_decode.bundle.background import run_in_background
from edge_decode.bundle.folder import FileStamp, Folder, is_visible, make_stamp, read_stamps
from edge_decode.bundle.manifest import (
    MANIFEST_FILE,
    SIGNATURE_FILE,
    FileEntry,
    GraphEntry,
    Manifest,
    make_damaged_error,
)
from edge_decode.bundle.mapped_weights import can_detach, detach_mappings
from edge_decode.errors import BundleError

if TYPE_CHECKING:
    from edge_automata import Grammar, Vocabulary

GRAMMARS = "grammars"
GRAMMAR_SUFFIX = ".grammar"
PREFIXES = "prefixes"
EXAMPLES = "examples"
TUNING_FILE = "tuning.json"
ENCODER = "encoder"
ENCODER_GRAPH = f"{ENCODER}/model.onnx"
ENCODER_TOKENIZER = f"{ENCODER}/tokenizer.json"

_MAX_FILE_NAME_BYTES = 255
_MAX_LOAD_ATTEMPTS = 5
_READ_BY_PATH = ("tokenizer.json", *SETTINGS_FILES)
"""Files that the tokenizer opens by path, and not through the descriptor of a `Folder`."""

_Loaded = TypeVar("_Loaded")
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Bundle:
    """An open bundle. Its methods read the folder that `open` saw, even after it is replaced."""

    path: Path
    manifest: Manifest
    is_signed: bool
    """Whether it has a signature, verified or not. A signed bundle may hold only listed files."""
    _folder: Folder = field(compare=False, repr=False)
    _weights: dict[str, integrity.FileEntries] = field(compare=False, repr=False)
    """The weight files of each graph, by the graph's path."""
    _stamps: dict[str, FileStamp | None] = field(default_factory=dict, compare=False, repr=False)
    """The stamp of each grammar when it was first seen, and of other files when last hashed."""

    @classmethod
    @delaying_forks()
    def open(cls, path: StrPath, trusted_key: StrPath | None = None) -> Bundle:
        """Reads the manifest, and checks the files against it.

        `trusted_key` is a public key's PEM file: the bundle must be signed with it, and every byte
        is checked now. Otherwise weights are hashed as they load, and added files when read.
        """
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise BundleError(
                f"{path}: not a bundle: there is no such folder. "
                "Make one with `edge-decode export MODEL -o BUNDLE`."
            )
        with integrity.translate_read_errors(Path(path), "."):
            folder = Folder(Path(path))
        integrity.check_links_stay_inside(
            folder, (SIGNATURE_FILE, GRAMMARS, PREFIXES, ENCODER, EXAMPLES, *_READ_BY_PATH)
        )
        manifest = integrity.read_manifest(
            folder, None if trusted_key is None else Path(trusted_key)
        )
        with integrity.translate_read_errors(folder.path, GRAMMARS):
            grammars = [
                name for name in folder.list_files(GRAMMARS) if name.endswith(GRAMMAR_SUFFIX)
            ]
        integrity.check_links_stay_inside(folder, {*manifest.added, *grammars})
        is_signed = trusted_key is not None or folder.is_file(SIGNATURE_FILE)
        weights = integrity.check_exported_files(folder, manifest)
        stamps = {name: folder.read_latest_stamp(name) for name in grammars}
        bundle = cls(folder.path, manifest, is_signed, folder, weights, stamps)
        if trusted_key is not None:
            bundle.check_every_file()
        return bundle

    def check_every_file(self) -> None:
        """Hashes the files that `open` left for later, and refuses links out of the bundle."""
        self._list_own_files()
        if self.is_signed and (unlisted := self.list_unlisted_files()):
            raise self._make_unlisted_error(unlisted[0])
        for weights in self._weights.values():
            self._check_if_changed(weights)
        if self.is_signed:
            # A signed bundle has no pending update. So a file that is read by its path, such as a
            # chat template, is checked at that path, and never in the committed folder.
            integrity.check_files(self._folder, self.manifest.added)
        else:
            for name, entry in self.manifest.added.items():
                integrity.check_entry(self.path, name, self.hash_file(name), entry)

    def read_graph(self, graph: GraphEntry) -> bytes:
        """Returns the verified bytes of a graph's ONNX file, without its external weights."""
        with (
            integrity.translate_read_errors(self.path, graph.path),
            self._folder.open(graph.path) as file,
        ):
            return integrity.read_checked(
                self.path, graph.path, file, self.manifest.files[graph.path]
            )

    @contextmanager
    def open_graph(self, graph: GraphEntry) -> Iterator[Path]:
        """Yields a path for ONNX Runtime to load the graph from, inside the block.

        The loaded files are verified, and later writes to the bundle do not affect the model.
        """
        if can_detach():
            with self.verify_graph(graph), self._detach_weights(graph) as path:
                yield path
        else:
            with TemporaryDirectory() as private:  # a mapping stays valid after its file is deleted
                yield self.copy_graph(graph, Path(private))

    @contextmanager
    def open_weights(self, graph: GraphEntry) -> Iterator[dict[str, BinaryIO]]:
        """Yields a graph's open weight files, by their names in it. They are verified meanwhile."""
        folder = posixpath.dirname(graph.path) or "."
        with self.verify_graph(graph), ExitStack() as stack:
            files = {}
            for name in self._weights[graph.path]:
                with integrity.translate_read_errors(self.path, name):
                    location = posixpath.relpath(name, folder)
                    files[location] = stack.enter_context(self._folder.open(name))
            yield files

    @contextmanager
    def verify_graph(self, graph: GraphEntry) -> Iterator[None]:
        """Hashes a graph's files on another thread while the block runs.

        Raises BundleError if a checksum is wrong, or if a file changes before the block ends.
        """
        files = self._get_graph_entries(graph)
        stamps = {name: self._folder.read_stamp(name) for name in files}
        with run_in_background(lambda: self._check_if_changed(files)) as check:
            try:
                yield
            finally:
                check.result()
                for name in files:
                    if self._folder.read_stamp(name) != stamps[name]:
                        raise self._make_changed_error(name)

    def copy_graph(self, graph: GraphEntry, folder: Path) -> Path:
        """Copies a graph and its weights, verifies the copies, and returns the new graph's path."""
        for name, entry in self._get_graph_entries(graph).items():
            self._copy(name, folder)
            with (folder / name).open("rb") as copy:
                integrity.check_entry(self.path, name, integrity.hash_file(copy), entry)
        return folder / graph.path

    def list_added_files(self) -> list[str]:
        """Returns the files that export did not write, whether or not the manifest lists them."""
        return list(filter(self._folder.is_file, self._list_files_except(self.manifest.files)))

    def list_unlisted_files(self) -> list[str]:
        return self._list_files_except([*self.manifest.files, *self.manifest.added])

    def copy_into(self, folder: Path) -> None:
        for name in self._list_own_files():
            self._copy(name, folder)

    def hash_file(self, name: str) -> FileEntry:
        with (
            integrity.translate_read_errors(self.path, name),
            self._folder.open_latest(name) as file,
        ):
            return integrity.hash_file(file)

    def has_added(self, name: str) -> bool:
        """Whether an optional file is there. Of a signed bundle, none may have been deleted."""
        return name in self.list_added_files() or (self.is_signed and name in self.manifest.added)

    def read_added(self, name: str) -> bytes:
        """Returns the verified bytes of a file that the manifest lists as added."""
        entry = self._get_added_entry(name)
        with (
            integrity.translate_read_errors(self.path, name),
            self._folder.open_latest(name) as file,
        ):
            return integrity.read_checked(self.path, name, file, entry)

    def check_added(self, name: str) -> FileEntry:
        """Verifies an added file without keeping its bytes, and returns its manifest entry."""
        entry = self._get_added_entry(name)
        integrity.check_entry(self.path, name, self.hash_file(name), entry)
        return entry

    def get_grammar_path(self, name: str) -> Path:
        """Returns the path where the named grammar is stored, or would be."""
        return self._folder.get_latest_path(_name_grammar_file(name))

    def list_grammars(self) -> list[str]:
        """Returns the names of the stored grammars, sorted."""
        files = (name.rpartition("/") for name in self.list_added_files())
        return sorted(
            name.removesuffix(GRAMMAR_SUFFIX)
            for parent, _, name in files
            if parent == GRAMMARS and name.endswith(GRAMMAR_SUFFIX)
        )

    def require_grammar(self, name: str) -> None:
        """Raises BundleError unless a grammar of that name is stored."""
        if name not in (names := self.list_grammars()):
            raise BundleError(
                f"{self.path}: has no grammar named {name[:80]!r} (it has: "
                f"{', '.join(names) or 'none'}). Add one with `edge-decode compile SRC --bundle "
                f"{self.path}`"
            )

    def load_grammar(self, name: str, vocabulary: Vocabulary) -> Grammar:
        """Loads a stored grammar. Raises BundleError if it has changed since it was first seen."""
        file = _name_grammar_file(name)
        place = str(self.path / file)
        opened = BytesIO(self.read_added(file)) if self.is_signed else self._open_unsigned(file)
        with opened as content:
            return read_grammar(content, vocabulary, place)

    @contextmanager
    def _open_unsigned(self, name: str) -> Iterator[BinaryIO]:
        """Opens a grammar that the manifest need not list, since the file has its own checksum."""
        with (
            integrity.translate_read_errors(self.path, name),
            self._folder.open_latest(name) as file,
        ):
            before = os.fstat(file.fileno())
            found, stamp = integrity.hash_file(file), make_stamp(before)
            is_listed = self.manifest.added.get(name) == found
            if self._stamps.get(name, stamp) != stamp and not is_listed:
                raise self._make_changed_error(name)
            self._check_not_swapped(name, found)
            try:
                yield file
            finally:
                if os.fstat(file.fileno()).st_mtime_ns != before.st_mtime_ns:
                    raise self._make_changed_error(name)
        self._stamps.setdefault(name, stamp)

    @contextmanager
    def _detach_weights(self, graph: GraphEntry) -> Iterator[Path]:
        weights = self._weights[graph.path]
        with (
            integrity.translate_read_errors(self.path, min(weights, default=graph.path)),
            ExitStack() as stack,
        ):
            files = [stack.enter_context(self._folder.open(name)) for name in weights]
            with detach_mappings(files):
                yield self._folder.get_current_path() / graph.path

    def _get_graph_entries(self, graph: GraphEntry) -> integrity.FileEntries:
        return {graph.path: self.manifest.files[graph.path], **self._weights[graph.path]}

    def _check_if_changed(self, files: integrity.FileEntries) -> None:
        """Hashes each file, unless it has already passed and has not changed since."""
        for name, entry in files.items():
            now = self._folder.read_stamp(name)
            if now is None or now != self._stamps.get(name):
                integrity.check_files(self._folder, {name: entry})
                self._stamps[name] = now

    def _copy(self, name: str, folder: Path) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with integrity.translate_read_errors(self.path, name):
            source = self._folder.open_latest(name)
        with source, (folder / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)

    def _list_files(self) -> list[str]:
        """Lists every file. The folder of grammars is included even if it is a link."""
        with integrity.translate_read_errors(self.path, "."):
            return sorted({*self._folder.list_files(), *self._folder.list_files(GRAMMARS)})

    def _list_own_files(self) -> list[str]:
        """Lists every file, and refuses links to folders and links out of the bundle."""
        names = self._list_files()
        integrity.check_links_stay_inside(self._folder, names)
        integrity.check_no_folder_links(self._folder, names)
        return names

    def _list_files_except(self, listed: Iterable[str]) -> list[str]:
        return sorted(set(self._list_files()).difference(listed, (MANIFEST_FILE, SIGNATURE_FILE)))

    def _check_not_swapped(self, name: str, found: FileEntry) -> None:
        """Detects two grammars under each other's names, which their own checksums cannot."""
        if self.manifest.added.get(name, found) == found:
            return
        for other, entry in self.manifest.added.items():
            if (
                entry == found
                and other in self.list_added_files()
                and self.hash_file(other) != found
            ):
                raise make_damaged_error(
                    self.path, f"{name} holds what the manifest lists for {other}"
                )

    def _get_added_entry(self, name: str) -> FileEntry:
        if name not in self.manifest.added:
            raise self._make_unlisted_error(name)
        return self.manifest.added[name]

    def _make_changed_error(self, name: str) -> BundleError:
        return BundleError(
            f"{self.path}: {name} has changed since the bundle was opened. Load the bundle again "
            "once the change is complete."
        )

    def _make_unlisted_error(self, name: str) -> BundleError:
        return BundleError(
            f"{self.path}: {name} is not in the bundle's manifest. Delete it, or list it by "
            "signing the bundle again."
        )


def load_with_retry(
    path: StrPath, trusted_key: StrPath | None, load: Callable[[Bundle], _Loaded]
) -> _Loaded:
    """Opens a bundle and returns `load(bundle)`, starting again if the bundle changed meanwhile.

    This lets `load` read files by path without mixing two versions of a bundle.
    """
    for name, given in (("bundle", path), ("trusted_key", trusted_key or "")):
        if not isinstance(given, str | os.PathLike):
            raise BundleError(f"{name} is {short_repr(given)}. Give a path.")
    for _ in range(_MAX_LOAD_ATTEMPTS):
        before = read_stamps(Path(path), _READ_BY_PATH)
        try:
            loaded = load(Bundle.open(path, trusted_key))
        except EdgeDecodeError:
            if read_stamps(Path(path), _READ_BY_PATH) == before:
                raise
        else:
            if read_stamps(Path(path), _READ_BY_PATH) == before:
                return loaded
            del loaded  # two models may not fit in memory
    raise BundleError(f"{path}: the bundle kept changing while it was loaded. Try again.")


def _name_grammar_file(name: str) -> str:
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
