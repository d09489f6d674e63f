"""Bundles a schema and the local files that it refers to into one document.

Each file goes under the root's `$defs`, and each reference becomes a JSON pointer from the root.
The result holds no absolute path, so the same sources give the same bytes on any machine.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.drafts import SchemaDraft, get_draft
from edge_automata.frontends.json_schema.document.lookalikes import detect_lookalike
from edge_automata.frontends.json_schema.document.references import (
    ExternalReferenceError,
    SchemaDocument,
    Subschema,
    iter_subschemas,
)
from edge_automata.places import join_pointer, walk_pointer


def embed_references(schema: Any, path: Path, read: Callable[[Path], Any]) -> Any:
    """Returns `schema`, which was read from `path`, with the files that it refers to embedded.

    Only relative references are followed. A schema that has none is returned unchanged. `read`
    parses a file.
    """
    if not isinstance(schema, dict):
        return schema
    try:
        files = _FileLoader(schema, path, read)
        files.load_all()
        return _merge_files(files) if len(files.all) > 1 else schema
    except RecursionError:
        raise GrammarError("the schema nests too deeply; flatten it", "#") from None


def _merge_files(files: _FileLoader) -> Any:
    new_places = _move_under_root(files)
    for file, subschema in files.reached.values():
        for keyword in ("$dynamicRef", "$recursiveRef"):
            if keyword in subschema.schema:
                reason = "this cannot be used in a schema of several files; write a $ref"
                raise GrammarError(reason, file.format_place(subschema, keyword))
    for subschema, file, target in files.links:
        subschema.schema["$ref"] = "#" + quote(new_places[file][1:] + target.place[1:], safe="/$'")
    for file, subschema in [*files.reached.values(), *(link[1:] for link in files.links)]:
        _drop_identifiers(file.document.root.schema, subschema.place)
    return files.root.document.root.schema


def _move_under_root(files: _FileLoader) -> dict[_SchemaFile, str]:
    """Puts each file, with its draft, in the root's `$defs`. Returns each file's new place."""
    root = files.root.document.root
    definitions = root.schema.setdefault("$defs", {})
    if not isinstance(definitions, dict):
        raise GrammarError("must be an object of schemas", "#/$defs")
    new_places = {files.root: "#"}
    for file in files.all[1:]:
        key = file.name
        while key in definitions:
            key += "'"
        top = file.document.root
        definitions[key] = top.schema
        embedded = get_draft(top.schema, root.draft, "#")
        draft_would_change = embedded.uri != top.draft.uri and not embedded.unsupported_at
        if draft_would_change and isinstance(top.schema, dict):
            top.schema["$schema"] = top.draft.uri
        new_places[file] = join_pointer("#", "$defs", key)
    return new_places


def _drop_identifiers(root: Any, place: str) -> None:
    """Removes each `$id` on the path to `place`, so that pointers there start at the root."""
    for value in [root, *(value for _, value in walk_pointer(root, place))]:
        for keyword in ("$id", "id"):
            if isinstance(value, dict) and isinstance(value.get(keyword), str):
                del value[keyword]


@dataclass(frozen=True, eq=False)
class _SchemaFile:
    path: Path
    name: str
    """The path from the root schema's folder, or "" for the root schema."""
    document: SchemaDocument

    def format_place(self, subschema: Subschema, keyword: str) -> str:
        return self.name + join_pointer(subschema.place, keyword)

    def get_base_folder(self, subschema: Subschema) -> Path | None:
        """Returns the folder that a subschema's relative references start from, if it is local.

        The file's own `$id` stands for its path, and each nested `$id` is resolved against that.
        """
        root, folder = self.document.root, self.path.parent
        identifiers = self.document.get_enclosing_ids(subschema)
        own = base = root.draft.specification.id_of(root.schema) or ""
        for identifier in identifiers:
            base = urljoin(base, identifier)
            if _is_relative(identifier):
                folder /= unquote(posixpath.dirname(urlsplit(identifier).path))
                continue
            own_uri, base_uri = urlsplit(own), urlsplit(base)
            if own_uri[:2] != base_uri[:2] or not own_uri.path[:1] == base_uri.path[:1] == "/":
                return None
            relative = posixpath.relpath(
                posixpath.dirname(base_uri.path), posixpath.dirname(own_uri.path)
            )
            folder = self.path.parent / unquote(relative)
        return folder


_Target = tuple[_SchemaFile, Subschema]


class _FileLoader:
    """Reads the files that a root schema refers to, directly or through other files."""

    def __init__(self, schema: Any, path: Path, read: Callable[[Path], Any]) -> None:
        self._read, self._folder = read, path.parent
        path = Path(os.path.normpath(path.absolute()))
        self.root = _SchemaFile(path, "", SchemaDocument(schema))
        self.all = [self.root]
        self._by_path = {path: [self.root]}
        self.reached: dict[int, _Target] = {}
        """The subschemas that the root reaches, keyed by `id()`."""
        self.links: list[tuple[Subschema, _SchemaFile, Subschema]] = []
        """Each subschema with a `$ref`, and the file and subschema that it refers to."""
        self._pending: list[_Target] = [(self.root, self.root.document.root)]
        self._unresolved: list[_Target] = []
        """The subschemas whose `$ref` is not the path of a file. It may still be an `$id`."""

    def load_all(self) -> None:
        """Reads every file that the root reaches, and resolves each reference."""
        while self._pending:
            while self._pending:
                self._visit(*self._pending.pop())
            # An identifier may belong to a file that was read after its use.
            waiting, self._unresolved = self._unresolved, []
            for file, subschema in waiting:
                self._link(file, subschema, self._resolve_id(file, subschema))

    def _visit(self, file: _SchemaFile, subschema: Subschema) -> None:
        if not isinstance(subschema.schema, dict) or id(subschema.schema) in self.reached:
            return
        self.reached[id(subschema.schema)] = (file, subschema)
        refers = isinstance(subschema.schema.get("$ref"), str)
        if not (refers and subschema.draft.ignores_ref_siblings):
            self._pending += [(file, child) for child in iter_subschemas(subschema)]
        if refers:
            self._link(file, subschema, self._resolve_path(file, subschema))

    def _link(self, file: _SchemaFile, subschema: Subschema, target: _Target | None) -> None:
        if target:
            self.links.append((subschema, *target))
            self._pending.append(target)
        else:
            self._unresolved.append((file, subschema))

    def _resolve_path(self, file: _SchemaFile, subschema: Subschema) -> _Target | None:
        """Resolves a `$ref` within its own file, or else as a relative path."""
        reference, place = subschema.schema["$ref"], file.format_place(subschema, "$ref")
        try:
            return file, file.document.lookup(subschema, reference, place)
        except ExternalReferenceError:
            address, _, fragment = reference.partition("#")
        try:
            folder = file.get_base_folder(subschema) if address and _is_relative(address) else None
        except ValueError:
            raise GrammarError("an enclosing $id is not a URI; fix it", place) from None
        if folder is None:
            return None
        other = self._load_file(folder / unquote(address), subschema.draft, place)
        whole = other.document.root.schema
        if not fragment and isinstance(whole, dict) and (reason := detect_lookalike(whole)):
            raise GrammarError(f"in {other.name or address!r}, {reason}", place)
        try:
            return other, other.document.lookup(other.document.root, "#" + fragment, place)
        except GrammarError as error:
            raise GrammarError(f"in {other.name!r}, {error.reason}", place) from None

    def _resolve_id(self, referrer: _SchemaFile, subschema: Subschema) -> _Target | None:
        """Resolves a `$ref` against the `$id`s of the files that have been read."""
        parts = [*referrer.document.get_enclosing_ids(subschema), subschema.schema["$ref"]]
        for file in self.all:
            try:
                return file, file.document.lookup(file.document.root, reduce(urljoin, parts), "")
            except (GrammarError, ValueError):
                continue
        return None

    def _load_file(self, path: Path, draft: SchemaDraft, place: str) -> _SchemaFile:
        """Reads a file once or, if it declares no draft, once for each draft that refers to it."""
        path = Path(os.path.normpath(path))
        for file in self._by_path.setdefault(path, []):
            root = file.document.root
            if file is self.root or get_draft(root.schema, draft, "#").uri == root.draft.uri:
                return file
        name = Path(os.path.relpath(path, self.root.path.parent)).as_posix()
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for too long a name)
            raise GrammarError(f"there is no file {name!r}; fix the reference", place)
        # Not by its absolute path, so that errors show the path as the user gave it.
        schema = self._read(Path(os.path.normpath(self._folder / name)))
        file = _SchemaFile(path, name, SchemaDocument(schema, draft))
        self.all.append(file)
        self._by_path[path].append(file)
        return file


def _is_relative(address: str) -> bool:
    return ":" not in address.partition("/")[0] and not address.startswith("/")
