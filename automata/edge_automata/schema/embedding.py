"""A schema that refers to other local files, made into one document.

Each file goes under the root's `$defs`, and each reference becomes a pointer from the root. No
path of this machine enters the result, so the same sources give the same bytes anywhere.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from edge_automata.errors import GrammarError
from edge_automata.schema.references import Document, ElsewhereError, Site, pointer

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


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    """Its path from the root's folder, or "" for the root."""
    document: Document

    def place(self, site: Site, keyword: str) -> str:
        return self.name + pointer(site.place, keyword)


class _Bundle:
    def __init__(self, schema: Any, path: Path, read: Callable[[Path], Any]) -> None:
        self._read = read
        self._root = _File(path, "", Document(schema))
        self.files = {path: self._root}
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
                    if target := self._identified(site):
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
        if not address or ":" in address.partition("/")[0] or address.startswith("/"):
            return None
        other = self._file(file.path.parent / unquote(address), place)
        return other, other.document.lookup(other.document.root, "#" + fragment, place)

    def _identified(self, site: Site) -> tuple[_File, Site] | None:
        for file in self.files.values():
            try:
                return file, file.document.lookup(file.document.root, site.schema["$ref"], "")
            except GrammarError:
                continue
        return None

    def _file(self, path: Path, place: str) -> _File:
        path = Path(os.path.normpath(path))
        if path not in self.files:
            name = Path(os.path.relpath(path, self._root.path.parent)).as_posix()
            if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for too long a name)
                raise GrammarError(f"there is no file {name!r}; mend the reference", place)
            document = Document(self._read(path), self._root.document.root.draft)
            self.files[path] = _File(path, name, document)
        return self.files[path]

    def merged(self) -> Any:
        root = self._root.document.root.schema
        definitions = root.setdefault("$defs", {})
        if not isinstance(definitions, dict):
            raise GrammarError("must be an object of schemas", "#/$defs")
        homes = {"": "#"}
        for file in list(self.files.values())[1:]:
            key = file.name
            while key in definitions:
                key += "'"
            definitions[key] = file.document.root.schema
            homes[file.name] = pointer("#", "$defs", key)
        for file, site in self._reached.values():
            for keyword in ("$dynamicRef", "$recursiveRef"):
                if keyword in site.schema:
                    reason = "this cannot be used in a schema of several files; write a $ref"
                    raise GrammarError(reason, file.place(site, keyword))
        for site, file, target in self._links:
            site.schema["$ref"] = "#" + quote(homes[file.name][1:] + target.place[1:], safe="/$'")
        for file, site in [*self._reached.values(), *(link[1:] for link in self._links)]:
            _drop_identifiers(file.document.root.schema, site.place)
        return root


def _children(site: Site) -> Iterator[Site]:
    for keyword, value in site.schema.items():
        if keyword in _KEYWORDS and isinstance(value, list):
            yield from (site.child(keyword, index) for index in range(len(value)))
        elif keyword in _KEYWORDS and isinstance(value, dict):
            paths = [(name,) for name in value] if _KEYWORDS[keyword] else [()]
            yield from (site.child(keyword, *steps) for steps in paths)


def _drop_identifiers(value: Any, place: str) -> None:
    """On the way to a place: below an identifier, a pointer would no longer start at the root."""
    for step in [*place.split("/")[1:], None]:
        for keyword in ("$id", "id"):
            if isinstance(value, dict) and isinstance(value.get(keyword), str):
                del value[keyword]
        if step is not None:
            key = step.replace("~1", "/").replace("~0", "~")
            value = value[int(key) if isinstance(value, list) else key]
