"""The drafts of JSON Schema, and which one a schema names."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from referencing import Specification, jsonschema

from edge_automata.errors import GrammarError


@dataclass(frozen=True)
class Draft:
    year: int
    addressing: Specification[Any]
    """How the draft finds subschemas, identifiers and anchors."""
    named: bool = True

    @property
    def ref_stands_alone(self) -> bool:
        return self.year < 2019


def _identifier(schema: Any) -> str | None:
    return jsonschema.DRAFT202012.id_of(schema) if not _names_anchor(schema) else None


def _anchors(_: Specification[Any], schema: Any) -> Iterable[Any]:
    draft = jsonschema.DRAFT7 if _names_anchor(schema) else jsonschema.DRAFT202012
    return list(draft.anchors_in(schema))


def _names_anchor(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("$id", "").startswith("#")


def _subschemas(schema: Any) -> Iterable[Any]:
    drafts = (jsonschema.DRAFT202012, jsonschema.DRAFT7)
    found = (each for draft in drafts for each in draft.subresources_of(schema))
    return {id(each): each for each in found if isinstance(each, dict)}.values()


UNNAMED = Draft(
    2020,
    Specification(  # type: ignore[call-arg]  # its fields are hidden from type checkers
        name="unnamed",
        id_of=_identifier,
        subresources_of=_subschemas,
        maybe_in_subresource=jsonschema.DRAFT202012.maybe_in_subresource,
        anchors_in=_anchors,
    ),
    named=False,
)
"""2020-12, and what earlier drafts spell otherwise: `$id: "#name"`, a list under `items`."""

_DRAFTS = {
    "draft-04": Draft(2013, jsonschema.DRAFT4),
    "draft-05": Draft(2013, jsonschema.DRAFT4),
    "draft-06": Draft(2017, jsonschema.DRAFT6),
    "draft-07": Draft(2018, jsonschema.DRAFT7),
    "draft/2019-09": Draft(2019, jsonschema.DRAFT201909),
    "draft/2020-12": Draft(2020, jsonschema.DRAFT202012),
}


def draft_of(schema: object, outer: Draft = UNNAMED) -> Draft:
    """The draft that a schema names, or else the one around it."""
    return _DRAFTS.get(_name(schema), outer)


def refuse_early_draft(schema: object, place: str) -> None:
    if _name(schema) in ("draft-00", "draft-01", "draft-02", "draft-03"):
        raise GrammarError(
            "drafts before 4 are not supported; move the schema to a later one", f"{place}/$schema"
        )


def _name(schema: object) -> str:
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    return uri.partition("json-schema.org/")[2].rpartition("/")[0] if isinstance(uri, str) else ""
