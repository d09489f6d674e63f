"""Finds foreign keywords, which the declared draft does not define, in negated positions.

Enforcing a foreign keyword only narrows a schema, which is safe. But a validator ignores the
keyword, so under `not`, `if` or `oneOf` it must never count as failed.
"""

from collections import defaultdict, deque

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document.references import Subschema

_NEGATING = ("not", "if", "oneOf")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")


class ApplicatorGraph:
    """Records which subschema applies which other, and through which keyword, by their places."""

    def __init__(self) -> None:
        self._subschemas: dict[str, Subschema] = {}
        self._applied: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def add_schema(self, subschema: Subschema) -> None:
        self._subschemas[subschema.place] = subschema

    def add_edge(self, subschema: Subschema, keyword: str, target: Subschema) -> None:
        self._applied[subschema.place].append((keyword, target.place))

    def find_under(self, keyword: str) -> list[Subschema]:
        """Returns the subschemas that are applied under `keyword`, at any depth."""
        edges = (edge for own in self._applied.values() for edge in own)
        places = [target for used, target in edges if used == keyword]
        seen = set(places)
        for place in places:
            unseen = sorted({target for _, target in self._applied[place]} - seen)
            places += unseen
            seen.update(unseen)
        return [self._subschemas[place] for place in places if place in self._subschemas]

    def find_negated_foreign(self) -> dict[str, list[str]]:
        """Returns, by place, the foreign keywords that may be negated or affect `unevaluated*`."""
        found: dict[str, list[str]] = {}
        pending, seen = deque([("#", False)]), {("#", False)}
        while pending:
            place, matters = pending.popleft()
            subschema = self._subschemas.get(place)
            foreign = (
                [key for key in subschema.schema if subschema.draft.lacks(key)] if subschema else []
            )
            own = subschema.schema.keys() - foreign if subschema else set()
            matters = matters or not own.isdisjoint(_UNEVALUATED)
            if foreign and matters:
                found[place] = foreign
            for keyword, target in self._applied[place]:
                # Subschemas of a foreign keyword can only narrow the schema, so they are skipped.
                if ("if" if keyword in ("then", "else") else keyword) not in foreign:
                    negates = keyword in _NEGATING or (
                        keyword == "contains" and "maxContains" in own
                    )
                    if (step := (target, matters or negates)) not in seen:
                        seen.add(step)
                        pending.append(step)
        return found


def make_foreign_keyword_error(place: str, outcome: str) -> GrammarError:
    return GrammarError(
        f"the draft that $schema names does not define this keyword, so no value fails it, and "
        f"{outcome}; name a draft that defines it, or remove $schema",
        place,
    )
