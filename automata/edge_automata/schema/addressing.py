"""How `referencing` is to find subschemas, identifiers and anchors.

Its own rules trip over a list where a schema may stand too, under `items` and `dependencies`, and
over a property that is named `id`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from referencing import Specification
from referencing.jsonschema import DRAFT4, DRAFT7, DRAFT202012

_Rules = Specification[Any]


def addressing(*drafts: _Rules, id_of: Any = None, anchors_in: Any = None) -> _Rules:
    """The subschemas of all of `drafts`, with the first one's identifiers and anchors."""

    def subschemas(schema: Any) -> Iterable[Any]:
        if not isinstance(schema, dict):
            return []
        plain = {key: part for key, part in schema.items() if key not in ("items", "dependencies")}
        items, dependencies = schema.get("items"), schema.get("dependencies")
        found = [each for draft in drafts for each in draft.subresources_of(plain)]
        found += items if isinstance(items, list) else [items]
        found += dependencies.values() if isinstance(dependencies, dict) else []
        return {id(each): each for each in found if isinstance(each, dict)}.values()

    def enter(segments: Sequence[int | str], resolver: Any, subresource: Any) -> Any:
        part = subresource.contents
        if isinstance(part, dict) and isinstance(part.get("$id", part.get("id")), str):
            for draft in drafts:
                inner = draft.maybe_in_subresource(segments, resolver, subresource)
                if inner is not resolver:
                    return inner
        return resolver

    return Specification(  # type: ignore[call-arg]  # its fields are hidden from type checkers
        name=drafts[0].name,
        id_of=id_of or drafts[0].id_of,
        subresources_of=subschemas,
        maybe_in_subresource=enter,
        anchors_in=anchors_in or (lambda _, schema: drafts[0].anchors_in(schema)),
    )


def _names_anchor(schema: Any, keyword: str) -> bool:
    name = schema.get(keyword) if isinstance(schema, dict) else None
    return isinstance(name, str) and name.startswith("#")


def _any_identifier(schema: Any) -> str | None:
    return None if _names_anchor(schema, "$id") else DRAFT202012.id_of(schema)


def _any_anchors(_: _Rules, schema: Any) -> Iterable[Any]:
    older = [
        draft for key, draft in (("id", DRAFT4), ("$id", DRAFT7)) if _names_anchor(schema, key)
    ]
    return [anchor for draft in (*older, DRAFT202012) for anchor in draft.anchors_in(schema)]


UNNAMED_ADDRESSING = addressing(DRAFT202012, DRAFT7, id_of=_any_identifier, anchors_in=_any_anchors)
