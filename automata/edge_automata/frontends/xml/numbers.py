"""Lowers the numeric types of XML Schema, using the JSON Schema front end's number grammars."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from edge_automata import ir
from edge_automata.frontends.json_schema.formula.scalars import NumberBound, NumberCase
from edge_automata.frontends.json_schema.lower.digits import DIGIT
from edge_automata.frontends.json_schema.lower.numbers import (
    format_decimal,
    lower_number,
    lower_scientific,
)
from edge_automata.frontends.xml.document import XmlNode, get_attribute, get_kind, make_error
from edge_automata.frontends.xml.pattern import parse_pattern
from edge_automata.fsm.conversion import build_minimal_dfa

_MAX_DIGITS = 308
"""The most digits that a facet's value may have on each side of the point."""

_ZERO = Fraction(0)
_ZEROS = parse_pattern("0*")
_POINT = ir.Text(".")
_WITH_POINT = ir.seq(ir.ANY_TEXT, _POINT, ir.ANY_TEXT)


@dataclass(frozen=True)
class NumberType:
    """The constraints of a numeric simple type."""

    bounds: NumberCase | None
    """None if the bounds contradict each other."""
    float_type: type[np.floating[Any]] | None = None
    """For `float` and `double`, the type that a validator rounds to before it compares."""
    digits: tuple[ir.Expr, ...] = ()
    """The `totalDigits` and `fractionDigits` limits, which the unsigned text must match."""

    def restrict(self, facet: XmlNode) -> NumberType:
        """Returns this type with one more facet applied."""
        kind, value = get_kind(facet), parse_number(facet)
        if kind.endswith("Digits"):
            return replace(
                self, digits=(*self.digits, _lower_digit_limit(kind, min(int(value), _MAX_DIGITS)))
            )
        is_low, bound = kind.startswith("min"), NumberBound(value, kind.endswith("Exclusive"))
        if self.float_type and bound.strict:  # a text just inside the bound could round to it
            with np.errstate(over="ignore"):
                inward = self.float_type(np.inf if is_low else -np.inf)
                nearest = np.nextafter(self.float_type(float(value)), inward)
            if not np.isfinite(nearest):
                raise make_error(facet, "this bound is outside the range of its type; remove it")
            bound = NumberBound(Fraction(np.format_float_positional(nearest, trim="0")))
        side = NumberCase(low=bound) if is_low else NumberCase(high=bound)
        return replace(self, bounds=self.bounds and self.bounds.intersect(side))

    def admits(self, value: Fraction) -> bool:
        """Returns whether the value satisfies the bounds and the digit limits."""
        texts = self._lower_magnitudes(-1 if value < 0 else 1)
        return build_minimal_dfa(texts).matches(format_decimal(abs(value)))

    def lower_texts(self, padded: bool) -> ir.Expr:
        """Returns the valid texts. `padded` allows a plus and extra zeros, for use in a pattern."""
        if self.float_type and self.bounds == NumberCase() and not padded:
            return lower_number(NumberCase(), "").body
        positive, negative = self._lower_magnitudes(1), self._lower_magnitudes(-1)
        if padded:
            positive = ir.seq(ir.optional(ir.Text("+")), self._add_padding(positive))
            negative = self._add_padding(negative)
        plain = ir.alt(positive, ir.seq(ir.Text("-"), negative))
        if self.float_type and self.bounds and self.bounds.values is None:
            return ir.alt(plain, ir.Intersect((lower_scientific(self.bounds),)))
        return plain

    def _lower_magnitudes(self, sign: int) -> ir.Expr:
        """Returns the unsigned texts of the valid numbers that have this sign."""
        case = self.bounds and (self.bounds if sign > 0 else self.bounds.mirrored)
        case = case and case.intersect(NumberCase(low=NumberBound(_ZERO, strict=sign < 0)))
        if case is None:
            return ir.NOTHING
        if case.values is None:
            return ir.Intersect((lower_number(case, "").body, *self.digits))
        listed = ir.Alt(tuple(ir.Text(format_decimal(value)) for value in sorted(case.values)))
        return ir.Intersect((listed, *self.digits))

    def _add_padding(self, magnitudes: ir.Expr) -> ir.Expr:
        if self.bounds and not self.bounds.integer:
            whole = ir.Intersect((magnitudes, ir.Complement(_WITH_POINT)))
            pointed = ir.alt(ir.Intersect((magnitudes, _WITH_POINT)), ir.seq(whole, ir.Text(".0")))
            magnitudes = ir.alt(whole, ir.seq(pointed, _ZEROS))
        return ir.seq(_ZEROS, magnitudes)


def parse_number(facet: XmlNode) -> Fraction:
    """Returns the exact value of a numeric facet."""
    text = get_attribute(facet, "value")
    try:
        value = Decimal(text)
        if value.is_finite() and max(abs(value.adjusted()), len(text) // 2) <= _MAX_DIGITS:
            return Fraction(value)
    except ArithmeticError:  # the exponent is too large for Decimal
        pass
    raise make_error(
        facet, f"give a finite number with at most {_MAX_DIGITS} digits before and after the point"
    )


def _lower_digit_limit(facet: str, most: int) -> ir.Expr:
    if facet == "totalDigits":
        return ir.seq(_ZEROS, ir.Repeat(ir.seq(ir.optional(_POINT), DIGIT), 0, most))
    return ir.seq(ir.Repeat(DIGIT), ir.optional(ir.seq(_POINT, ir.Repeat(DIGIT, 0, most))))
