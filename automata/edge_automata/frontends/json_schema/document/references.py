"""A schema document, its subschemas, and the resolution of references within it.

Nothing here opens a file or a connection.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from referencing import Registry, exceptions

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.drafts import (
    DEFAULT_DRAFT,
    SchemaDraft,
    get_draft,
)
from edge_automata.places import join_pointer, walk_pointer

if TYPE_CHECKING:
    from referencing._core import Resolver

# `referencing` does not validate a document, and raises these if it is malformed.
_MALFORMED_ERRORS = (AttributeError, LookupError, TypeError, ValueError)

_MAP_APPLICATORS = "properties patternProperties dependencies dependentSchemas"
_DIRECT_APPLICATORS = (
    "allOf anyOf oneOf not if then else items prefixItems additionalItems contains propertyNames "
    "additionalProperties unevaluatedItems unevaluatedProperties"
)
_APPLICATORS = {
    **dict.fromkeys(_DIRECT_APPLICATORS.split(), False),
    **dict.fromkeys(_MAP_APPLICATORS.split(), True),
}
"""The keywords that apply subschemas. True for those that hold them in an object, by name."""


class ExternalReferenceError(GrammarError):
    """A reference to another document."""


@dataclass(frozen=True)
class Subschema:
    """A schema with its place (a JSON pointer), its draft, and the resolver for its base URI."""

    schema: Any
    place: str
    draft: SchemaDraft
    resolver: Resolver[Any]

    def child(self, *steps: str | int) -> Subschema:
        """Returns the subschema at a path of keys and indexes below this one."""
        schema = self.schema
        for step in steps:
            schema = schema[step]
        place, resolver = join_pointer(self.place, *steps), self.resolver
        if not isinstance(schema, dict):
            return Subschema(schema, place, self.draft, resolver)
        draft = get_draft(schema, self.draft, place) if "$schema" in schema else self.draft
        if isinstance(schema.get("$id"), str) or isinstance(schema.get("id"), str):
            try:
                resolver = resolver.in_subresource(draft.specification.create_resource(schema))
            except _MALFORMED_ERRORS:
                raise GrammarError("the schema's identifier must be a URI", place) from None
        return Subschema(schema, place, draft, resolver)


class SchemaDocument:
    """One JSON document whose root is a schema. `draft` applies if it declares none."""

    def __init__(self, schema: Any, draft: SchemaDraft = DEFAULT_DRAFT) -> None:
        # The round trip gives a tree with no shared parts, as a stored grammar has, so `id()`
        # identifies a subschema. If the schema is not JSON, `SchemaReader` reports the place.
        with suppress(TypeError, ValueError, RecursionError):
            schema = json.loads(json.dumps(schema))
        draft = get_draft(schema, draft, "#")
        resource = draft.specification.create_resource(schema)
        try:
            uri = (resource.id() if isinstance(schema, dict) else None) or ""
            self._registry: Registry[Any] = Registry().with_resource(uri, resource)
        except _MALFORMED_ERRORS:
            raise GrammarError("the schema's identifier must be a URI", "#") from None
        self.root = Subschema(schema, "#", draft, self._registry.resolver(uri))

    def follow(self, subschema: Subschema, keyword: str) -> Subschema:
        """Returns the target of a subschema's `$ref`, `$dynamicRef` or `$recursiveRef`."""
        reference, place = subschema.schema[keyword], join_pointer(subschema.place, keyword)
        target = self.lookup(subschema, reference, place)
        fragment = unquote(reference.partition("#")[2])
        if isinstance(target.schema, dict):
            recursive = keyword == "$recursiveRef" and target.schema.get("$recursiveAnchor") is True
            dynamic = target.schema.get("$dynamicAnchor") == fragment
            if (recursive or dynamic) and self._dynamic_anchor_counts[recursive or fragment] > 1:
                raise GrammarError(
                    "the target depends on the path taken to this reference, since its anchor is "
                    "defined more than once; write a $ref with a JSON pointer",
                    place,
                )
        return target

    def lookup(self, subschema: Subschema, reference: str, place: str) -> Subschema:
        """Resolves `reference` against the base URI of `subschema`. Errors name `place`."""
        try:
            found = subschema.resolver.lookup(reference)
        except (exceptions.PointerToNowhere, exceptions.NoSuchAnchor, exceptions.InvalidAnchor):
            raise GrammarError(
                f"{reference!r} leads nowhere; define it or fix the reference", place
            ) from None
        except exceptions.Unresolvable:
            raise ExternalReferenceError(
                f"{reference!r} is outside this schema, and nothing is fetched; copy it into "
                "$defs, or compile a schema file that refers to it by a relative path",
                place,
            ) from None
        except _MALFORMED_ERRORS:
            raise GrammarError(
                f"{reference!r} cannot be followed; check it, and the identifiers and subschemas "
                "of the document",
                place,
            ) from None
        if not isinstance(found.contents, dict | bool):
            raise GrammarError(
                f"{reference!r} leads to a value that is not a schema; fix the reference", place
            )
        # `id()` cannot locate a boolean schema, but only a JSON pointer can refer to one.
        written = "#" + unquote(reference.partition("#")[2])
        _, at, draft = self._positions.get(id(found.contents), (None, written, subschema.draft))
        return Subschema(found.contents, at, draft, found.resolver)

    def get_enclosing_ids(self, subschema: Subschema) -> list[str]:
        """Returns each `$id` on the path from below the root down to `subschema`, inclusive."""
        found = []
        for _, value in walk_pointer(self.root.schema, subschema.place):
            if isinstance(value, dict):
                with suppress(*_MALFORMED_ERRORS):
                    found.append(self._positions[id(value)][2].specification.id_of(value))
        return [each for each in found if each and isinstance(each, str)]

    @cached_property
    def _positions(self) -> dict[int, tuple[Any, str, SchemaDraft]]:
        """Each object and array of the document with its place and draft, keyed by `id()`."""
        positions: dict[int, tuple[Any, str, SchemaDraft]] = {}
        stack = [(self.root.schema, "#", self.root.draft)]
        while stack:
            value, place, draft = stack.pop()
            if isinstance(value, dict | list) and id(value) not in positions:
                draft = get_draft(value, draft, place)
                positions[id(value)] = (value, place, draft)
                steps = value.items() if isinstance(value, dict) else enumerate(value)
                stack += [
                    (part, join_pointer(place, step), draft)
                    for step, part in steps
                    if isinstance(part, dict | list)
                ]
        return positions

    @cached_property
    def _dynamic_anchor_counts(self) -> Counter[str | bool]:
        """How often each dynamic anchor is defined. `$recursiveAnchor` counts under True."""
        return Counter(
            value[keyword]
            for value, _, _ in self._positions.values()
            for keyword in ("$dynamicAnchor", "$recursiveAnchor")
            if isinstance(value, dict) and isinstance(value.get(keyword), str | bool)
        )


def iter_subschemas(subschema: Subschema) -> Iterator[Subschema]:
    """Yields the subschemas that the keywords of a schema apply. References are not followed."""
    for keyword, value in subschema.schema.items():
        if keyword in _APPLICATORS and isinstance(value, list):
            yield from (subschema.child(keyword, index) for index in range(len(value)))
        elif keyword in _APPLICATORS and isinstance(value, dict):
            paths = [(name,) for name in value] if _APPLICATORS[keyword] else [()]
            yield from (subschema.child(keyword, *steps) for steps in paths)
