"""The drafts of JSON Schema, and which one a schema names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from referencing import Specification, jsonschema

from edge_automata.schema.addressing import UNNAMED_ADDRESSING, addressing

_YEARS: Sequence[tuple[str, int, int]] = (
    ("const contains propertyNames", 2017, 2020),
    ("if", 2018, 2020),
    ("dependentRequired dependentSchemas minContains maxContains", 2019, 2020),
    ("unevaluatedItems unevaluatedProperties", 2019, 2020),
    ("prefixItems $dynamicRef", 2020, 2020),
    ("$recursiveRef", 2019, 2019),
    ("dependencies", 2013, 2018),
)
_DEFINED = {name: range(first, last + 1) for names, first, last in _YEARS for name in names.split()}
"""The years of the drafts that define a keyword, unless all do."""


@dataclass(frozen=True)
class Draft:
    year: int
    addressing: Specification[Any]
    """How the draft finds subschemas, identifiers and anchors."""
    uri: str = ""
    early_at: str = ""
    """The place of the `$schema` in force, if it names a draft before 4."""

    @property
    def named(self) -> bool:
        return bool(self.uri)

    @property
    def ref_stands_alone(self) -> bool:
        return self.year < 2019

    def lacks(self, keyword: str) -> bool:
        """Whether the keyword belongs only to other drafts than the one that was named."""
        return self.named and keyword in _DEFINED and self.year not in _DEFINED[keyword]


UNNAMED = Draft(2020, UNNAMED_ADDRESSING)
"""2020-12, and what earlier drafts spell otherwise: `$id: "#name"`, a list under `items`."""

_DRAFTS = {
    name: Draft(year, addressing(rules), f"{scheme}://json-schema.org/{name}/schema")
    for name, year, rules, scheme in (
        ("draft-04", 2013, jsonschema.DRAFT4, "http"),
        ("draft-05", 2013, jsonschema.DRAFT4, "http"),
        ("draft-06", 2017, jsonschema.DRAFT6, "http"),
        ("draft-07", 2018, jsonschema.DRAFT7, "http"),
        ("draft/2019-09", 2019, jsonschema.DRAFT201909, "https"),
        ("draft/2020-12", 2020, jsonschema.DRAFT202012, "https"),
    )
}


def draft_of(schema: object, outer: Draft, place: str) -> Draft:
    """The draft that the schema at `place` names, or else the one around it."""
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    name = uri.partition("json-schema.org/")[2].rpartition("/")[0] if isinstance(uri, str) else ""
    if name in ("draft-00", "draft-01", "draft-02", "draft-03"):
        return replace(outer, early_at=f"{place}/$schema")
    return _DRAFTS.get(name, outer)
