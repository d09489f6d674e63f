"""The texts of XML Schema's numbers, built on the digits of JSON's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.schema.lower.digits import DIGIT
from edge_automata.schema.lower.numbers import exponent_texts, number_rule, plain_text
from edge_automata.schema.scalars import Bound, Numbers
from edge_automata.xml.pattern import parse_pattern
from edge_automata.xml.subset import Node, error_at, kind_of, setting

MOST_DIGITS = 308
"""In a facet, on either side of the point."""

_ZERO = Fraction(0)
_ZEROS = parse_pattern("0*")
_POINT = ir.Text(".")
_POINTED = ir.seq(ir.ANY_TEXT, _POINT, ir.ANY_TEXT)


@dataclass(frozen=True)
class Numeric:
    within: Numbers | None
    """None where the bounds contradict each other."""
    binary: type[np.floating[Any]] | None = None
    """What the text is rounded to before it is compared."""
    digits: tuple[ir.Expr, ...] = ()
    """What the text of the magnitude must match."""

    def restricted(self, facet: Node) -> Numeric:
        kind, value = kind_of(facet), value_of(facet)
        if kind.endswith("Digits"):
            return replace(self, digits=(*self.digits, _digits(kind, min(int(value), MOST_DIGITS))))
        is_low, bound = kind.startswith("min"), Bound(value, kind.endswith("Exclusive"))
        if self.binary and bound.strict:  # a text just inside the bound could round to it
            with np.errstate(over="ignore"):
                inward = self.binary(np.inf if is_low else -np.inf)
                nearest = np.nextafter(self.binary(float(value)), inward)
            if not np.isfinite(nearest):
                raise error_at(facet, "this bound is beyond what its type holds; remove it")
            bound = Bound(Fraction(np.format_float_positional(nearest, trim="0")))
        side = Numbers(low=bound) if is_low else Numbers(high=bound)
        return replace(self, within=self.within and self.within.intersect(side))

    def admits(self, value: Fraction) -> bool:
        texts = self._magnitudes(-1 if value < 0 else 1)
        return minimal_dfa(texts).matches(plain_text(abs(value)))

    def texts(self, padded: bool) -> ir.Expr:
        """`padded` adds a plus sign and needless zeros, which a pattern may ask for."""
        if self.binary and self.within == Numbers() and not padded:
            return number_rule(Numbers(), "").body
        positive, negative = self._magnitudes(1), self._magnitudes(-1)
        if padded:
            positive = ir.seq(ir.optional(ir.Text("+")), self._padded(positive))
            negative = self._padded(negative)
        plain = ir.alt(positive, ir.seq(ir.Text("-"), negative))
        if self.binary and self.within and self.within.values is None:
            return ir.alt(plain, ir.Intersect((exponent_texts(self.within),)))
        return plain

    def _magnitudes(self, sign: int) -> ir.Expr:
        case = self.within and (self.within if sign > 0 else self.within.mirrored)
        case = case and case.intersect(Numbers(low=Bound(_ZERO, strict=sign < 0)))
        if case is None:
            return ir.NOTHING
        if case.values is None:
            return ir.Intersect((number_rule(case, "").body, *self.digits))
        listed = ir.Alt(tuple(ir.Text(plain_text(value)) for value in sorted(case.values)))
        return ir.Intersect((listed, *self.digits))

    def _padded(self, magnitudes: ir.Expr) -> ir.Expr:
        if self.within and not self.within.integer:
            whole = ir.Intersect((magnitudes, ir.Complement(_POINTED)))
            pointed = ir.alt(ir.Intersect((magnitudes, _POINTED)), ir.seq(whole, ir.Text(".0")))
            magnitudes = ir.alt(whole, ir.seq(pointed, _ZEROS))
        return ir.seq(_ZEROS, magnitudes)


def value_of(facet: Node) -> Fraction:
    text = setting(facet, "value")
    try:
        value = Decimal(text)
        if value.is_finite() and max(abs(value.adjusted()), len(text) // 2) <= MOST_DIGITS:
            return Fraction(value)
    except ArithmeticError:  # an exponent that no decimal holds
        pass
    raise error_at(facet, f"give a finite number with up to {MOST_DIGITS} digits on either side")


def _digits(facet: str, most: int) -> ir.Expr:
    if facet == "totalDigits":
        return ir.seq(_ZEROS, ir.Repeat(ir.seq(ir.optional(_POINT), DIGIT), 0, most))
    return ir.seq(ir.Repeat(DIGIT), ir.optional(ir.seq(_POINT, ir.Repeat(DIGIT, 0, most))))
