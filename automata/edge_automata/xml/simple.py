"""A simple type, and what each facet does to it.

Only texts that the type's `whiteSpace` leaves unchanged are written, so that a facet can be
applied to the text as it stands.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.scalars import tighter
from edge_automata.xml.numbers import Numeric, value_of
from edge_automata.xml.pattern import parse_pattern
from edge_automata.xml.subset import FACETS, Node, children, error_at, kind_of, place_of, setting

_NORMAL = {
    "preserve": ir.ANY_TEXT,
    "replace": parse_pattern(r"[^\t\n\r]*"),
    "collapse": parse_pattern(r"(\S+( \S+)*)?"),
}


@dataclass(frozen=True)
class Simple:
    whitespace: str = "collapse"
    form: ir.Expr = ir.ANY_TEXT
    """The texts of the built-in type, which `number` narrows."""
    number: Numeric | None = None
    unit: int | None = None
    """The characters in one unit of length. None where no length can be enforced."""
    least: int = 0
    most: int | None = None
    patterns: tuple[ir.Expr, ...] = ()
    listed: tuple[Node, ...] = ()
    """The facets of the latest enumeration, which a correct schema takes from any earlier one."""
    listed_whitespace: str = "preserve"

    def restricted(self, restriction: Node) -> Simple:
        made = self
        for facet in children(restriction, *FACETS):
            if kind_of(facet) not in ("pattern", "enumeration"):
                made = made._with(facet)
        if patterns := [_pattern(facet) for facet in children(restriction, "pattern")]:
            made = replace(made, patterns=(*made.patterns, ir.alt(*patterns)))
        if listed := tuple(children(restriction, "enumeration")):
            made = replace(made, listed=listed, listed_whitespace=self.whitespace)
        return made

    def language(self) -> ir.Expr:
        """Its texts, whatever their length, where it has no enumeration."""
        numbers = [self.number.texts(padded=bool(self.patterns))] if self.number else []
        return ir.Intersect((self.form, *numbers, _NORMAL[self.whitespace], *self.patterns))

    def values(self, place: str) -> list[str]:
        """The texts of its enumeration that its other facets allow, spelled as the schema does."""
        dfa = minimal_dfa(ir.Intersect((_NORMAL[self.whitespace], *self.patterns)), place)
        texts = (
            _normalized(facet.attrib["value"], self.listed_whitespace)
            for facet in self.listed
            if self.number is None or self.number.admits(value_of(facet))
        )
        lengths = range(self.least, LIMITS.count if self.most is None else self.most + 1)
        return [text for text in texts if len(text) in lengths and dfa.matches(text)]

    def _with(self, facet: Node) -> Simple:
        kind = kind_of(facet)
        if kind == "whiteSpace":
            return replace(self, whitespace=setting(facet, "value"))
        if self.number:
            return replace(self, number=self.number.restricted(facet))
        if self.unit is None or kind not in ("length", "minLength", "maxLength"):
            raise error_at(facet, f"{kind} is not supported on this type; use a pattern")
        length = self.unit * int(min(Decimal(setting(facet, "value")), Decimal(LIMITS.count + 1)))
        return replace(
            self,
            least=self.least if kind == "maxLength" else max(self.least, length),
            most=self.most if kind == "minLength" else tighter(self.most, length),
        )


def _normalized(text: str, whitespace: str) -> str:
    if whitespace == "collapse":
        return re.sub("[ \t\n\r]+", " ", text).strip(" ")
    return re.sub("[\t\n\r]", " ", text) if whitespace == "replace" else text


def _pattern(facet: Node) -> ir.Expr:
    try:
        return parse_pattern(facet.attrib["value"])
    except GrammarError as error:
        raise GrammarError(error.reason, f"{place_of(facet)}, pattern {error.place}") from None
