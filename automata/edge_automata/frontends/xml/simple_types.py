"""The simple types of XML Schema: the built-in ones, and their restriction by facets.

The grammar writes only texts that the type's `whiteSpace` normalization leaves unchanged. So each
facet can be applied directly to the written text.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document import formats
from edge_automata.frontends.json_schema.formula.scalars import (
    NumberBound,
    NumberCase,
    min_upper_bound,
)
from edge_automata.frontends.xml.document import (
    FACETS,
    XmlNode,
    format_place,
    get_attribute,
    get_kind,
    iter_children,
    make_error,
)
from edge_automata.frontends.xml.numbers import NumberType, parse_number
from edge_automata.frontends.xml.pattern import parse_pattern
from edge_automata.fsm.conversion import build_minimal_dfa
from edge_automata.limits import LIMITS

_NORMALIZED_TEXTS = {
    "preserve": ir.ANY_TEXT,
    "replace": parse_pattern(r"[^\t\n\r]*"),
    "collapse": parse_pattern(r"(\S+( \S+)*)?"),
}
# Validators store these fields in machine integers, so each is limited to nine digits.
_COUNT = "[0-9]{1,9}"
_FRACTION = rf"(\.{_COUNT})?"
_ZONE = r"(Z|[+\-]((0[0-9]|1[0-3]):[0-5][0-9]|14:00))?"
_TIME = f"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]{_FRACTION}{_ZONE}"
_YEAR = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_MONTH = "(0[1-9]|1[0-2])"
_SECONDS = f"{_COUNT}{_FRACTION}S"
_HOURS = f"T({_COUNT}H({_COUNT}M)?({_SECONDS})?|{_COUNT}M({_SECONDS})?|{_SECONDS})"
_DAYS = f"({_COUNT}Y({_COUNT}M)?({_COUNT}D)?|{_COUNT}M({_COUNT}D)?|{_COUNT}D)"
_BASE64 = "[A-Za-z0-9+/]"

_WHITESPACE = {
    "anyType": "preserve",
    "anySimpleType": "preserve",
    "string": "preserve",
    "normalizedString": "replace",
    "token": "collapse",
}
_NAMES = {
    "language": "[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*",
    "Name": r"\i\c*",
    "NCName": r"[\i-[:]][\c-[:]]*",
    "NMTOKEN": r"\c+",
}
_PATTERNS = {
    "boolean": "true|false|1|0",
    "time": _TIME,
    "gYear": _YEAR + _ZONE,
    "gYearMonth": f"{_YEAR}-{_MONTH}{_ZONE}",
    "gMonth": f"--{_MONTH}{_ZONE}",
    "gDay": f"---(0[1-9]|[12][0-9]|3[01]){_ZONE}",
    "gMonthDay": f"--({_MONTH}-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31){_ZONE}",
    "duration": f"-?P({_DAYS}({_HOURS})?|{_HOURS})",
    "base64Binary": f"({_BASE64}{{4}})*({_BASE64}{{2}}[AEIMQUYcgkosw048]=|{_BASE64}[AQgw]==)?",
}
_AFTER_DATE = {"date": _ZONE, "dateTime": f"T{_TIME}"}
_BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}
_INTEGERS: dict[str, tuple[int | None, int | None]] = {
    "integer": (None, None),
    "nonNegativeInteger": (0, None),
    "positiveInteger": (1, None),
    "nonPositiveInteger": (None, 0),
    "negativeInteger": (None, -1),
    **{name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _BITS.items()},
    **{f"unsigned{name.title()}": (0, 2**bits - 1) for name, bits in _BITS.items()},
}
_FRACTIONAL = {"decimal": None, "float": np.float32, "double": np.float64}
_ODD_PORT = r"([^/?#]*:)?//[^/?#]*:([0-9]{6,})?([/?#].*)?"
"""A URI with an empty or very long port, which RFC 3986 allows but validators reject."""


@dataclass(frozen=True)
class SimpleType:
    """A built-in type together with the facets that restrict it."""

    whitespace: str = "collapse"
    lexical_space: ir.Expr = ir.ANY_TEXT
    """The texts of the built-in type. `number` restricts them further."""
    number: NumberType | None = None
    length_unit: int | None = None
    """The characters per unit of a length facet, or None if length facets are unsupported."""
    least: int = 0
    most: int | None = None
    patterns: tuple[ir.Expr, ...] = ()
    enumeration: tuple[XmlNode, ...] = ()
    """The facets of the last enumeration. In a valid schema, it is a subset of earlier ones."""
    enumeration_whitespace: str = "preserve"
    members: tuple[SimpleType, ...] = ()
    """The types of a union. Its only facets are patterns and an enumeration."""

    def list_members(self) -> list[SimpleType]:
        """Returns the types of a union, each with the union's patterns."""
        return [replace(it, patterns=(*it.patterns, *self.patterns)) for it in self.members]

    def restrict(self, restriction: XmlNode) -> SimpleType:
        """Returns this type with the facets of an `xs:restriction` applied."""
        result = self
        for facet in iter_children(restriction, *FACETS):
            if get_kind(facet) not in ("pattern", "enumeration"):
                result = result._apply_facet(facet)
        if patterns := [
            _parse_pattern_facet(facet) for facet in iter_children(restriction, "pattern")
        ]:
            result = replace(result, patterns=(*result.patterns, ir.alt(*patterns)))
        if enumeration := tuple(iter_children(restriction, "enumeration")):
            result = replace(
                result, enumeration=enumeration, enumeration_whitespace=self.whitespace
            )
        return result

    def lower_texts(self) -> ir.Expr:
        """Returns the valid texts, ignoring the length bounds and the enumeration."""
        numbers = [self.number.lower_texts(padded=bool(self.patterns))] if self.number else []
        return ir.Intersect(
            (self.lexical_space, *numbers, _NORMALIZED_TEXTS[self.whitespace], *self.patterns)
        )

    def list_values(self, place: str) -> list[str]:
        """Returns the enumerated texts that the other facets allow, as the schema spells them."""
        dfa = build_minimal_dfa(
            ir.Intersect((_NORMALIZED_TEXTS[self.whitespace], *self.patterns)), place
        )
        texts = (
            _normalize(facet.attrib["value"], self.enumeration_whitespace)
            for facet in self.enumeration
            if self.number is None or self.number.admits(parse_number(facet))
        )
        lengths = range(self.least, LIMITS.count if self.most is None else self.most + 1)
        return [text for text in texts if len(text) in lengths and dfa.matches(text)]

    def _apply_facet(self, facet: XmlNode) -> SimpleType:
        kind = get_kind(facet)
        if kind == "whiteSpace":
            return replace(self, whitespace=get_attribute(facet, "value"))
        if self.number:
            return replace(self, number=self.number.restrict(facet))
        if self.length_unit is None or kind not in ("length", "minLength", "maxLength"):
            raise make_error(facet, f"{kind} is not supported on this type; use a pattern")
        length = self.length_unit * int(
            min(Decimal(get_attribute(facet, "value")), Decimal(LIMITS.count + 1))
        )
        return replace(
            self,
            least=self.least if kind == "maxLength" else max(self.least, length),
            most=self.most if kind == "minLength" else min_upper_bound(self.most, length),
        )


def _normalize(text: str, whitespace: str) -> str:
    if whitespace == "collapse":
        return re.sub("[ \t\n\r]+", " ", text).strip(" ")
    return re.sub("[\t\n\r]", " ", text) if whitespace == "replace" else text


def _parse_pattern_facet(facet: XmlNode) -> ir.Expr:
    try:
        return parse_pattern(facet.attrib["value"])
    except GrammarError as error:
        raise GrammarError(error.reason, f"{format_place(facet)}, pattern {error.place}") from None


def get_built_in(name: str, used_at: XmlNode) -> SimpleType:
    """Returns the built-in type `xs:name`, or raises at `used_at` if it is not supported."""
    if (found := _build_built_in(name)) is None:
        raise make_error(
            used_at, f"the type xs:{name} is not supported; use xs:token with a pattern"
        )
    return found


@lru_cache(maxsize=64)  # bounded, since unknown names are cached too
def _build_built_in(name: str) -> SimpleType | None:
    if name in _WHITESPACE:
        return SimpleType(_WHITESPACE[name], length_unit=1)
    if name in _NAMES:
        return SimpleType(lexical_space=parse_pattern(_NAMES[name]), length_unit=1)
    if name in _PATTERNS:
        return SimpleType(lexical_space=parse_pattern(_PATTERNS[name]))
    if name in _AFTER_DATE:
        date = formats.get_format_language("date", "").inside
        return SimpleType(lexical_space=ir.seq(date, parse_pattern(_AFTER_DATE[name])))
    if name in _INTEGERS:
        low, high = (None if end is None else NumberBound(Fraction(end)) for end in _INTEGERS[name])
        # XSD 1.0 allows no sign on unsigned types, even if a pattern would match +7 or -0.
        lexical_space = parse_pattern("[0-9]+") if name.startswith("unsigned") else ir.ANY_TEXT
        return SimpleType(
            lexical_space=lexical_space,
            number=NumberType(NumberCase(low=low, high=high, integer=True)),
        )
    if name in _FRACTIONAL:
        return SimpleType(number=NumberType(NumberCase(), _FRACTIONAL[name]))
    if name == "hexBinary":
        return SimpleType(lexical_space=parse_pattern("([0-9a-fA-F]{2})*"), length_unit=2)
    if name == "anyURI":
        uri = formats.get_format_language("uri-reference", "").inside
        return SimpleType(
            lexical_space=ir.Intersect((uri, ir.Complement(parse_pattern(_ODD_PORT)))),
            length_unit=1,
        )
    return None
