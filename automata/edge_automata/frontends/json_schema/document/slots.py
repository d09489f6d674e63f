"""The slot keywords `x-edge-list` and `x-edge-extract`, whose strings each request supplies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from edge_automata import roles
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.references import Subschema
from edge_automata.places import join_pointer

LIST_KEYWORD = roles.LIST_KEYWORD
EXTRACT_KEYWORD = "x-edge-extract"


@dataclass(frozen=True)
class SlotConstraint:
    """Requires a string to be (or, if `is_member` is False, not to be) one the request supplies."""

    role: str
    place: str = field(compare=False)
    is_member: bool = True

    @property
    def opposite(self) -> SlotConstraint:
        return SlotConstraint(self.role, self.place, not self.is_member)


def read_slots(subschema: Subschema) -> tuple[SlotConstraint, ...]:
    found = []
    if LIST_KEYWORD in subschema.schema:
        found.append(
            SlotConstraint(
                roles.LIST + subschema.schema[LIST_KEYWORD],
                join_pointer(subschema.place, LIST_KEYWORD),
            )
        )
    if subschema.schema.get(EXTRACT_KEYWORD):
        found.append(SlotConstraint(roles.SPAN, join_pointer(subschema.place, EXTRACT_KEYWORD)))
    types = subschema.schema.get("type", "string")
    if found and "string" not in ([types] if isinstance(types, str) else types):
        reason = "this keyword applies only to a string; move it to one, such as an array's items"
        raise GrammarError(reason, found[0].place)
    return tuple(found)


def get_string_role(slots: tuple[SlotConstraint, ...]) -> str:
    """Returns the role of a string's IR rule. Raises for a negated slot, or for several slots."""
    for slot in slots:
        if not slot.is_member:
            raise GrammarError(
                "a string cannot be made to fail this keyword; keep it out of not and if, and "
                "write anyOf for a oneOf whose branches may overlap",
                slot.place,
            )
    if len(slots) > 1:
        reason = f"this string is also bound by {slots[0].place}; keep one of the two"
        raise GrammarError(reason, slots[1].place)
    return slots[0].role if slots else roles.JSON


def check_no_slots_in_keys(subschemas: Iterable[Subschema]) -> None:
    for subschema in subschemas:
        for slot in read_slots(subschema):
            raise GrammarError("this keyword cannot bind a key; move it to a value", slot.place)
