"""Lowers a number.

`multipleOf` is checked on the decimal as written. Bounds hold for that decimal, and also for the
`int` or `float` that `json.loads` makes of it. An integer has neither a fraction nor an exponent.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.formula.scalars import NumberBound, NumberCase
from edge_automata.frontends.json_schema.lower.digits import DIGIT, DecimalAutomaton, split_decimal
from edge_automata.frontends.json_schema.lower.exponents import (
    MAX_MANTISSA_DIGITS,
    build_scientific_graph,
)
from edge_automata.frontends.json_schema.lower.graphs import build_graph
from edge_automata.frontends.json_schema.lower.strings import char_class
from edge_automata.fsm.compile_budget import CompileBudget, locate_errors, memoize

_MAX_DIGITS = 308
"""The limit on digits before the point, and on zeros after it. It keeps floats finite and nonzero.
"""
_HUGE = Fraction(10**_MAX_DIGITS)
_MAX_LISTED = 1_000
_SMALL = Fraction(1, 100)
"""An enumerated number below this may be written with an exponent."""

_SIGN = ir.optional(ir.Text("-"))
_NONZERO = char_class("123456789")
_POINT = ir.Text(".")
_FRACTION = ir.optional(ir.seq(_POINT, ir.Repeat(DIGIT, 1)))


def _build_positive(max_digits: int | None) -> ir.Expr:
    """Matches a positive integer of up to `max_digits` digits, and ticks on each digit."""
    return ir.seq(
        _NONZERO, ir.Tick(), ir.Repeat(ir.seq(DIGIT, ir.Tick()), 0, max_digits and max_digits - 1)
    )


def _build_whole(max_digits: int | None) -> ir.Expr:
    return ir.alt(ir.Text("0"), _build_positive(max_digits))


def _build_any_unsigned() -> ir.Expr:
    letter, plus = char_class("eE"), ir.optional(ir.Text("+"))
    below_300 = ir.seq(ir.optional(char_class("012")), ir.Repeat(DIGIT, 1, 2))
    exponent = ir.alt(ir.seq(ir.Text("-"), ir.Repeat(DIGIT, 1, 3)), ir.seq(plus, below_300))
    return ir.alt(
        ir.seq(_build_whole(None), _FRACTION),
        ir.seq(_build_whole(8), _FRACTION, letter, exponent),
        ir.seq(_build_whole(1), _FRACTION, letter, plus, ir.Text("30"), char_class("01234567")),
    )


_ANY_NUMBER = ir.seq(_SIGN, _build_any_unsigned())
_INTEGER = ir.alt(ir.Text("0"), ir.seq(_SIGN, _build_positive(None)))


def lower_json_number(case: NumberCase, place: str) -> ir.Rule:
    """Returns the rule of `lower_number`, plus scientific notation for a constrained number."""
    plain = lower_number(case, place)
    if case.integer or case.values is not None or case == NumberCase():
        return plain
    # A rule of its own, since its counter has another bound.
    with locate_errors(plain.place):
        scientific = ir.Rule(lower_scientific(case), plain.place, most=MAX_MANTISSA_DIGITS)
    return ir.Rule(ir.alt(ir.Call(plain), ir.Call(scientific)), plain.place)


def lower_number(case: NumberCase, place: str) -> ir.Rule:
    """Returns a rule without calls. Only unconstrained or enumerated numbers get an exponent."""
    if case.values is not None:
        as_float = case.as_float and not case.integer
        texts = (text for value in sorted(case.values) for text in _list_spellings(value, as_float))
        return ir.Rule(ir.Alt(tuple(map(ir.Text, texts))), place)
    if case in (NumberCase(), NumberCase(integer=True)):
        return ir.Rule(_INTEGER if case.integer else _ANY_NUMBER, place, most=_MAX_DIGITS)
    values = (
        list_values(case, _MAX_LISTED)
        if case.multiple_of and case.multiple_of.numerator > _MAX_LISTED
        else None
    )
    if values is not None:
        return lower_number(NumberCase(values, integer=case.integer, as_float=True), place)
    try:
        body, ticks = _lower_constrained(case)
    except GrammarError as error:
        raise GrammarError(error.reason, case.multiple_of_place or place) from None
    return ir.Rule(body, case.multiple_of_place or place, most=_MAX_DIGITS if ticks else None)


def list_values(case: NumberCase, limit: int) -> frozenset[Fraction] | None:
    """Returns all the values of `case`, or None if there may be more than `limit`."""
    divisor = case.divisor
    if case.values is not None or divisor is None:
        return case.values
    first, last = case.find_multiples(divisor)
    if first is None or last is None or last - first >= limit:
        return None
    return frozenset(filter(case.accepts, (count * divisor for count in range(first, last + 1))))


def lower_integers(case: NumberCase, place: str) -> ir.Expr:
    """Returns a regular expression for the integers of `case`. It needs no digit counter."""
    within = NumberCase(low=NumberBound(1 - _HUGE), high=NumberBound(_HUGE - 1), integer=True)
    bounded = case.intersect(within)
    return lower_number(bounded, place).body if bounded else ir.NOTHING


def format_decimal(value: Fraction) -> str:
    whole, fraction = split_decimal(abs(value))
    return "-" * (value < 0) + whole + "." * bool(fraction) + fraction


def _list_spellings(value: Fraction, as_float: bool) -> list[str]:
    texts = [format_decimal(value)]
    may_be_float = as_float or value.denominator > 1
    if may_be_float and abs(value) < _HUGE and Fraction(repr(float(value))) == value:
        texts.append(json.dumps(float(value)))
        if 0 < abs(value) < _SMALL:
            mantissa, exponent = f"{Decimal(texts[0]):e}".split("e-")
            texts += [f"{mantissa}e-{exponent}", f"{mantissa}e-{exponent:0>2}"]
    return list(dict.fromkeys(texts))


@memoize(256)
def lower_scientific(case: NumberCase) -> ir.Expr:
    """Matches the numbers of `case` in scientific notation. The case must not be an `enum`."""
    choices = []
    for sign, side in _split_by_sign(case):
        if _is_nonempty(bounds := _get_float_bounds(side)):
            graph = build_scientific_graph(*bounds, case.multiple_of, case.not_multiple_of)
            choices.append(ir.seq(ir.Text(sign), graph))
    return ir.Alt(tuple(choices))


@memoize(256)
def _lower_constrained(case: NumberCase) -> tuple[ir.Expr, bool]:
    """Returns the body of a constrained number's rule, and whether its ticks must be counted."""
    work = CompileBudget(
        "", "this multipleOf needs too many remainders; use a smaller one, or close bounds"
    )
    choices = []
    automata = list(_iter_automata(case))
    ticks = any(automaton.is_unbounded for _, automaton in automata)
    for sign, automaton in automata:
        graph = build_graph(automaton.start, replace(automaton, ticks=ticks).transitions, work)
        choices.append(ir.seq(ir.Text(sign), graph))
    return ir.Alt(tuple(choices)), ticks


def _iter_automata(case: NumberCase) -> Iterator[tuple[str, DecimalAutomaton]]:
    """Yields each sign with an automaton for integers, and with one for numbers with a fraction."""
    for sign, side in _split_by_sign(case):
        for with_point in (False,) if case.integer else (False, True):
            bounds = (
                _get_float_bounds(side) if with_point else _get_integer_bounds(side, bool(sign))
            )
            if _is_nonempty(bounds):
                yield (
                    sign,
                    DecimalAutomaton(*bounds, with_point, case.divisor, case.not_multiple_of),
                )


def _split_by_sign(case: NumberCase) -> Iterator[tuple[str, NumberCase]]:
    """Yields each sign, with the case of the absolute values that may follow it."""
    zero = NumberBound(Fraction(0))
    for sign, signed in (("", case), ("-", case.mirrored)):
        low, high = signed.low, signed.high
        if sign and high and high.value <= 0:  # only -0.0 would be left for this sign
            continue
        low = zero if low is None or low.value < 0 else low
        high = None if high is None or high.value >= _HUGE else high
        yield sign, replace(case, low=low, high=high)


def _is_nonempty(bounds: tuple[NumberBound, NumberBound | None]) -> bool:
    low, high = bounds
    return low.value < _HUGE and (high is None or low.value <= high.value)


def _get_integer_bounds(case: NumberCase, negative: bool) -> tuple[NumberBound, NumberBound | None]:
    first, last = case.find_multiples(Fraction(1))
    low = NumberBound(Fraction(max(first or 0, negative)))
    return low, None if last is None else NumberBound(Fraction(last))


def _get_float_bounds(case: NumberCase) -> tuple[NumberBound, NumberBound | None]:
    """Returns bounds within which no decimal rounds to a float outside the bounds of `case`."""
    low, high = case.low or NumberBound(Fraction(0)), case.high
    if divisor := case.divisor:
        first, last = case.find_multiples(divisor)
        inner_low = NumberBound((first or 0) * divisor)
        inner_high = None if last is None else NumberBound(last * divisor)
    else:
        inner_low, inner_high = low, high
    if 0 < low.value < _HUGE:
        low = _round_inward(low, 1)
    if high and high.value > 0:
        high = _round_inward(high, -1)
    elif high and high.strict:
        high = NumberBound(Fraction(-1))
    return (
        inner_low if inner_low.value > low.value else low,
        inner_high if inner_high and high and inner_high.value < high.value else high,
    )


def _round_inward(bound: NumberBound, direction: int) -> NumberBound:
    """Returns the shortest decimal of the nearest float that satisfies `bound`."""
    near = float(bound.value)
    while True:
        written = Fraction(repr(near))
        # A whole bound may have been an int, which a float is compared with exactly.
        readings = (written, Fraction(near)) if bound.value.denominator == 1 else (written,)
        margin = min((reading - bound.value) * direction for reading in readings)
        if margin > 0 or (margin == 0 and not bound.strict):
            return NumberBound(written)
        near = math.nextafter(near, direction * math.inf)
