"""The keywords whose strings a request supplies: `x-edge-list` and `x-edge-extract`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from edge_automata.errors import GrammarError
from edge_automata.places import pointer
from edge_automata.schema.references import Site
from edge_automata.terms import roles

LIST = roles.LIST_KEYWORD
EXTRACT = "x-edge-extract"


@dataclass(frozen=True)
class Supply:
    """Some strings that are unknown until a request names them, or all the others."""

    role: str
    place: str = field(compare=False)
    inside: bool = True

    @property
    def opposite(self) -> Supply:
        return Supply(self.role, self.place, not self.inside)


def supplies_of(site: Site) -> tuple[Supply, ...]:
    found = []
    if LIST in site.schema:
        found.append(Supply(roles.LIST + site.schema[LIST], pointer(site.place, LIST)))
    if site.schema.get(EXTRACT):
        found.append(Supply(roles.SPAN, pointer(site.place, EXTRACT)))
    types = site.schema.get("type", "string")
    if found and "string" not in ([types] if isinstance(types, str) else types):
        reason = "this keyword speaks of a string; move it to one, such as the items of an array"
        raise GrammarError(reason, found[0].place)
    return tuple(found)


def role_of(supplies: tuple[Supply, ...]) -> str:
    """Of the rule for a string that is written."""
    for supply in supplies:
        if not supply.inside:
            raise GrammarError(
                "a string cannot be made to fail this keyword; keep it out of not and if, and "
                "write anyOf for a oneOf whose branches may overlap",
                supply.place,
            )
    if len(supplies) > 1:
        reason = f"this string is also bound by {supplies[0].place}; keep one of the two"
        raise GrammarError(reason, supplies[1].place)
    return supplies[0].role if supplies else roles.JSON


def refuse_in_keys(sites: Iterable[Site]) -> None:
    for site in sites:
        for supply in supplies_of(site):
            raise GrammarError("this keyword cannot bind a key; move it to a value", supply.place)
