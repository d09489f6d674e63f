"""Where a reference leads within one document. Nothing here opens a file or a connection."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from referencing import Registry, exceptions

from edge_automata.errors import GrammarError
from edge_automata.places import along, pointer
from edge_automata.schema.drafts import UNNAMED, Draft, draft_of

if TYPE_CHECKING:
    from referencing._core import Resolver

# `referencing` takes a document on trust, and raises these where it is malformed.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class ElsewhereError(GrammarError):
    """A reference to another document."""


@dataclass(frozen=True)
class Site:
    """A schema, with all that its position in the document decides."""

    schema: Any
    place: str
    draft: Draft
    resolver: Resolver[Any]

    def child(self, *steps: str | int) -> Site:
        schema = self.schema
        for step in steps:
            schema = schema[step]
        place, resolver = pointer(self.place, *steps), self.resolver
        if not isinstance(schema, dict):
            return Site(schema, place, self.draft, resolver)
        draft = draft_of(schema, self.draft, place) if "$schema" in schema else self.draft
        if isinstance(schema.get("$id"), str) or isinstance(schema.get("id"), str):
            try:
                resolver = resolver.in_subresource(draft.addressing.create_resource(schema))
            except _MALFORMED:
                raise GrammarError("the schema's identifier must be a URI", place) from None
        return Site(schema, place, draft, resolver)


class Document:
    def __init__(self, schema: Any, draft: Draft = UNNAMED) -> None:
        # As a stored grammar holds it: a tree, whose parts are then told by their identity. If
        # it is no JSON, the reader names the place.
        with suppress(TypeError, ValueError, RecursionError):
            schema = json.loads(json.dumps(schema))
        draft = draft_of(schema, draft, "#")
        resource = draft.addressing.create_resource(schema)
        try:
            uri = (resource.id() if isinstance(schema, dict) else None) or ""
            self._registry: Registry[Any] = Registry().with_resource(uri, resource)
        except _MALFORMED:
            raise GrammarError("the schema's identifier must be a URI", "#") from None
        self.root = Site(schema, "#", draft, self._registry.resolver(uri))

    def follow(self, site: Site, keyword: str) -> Site:
        """The target of `$ref`, `$dynamicRef` or `$recursiveRef`."""
        reference, place = site.schema[keyword], pointer(site.place, keyword)
        target = self.lookup(site, reference, place)
        fragment = unquote(reference.partition("#")[2])
        if isinstance(target.schema, dict):
            recursive = keyword == "$recursiveRef" and target.schema.get("$recursiveAnchor") is True
            dynamic = target.schema.get("$dynamicAnchor") == fragment
            if (recursive or dynamic) and self._anchors[recursive or fragment] > 1:
                raise GrammarError(
                    "the target depends on the path taken to this reference, since its anchor is "
                    "defined more than once; write a $ref with a JSON pointer",
                    place,
                )
        return target

    def lookup(self, site: Site, reference: str, place: str) -> Site:
        try:
            found = site.resolver.lookup(reference)
        except (exceptions.PointerToNowhere, exceptions.NoSuchAnchor, exceptions.InvalidAnchor):
            raise GrammarError(
                f"{reference!r} leads nowhere; define it or mend the reference", place
            ) from None
        except exceptions.Unresolvable:
            raise ElsewhereError(
                f"{reference!r} is outside this schema, and nothing is fetched; copy it into "
                "$defs, or compile a schema file that refers to it by a relative path",
                place,
            ) from None
        except _MALFORMED:
            raise GrammarError(
                f"{reference!r} cannot be followed; check it, and the identifiers and subschemas "
                "of the document",
                place,
            ) from None
        if not isinstance(found.contents, dict | bool):
            raise GrammarError(
                f"{reference!r} leads to something that is no schema; mend it", place
            )
        # Booleans have no identity, but only a pointer leads to one.
        written = "#" + unquote(reference.partition("#")[2])
        _, at, draft = self._positions.get(id(found.contents), (None, written, site.draft))
        return Site(found.contents, at, draft, found.resolver)

    def identifiers(self, site: Site) -> list[str]:
        """Those of the subschemas on the way from the root to a site, its own included."""
        found = []
        for _, value in along(self.root.schema, site.place):
            if isinstance(value, dict):
                with suppress(*_MALFORMED):
                    found.append(self._positions[id(value)][2].addressing.id_of(value))
        return [each for each in found if each and isinstance(each, str)]

    @cached_property
    def _positions(self) -> dict[int, tuple[Any, str, Draft]]:
        """Each object and array of the document by its identity, with its place and draft."""
        positions: dict[int, tuple[Any, str, Draft]] = {}
        stack = [(self.root.schema, "#", self.root.draft)]
        while stack:
            value, place, draft = stack.pop()
            if isinstance(value, dict | list) and id(value) not in positions:
                draft = draft_of(value, draft, place)
                positions[id(value)] = (value, place, draft)
                steps = value.items() if isinstance(value, dict) else enumerate(value)
                stack += [
                    (part, pointer(place, step), draft)
                    for step, part in steps
                    if isinstance(part, dict | list)
                ]
        return positions

    @cached_property
    def _anchors(self) -> Counter[str | bool]:
        """How often each dynamic anchor is defined. `$recursiveAnchor` counts under True."""
        return Counter(
            value[keyword]
            for value, _, _ in self._positions.values()
            for keyword in ("$dynamicAnchor", "$recursiveAnchor")
            if isinstance(value, dict) and isinstance(value.get(keyword), str | bool)
        )
