"""The drafts of JSON Schema, how they differ, and which one a schema declares in `$schema`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from referencing import Specification
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012

_KEYWORD_YEARS: Sequence[tuple[str, int, int]] = (
    ("const contains propertyNames", 2017, 2020),
    ("if", 2018, 2020),
    ("dependentRequired dependentSchemas minContains maxContains", 2019, 2020),
    ("unevaluatedItems unevaluatedProperties", 2019, 2020),
    ("prefixItems $dynamicRef", 2020, 2020),
    ("$recursiveRef", 2019, 2019),
    ("dependencies", 2013, 2018),
)
_YEARS_BY_KEYWORD = {
    name: range(first, last + 1) for names, first, last in _KEYWORD_YEARS for name in names.split()
}
"""The years of the drafts that define a keyword. Keywords that all drafts define are left out."""


_Specification = Specification[Any]


def _make_specification(
    *drafts: _Specification, id_of: Any = None, anchors_in: Any = None
) -> _Specification:
    """Tells `referencing` how to find subschemas, identifiers and anchors.

    The result finds the subschemas of all of `drafts`, and the first one's identifiers and anchors.
    The library's own specifications fail on a list under `items` or `dependencies`, where a schema
    is legal too, and on a property that is named `id`.
    """

    def find_subschemas(schema: Any) -> Iterable[Any]:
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
        subresources_of=find_subschemas,
        maybe_in_subresource=enter,
        anchors_in=anchors_in or (lambda _, schema: drafts[0].anchors_in(schema)),
    )


def _is_anchor(schema: Any, keyword: str) -> bool:
    """Whether `keyword` holds "#name", which is how drafts before 2019-09 define an anchor."""
    name = schema.get(keyword) if isinstance(schema, dict) else None
    return isinstance(name, str) and name.startswith("#")


def _get_id_in_any_draft(schema: Any) -> str | None:
    return None if _is_anchor(schema, "$id") else DRAFT202012.id_of(schema)


def _get_anchors_in_any_draft(_: _Specification, schema: Any) -> Iterable[Any]:
    older = [draft for key, draft in (("id", DRAFT4), ("$id", DRAFT7)) if _is_anchor(schema, key)]
    return [anchor for draft in (*older, DRAFT202012) for anchor in draft.anchors_in(schema)]


_DEFAULT_SPECIFICATION = _make_specification(
    DRAFT202012, DRAFT7, id_of=_get_id_in_any_draft, anchors_in=_get_anchors_in_any_draft
)


@dataclass(frozen=True)
class SchemaDraft:
    year: int
    specification: Specification[Any]
    uri: str = ""
    """Empty if the schema declares no draft."""
    unsupported_at: str = ""
    """The place of the `$schema` in force, if it declares a draft before 4."""

    @property
    def is_declared(self) -> bool:
        return bool(self.uri)

    @property
    def ignores_ref_siblings(self) -> bool:
        """Whether the other keywords of a schema that has a `$ref` are ignored."""
        return self.year < 2019

    def lacks(self, keyword: str) -> bool:
        """Whether the schema declares this draft, and only other drafts define the keyword."""
        return (
            self.is_declared
            and keyword in _YEARS_BY_KEYWORD
            and self.year not in _YEARS_BY_KEYWORD[keyword]
        )


DEFAULT_DRAFT = SchemaDraft(2020, _DEFAULT_SPECIFICATION)
"""Applies without `$schema`: 2020-12, plus the older `$id: "#name"` and a list under `items`."""

_DRAFTS = {
    name: SchemaDraft(year, _make_specification(rules), f"{scheme}://json-schema.org/{name}/schema")
    for name, year, rules, scheme in (
        ("draft-04", 2013, DRAFT4, "http"),
        ("draft-05", 2013, DRAFT4, "http"),
        ("draft-06", 2017, DRAFT6, "http"),
        ("draft-07", 2018, DRAFT7, "http"),
        ("draft/2019-09", 2019, DRAFT201909, "https"),
        ("draft/2020-12", 2020, DRAFT202012, "https"),
    )
}


def get_draft(schema: object, outer: SchemaDraft, place: str) -> SchemaDraft:
    """Returns the draft that `schema` declares, or else the enclosing draft `outer`."""
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    name = uri.partition("json-schema.org/")[2].rpartition("/")[0] if isinstance(uri, str) else ""
    if name in ("draft-00", "draft-01", "draft-02", "draft-03"):
        return replace(outer, unsupported_at=f"{place}/$schema")
    return _DRAFTS.get(name, outer)
