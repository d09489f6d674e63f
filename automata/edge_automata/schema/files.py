"""The local files that a schema reaches, and where each reference between them leads."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from edge_automata.errors import GrammarError
from edge_automata.places import pointer
from edge_automata.schema.drafts import Draft, draft_of
from edge_automata.schema.lookalikes import lookalike
from edge_automata.schema.references import Document, ElsewhereError, Site

_MAPS = "properties patternProperties dependencies dependentSchemas"
_DIRECT = (
    "allOf anyOf oneOf not if then else items prefixItems additionalItems contains propertyNames "
    "additionalProperties unevaluatedItems unevaluatedProperties"
)
_KEYWORDS = {**dict.fromkeys(_DIRECT.split(), False), **dict.fromkeys(_MAPS.split(), True)}
"""The keywords that apply subschemas, and whether they hold them by name."""


@dataclass(frozen=True, eq=False)
class File:
    path: Path
    name: str
    """Its path from the root's folder, or "" for the root."""
    document: Document

    def place(self, site: Site, keyword: str) -> str:
        return self.name + pointer(site.place, keyword)

    def folder(self, site: Site) -> Path | None:
        """Where the relative references of a site start, unless that is no local folder.

        The file's own identifier stands for its path, and those within it move on from there.
        """
        root, folder = self.document.root, self.path.parent
        identifiers = self.document.identifiers(site)
        own = base = root.draft.addressing.id_of(root.schema) or ""
        for identifier in identifiers:
            base = urljoin(base, identifier)
            if _is_relative(identifier):
                folder /= unquote(posixpath.dirname(urlsplit(identifier).path))
                continue
            home, there = urlsplit(own), urlsplit(base)
            if home[:2] != there[:2] or not home.path[:1] == there.path[:1] == "/":
                return None
            way = posixpath.relpath(posixpath.dirname(there.path), posixpath.dirname(home.path))
            folder = self.path.parent / unquote(way)
        return folder


Where = tuple[File, Site]


class Files:
    def __init__(self, schema: Any, path: Path, read: Callable[[Path], Any]) -> None:
        self._read, self._folder = read, path.parent
        path = Path(os.path.normpath(path.absolute()))
        self.root = File(path, "", Document(schema))
        self.all = [self.root]
        self._by_path = {path: [self.root]}
        self.reached: dict[int, Where] = {}
        self.links: list[tuple[Site, File, Site]] = []
        """Each schema with a `$ref`, and where that leads."""
        self._pending: list[Where] = [(self.root, self.root.document.root)]
        self._unlinked: list[Where] = []
        """The references that lead to no file by their path."""

    def gather(self) -> None:
        """Reads every file that the root reaches, and finds where each reference leads."""
        while self._pending:
            while self._pending:
                self._visit(*self._pending.pop())
            # An identifier may belong to a file that was read after its use.
            waiting, self._unlinked = self._unlinked, []
            for file, site in waiting:
                self._link(file, site, self._identified(file, site))

    def _visit(self, file: File, site: Site) -> None:
        if not isinstance(site.schema, dict) or id(site.schema) in self.reached:
            return
        self.reached[id(site.schema)] = (file, site)
        refers = isinstance(site.schema.get("$ref"), str)
        if not (refers and site.draft.ref_stands_alone):
            self._pending += [(file, child) for child in subschemas(site)]
        if refers:
            self._link(file, site, self._target(file, site))

    def _link(self, file: File, site: Site, target: Where | None) -> None:
        if target:
            self.links.append((site, *target))
            self._pending.append(target)
        else:
            self._unlinked.append((file, site))

    def _target(self, file: File, site: Site) -> Where | None:
        reference, place = site.schema["$ref"], file.place(site, "$ref")
        try:
            return file, file.document.lookup(site, reference, place)
        except ElsewhereError:
            address, _, fragment = reference.partition("#")
        try:
            folder = file.folder(site) if address and _is_relative(address) else None
        except ValueError:
            raise GrammarError("an enclosing identifier is no URI; mend it", place) from None
        if folder is None:
            return None
        other = self._file(folder / unquote(address), site.draft, place)
        whole = other.document.root.schema
        if not fragment and isinstance(whole, dict) and (reason := lookalike(whole)):
            raise GrammarError(f"in {other.name or address!r}, {reason}", place)
        try:
            return other, other.document.lookup(other.document.root, "#" + fragment, place)
        except GrammarError as error:
            raise GrammarError(f"in {other.name!r}, {error.reason}", place) from None

    def _identified(self, referrer: File, site: Site) -> Where | None:
        parts = [*referrer.document.identifiers(site), site.schema["$ref"]]
        for file in self.all:
            try:
                return file, file.document.lookup(file.document.root, reduce(urljoin, parts), "")
            except (GrammarError, ValueError):
                continue
        return None

    def _file(self, path: Path, draft: Draft, place: str) -> File:
        """A file that names no draft is read once for each draft that refers to it."""
        path = Path(os.path.normpath(path))
        for file in self._by_path.setdefault(path, []):
            root = file.document.root
            if file is self.root or draft_of(root.schema, draft, "#").uri == root.draft.uri:
                return file
        name = Path(os.path.relpath(path, self.root.path.parent)).as_posix()
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for too long a name)
            raise GrammarError(f"there is no file {name!r}; mend the reference", place)
        schema = self._read(Path(os.path.normpath(self._folder / name)))  # as errors should name it
        file = File(path, name, Document(schema, draft))
        self.all.append(file)
        self._by_path[path].append(file)
        return file


def _is_relative(address: str) -> bool:
    return ":" not in address.partition("/")[0] and not address.startswith("/")


def subschemas(site: Site) -> Iterator[Site]:
    for keyword, value in site.schema.items():
        if keyword in _KEYWORDS and isinstance(value, list):
            yield from (site.child(keyword, index) for index in range(len(value)))
        elif keyword in _KEYWORDS and isinstance(value, dict):
            paths = [(name,) for name in value] if _KEYWORDS[keyword] else [()]
            yield from (site.child(keyword, *steps) for steps in paths)
