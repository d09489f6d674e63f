"""Keywords that the named draft does not define.

Enforcing one only narrows a schema, so long as nothing depends on its failing. A validator ignores
it, though, so under `not` and the like it never fails.
"""

from collections import defaultdict, deque

from edge_automata.errors import GrammarError
from edge_automata.schema.references import Site

_NEGATING = ("not", "if", "oneOf")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")


class Uses:
    """Which schema applies which, by their places."""

    def __init__(self) -> None:
        self._sites: dict[str, Site] = {}
        self._applied: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def add_schema(self, site: Site) -> None:
        self._sites[site.place] = site

    def add_use(self, site: Site, keyword: str, target: Site) -> None:
        self._applied[site.place].append((keyword, target.place))

    def within(self, keyword: str) -> list[Site]:
        """The schemas under every use of a keyword, however deep."""
        uses = (use for own in self._applied.values() for use in own)
        places = [target for used, target in uses if used == keyword]
        seen = set(places)
        for place in places:
            fresh = sorted({target for _, target in self._applied[place]} - seen)
            places += fresh
            seen.update(fresh)
        return [self._sites[place] for place in places if place in self._sites]

    def disputed(self) -> dict[str, list[str]]:
        """By place, the foreign keywords whose failing, or whose evaluating, may count."""
        found: dict[str, list[str]] = {}
        pending, seen = deque([("#", False)]), {("#", False)}
        while pending:
            place, counts = pending.popleft()
            site = self._sites.get(place)
            foreign = [key for key in site.schema if site.draft.lacks(key)] if site else []
            own = site.schema.keys() - foreign if site else set()
            counts = counts or not own.isdisjoint(_UNEVALUATED)
            if foreign and counts:
                found[place] = foreign
            for keyword, target in self._applied[place]:
                # What lies within a foreign keyword can only narrow, however it is read.
                if ("if" if keyword in ("then", "else") else keyword) not in foreign:
                    negates = keyword in _NEGATING or (
                        keyword == "contains" and "maxContains" in own
                    )
                    if (step := (target, counts or negates)) not in seen:
                        seen.add(step)
                        pending.append(step)
        return found


def undefined_keyword(place: str, outcome: str) -> GrammarError:
    return GrammarError(
        f"the draft that $schema names does not define this keyword, so no value fails it, and "
        f"{outcome}; name a draft that defines it, or remove $schema",
        place,
    )
