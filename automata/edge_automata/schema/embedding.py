"""A schema that refers to other local files, made into one document.

Each file goes under the root's `$defs`, and each reference becomes a pointer from the root. No
path of this machine enters the result, so the same sources give the same bytes anywhere.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from edge_automata.errors import GrammarError
from edge_automata.places import along, pointer
from edge_automata.schema.drafts import Draft, draft_of
from edge_automata.schema.references import Document, ElsewhereError, Site

_MAPS = "properties patternProperties dependencies dependentSchemas"
_DIRECT = (
    "allOf anyOf oneOf not if then else items prefixItems additionalItems contains propertyNames "
    "additionalProperties unevaluatedItems unevaluatedProperties"
)
_KEYWORDS = {**dict.fromkeys(_DIRECT.split(), False), **dict.fromkeys(_MAPS.split(), True)}
"""The keywords that apply subschemas, and whether they hold them by name."""


def embed_references(schema: Any, path: Path, read: Callable[[Path], Any]) -> Any:
    """`schema`, read from `path`, with the files that it reaches by relative references inside it.

    A schema that reaches no other file comes back as it is. `read` parses a file.
    """
    if not isinstance(schema, dict):
        return schema
    try:
        bundle = _Bundle(schema, Path(os.path.normpath(Path(path).absolute())), read)
        return bundle.merged() if len(bundle.files) > 1 else schema
    except RecursionError:
        raise GrammarError("the schema nests too deeply; flatten it", "#") from None


@dataclass(frozen=True, eq=False)
class _File:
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


class _Bundle:
    def __init__(self, schema: Any, path: Path, read: Callable[[Path], Any]) -> None:
        self._read = read
        self._root = _File(path, "", Document(schema))
        self.files = [self._root]
        self._by_path = {path: [self._root]}
        self._reached: dict[int, tuple[_File, Site]] = {}
        self._links: list[tuple[Site, _File, Site]] = []
        pending = [(self._root, self._root.document.root)]
        by_identifier: list[tuple[_File, Site]] = []
        while pending:
            file, site = pending.pop()
            if isinstance(site.schema, dict) and id(site.schema) not in self._reached:
                self._reached[id(site.schema)] = (file, site)
                refers = isinstance(site.schema.get("$ref"), str)
                if not (refers and site.draft.ref_stands_alone):
                    pending += [(file, child) for child in _children(site)]
                if refers and (target := self._target(file, site)):
                    self._links.append((site, *target))
                    pending.append(target)
                elif refers:
                    by_identifier.append((file, site))
            if not pending:  # an identifier may belong to a file that was read after its use
                waiting, by_identifier = by_identifier, []
                for file, site in waiting:
                    if target := self._identified(file, site):
                        self._links.append((site, *target))
                        pending.append(target)
                    else:
                        by_identifier.append((file, site))

    def _target(self, file: _File, site: Site) -> tuple[_File, Site] | None:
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
        return other, other.document.lookup(other.document.root, "#" + fragment, place)

    def _identified(self, referrer: _File, site: Site) -> tuple[_File, Site] | None:
        parts = [*referrer.document.identifiers(site), site.schema["$ref"]]
        for file in self.files:
            try:
                return file, file.document.lookup(file.document.root, reduce(urljoin, parts), "")
            except (GrammarError, ValueError):
                continue
        return None

    def _file(self, path: Path, draft: Draft, place: str) -> _File:
        """A file that names no draft is read once for each draft that refers to it."""
        path = Path(os.path.normpath(path))
        for file in self._by_path.setdefault(path, []):
            root = file.document.root
            if file is self._root or draft_of(root.schema, draft, "#").uri == root.draft.uri:
                return file
        name = Path(os.path.relpath(path, self._root.path.parent)).as_posix()
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for too long a name)
            raise GrammarError(f"there is no file {name!r}; mend the reference", place)
        file = _File(path, name, Document(self._read(path), draft))
        self.files.append(file)
        self._by_path[path].append(file)
        return file

    def merged(self) -> Any:
        root = self._root.document.root.schema
        definitions = root.setdefault("$defs", {})
        if not isinstance(definitions, dict):
            raise GrammarError("must be an object of schemas", "#/$defs")
        homes = {self._root: "#"}
        for file in self.files[1:]:
            key = file.name
            while key in definitions:
                key += "'"
            top = file.document.root
            definitions[key] = top.schema
            embedded = draft_of(top.schema, self._root.document.root.draft, "#")
            is_lost = embedded.uri != top.draft.uri and not embedded.early_at
            if is_lost and isinstance(top.schema, dict):
                top.schema["$schema"] = top.draft.uri
            homes[file] = pointer("#", "$defs", key)
        for file, site in self._reached.values():
            for keyword in ("$dynamicRef", "$recursiveRef"):
                if keyword in site.schema:
                    reason = "this cannot be used in a schema of several files; write a $ref"
                    raise GrammarError(reason, file.place(site, keyword))
        for site, file, target in self._links:
            site.schema["$ref"] = "#" + quote(homes[file][1:] + target.place[1:], safe="/$'")
        for file, site in [*self._reached.values(), *(link[1:] for link in self._links)]:
            _drop_identifiers(file.document.root.schema, site.place)
        return root


def _is_relative(address: str) -> bool:
    return ":" not in address.partition("/")[0] and not address.startswith("/")


def _children(site: Site) -> Iterator[Site]:
    for keyword, value in site.schema.items():
        if keyword in _KEYWORDS and isinstance(value, list):
            yield from (site.child(keyword, index) for index in range(len(value)))
        elif keyword in _KEYWORDS and isinstance(value, dict):
            paths = [(name,) for name in value] if _KEYWORDS[keyword] else [()]
            yield from (site.child(keyword, *steps) for steps in paths)


def _drop_identifiers(root: Any, place: str) -> None:
    """On the way to a place: below an identifier, a pointer would no longer start at the root."""
    for value in [root, *(value for _, value in along(root, place))]:
        for keyword in ("$id", "id"):
            if isinstance(value, dict) and isinstance(value.get(keyword), str):
                del value[keyword]
