"""Numbers as JSON text.

Steps are judged on the decimal that a text spells. Bounds hold for it, and also for the `int` or
`float` that `json.loads` makes of it. An integer has neither a fraction nor an exponent.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from edge_automata import ir
from edge_automata.automaton.work import Work, placed, remembered
from edge_automata.errors import GrammarError
from edge_automata.schema.lower.digits import DIGIT, Digits, decimal
from edge_automata.schema.lower.exponents import MOST_MANTISSA_DIGITS, with_exponent
from edge_automata.schema.lower.graphs import explore
from edge_automata.schema.lower.strings import chars
from edge_automata.schema.scalars import Bound, Numbers

_MOST_DIGITS = 308
"""Before the point, or zeros after it: within these, a float is neither infinite nor zero."""
_HUGE = Fraction(10**_MOST_DIGITS)
_LISTED = 1_000
_SMALL = Fraction(1, 100)
"""A listed number below this may be written with an exponent."""

_SIGN = ir.optional(ir.Text("-"))
_NONZERO = chars("123456789")
_POINT = ir.Text(".")
_FRACTION = ir.optional(ir.seq(_POINT, ir.Repeat(DIGIT, 1)))


def _positive(most: int | None) -> ir.Expr:
    """Up to so many digits, with a tick on each."""
    return ir.seq(_NONZERO, ir.Tick(), ir.Repeat(ir.seq(DIGIT, ir.Tick()), 0, most and most - 1))


def _whole(most: int | None) -> ir.Expr:
    return ir.alt(ir.Text("0"), _positive(most))


def _free() -> ir.Expr:
    letter, plus = chars("eE"), ir.optional(ir.Text("+"))
    below_300 = ir.seq(ir.optional(chars("012")), ir.Repeat(DIGIT, 1, 2))
    exponent = ir.alt(ir.seq(ir.Text("-"), ir.Repeat(DIGIT, 1, 3)), ir.seq(plus, below_300))
    return ir.alt(
        ir.seq(_whole(None), _FRACTION),
        ir.seq(_whole(8), _FRACTION, letter, exponent),
        ir.seq(_whole(1), _FRACTION, letter, plus, ir.Text("30"), chars("01234567")),
    )


_FREE = ir.seq(_SIGN, _free())
_INTEGER = ir.alt(ir.Text("0"), ir.seq(_SIGN, _positive(None)))


def json_number_rule(case: Numbers, place: str) -> ir.Rule:
    """The texts of `number_rule`, and for a constrained number those with an exponent too."""
    plain = number_rule(case, place)
    if case.integer or case.values is not None or case == Numbers():
        return plain
    # A rule of its own, since its counter has another bound.
    with placed(plain.place):
        scientific = ir.Rule(exponent_texts(case), plain.place, most=MOST_MANTISSA_DIGITS)
    return ir.Rule(ir.alt(ir.Call(plain), ir.Call(scientific)), plain.place)


def number_rule(case: Numbers, place: str) -> ir.Rule:
    """A rule without calls. Only a free or a listed number may have an exponent in it."""
    if case.values is not None:
        as_float = case.as_float and not case.integer
        texts = (text for value in sorted(case.values) for text in _spellings(value, as_float))
        return ir.Rule(ir.Alt(tuple(map(ir.Text, texts))), place)
    if case in (Numbers(), Numbers(integer=True)):
        return ir.Rule(_INTEGER if case.integer else _FREE, place, most=_MOST_DIGITS)
    values = listed_values(case, _LISTED) if case.step and case.step.numerator > _LISTED else None
    if values is not None:
        return number_rule(Numbers(values, integer=case.integer, as_float=True), place)
    try:
        body, ticks = _constrained(case)
    except GrammarError as error:
        raise GrammarError(error.reason, case.step_place or place) from None
    return ir.Rule(body, case.step_place or place, most=_MOST_DIGITS if ticks else None)


def listed_values(case: Numbers, limit: int) -> frozenset[Fraction] | None:
    """All the values of a case, unless there may be more than `limit`."""
    grid = case.grid
    if case.values is not None or grid is None:
        return case.values
    first, last = case.multiples(grid)
    if first is None or last is None or last - first >= limit:
        return None
    return frozenset(filter(case.admits, (count * grid for count in range(first, last + 1))))


def integer_texts(case: Numbers, place: str) -> ir.Expr:
    """The integers of a case as a regular expression, which has no counter to bound the digits."""
    within = Numbers(low=Bound(1 - _HUGE), high=Bound(_HUGE - 1), integer=True)
    bounded = case.intersect(within)
    return number_rule(bounded, place).body if bounded else ir.NOTHING


def plain_text(value: Fraction) -> str:
    whole, fraction = decimal(abs(value))
    return "-" * (value < 0) + whole + "." * bool(fraction) + fraction


def _spellings(value: Fraction, as_float: bool) -> list[str]:
    texts = [plain_text(value)]
    may_be_float = as_float or value.denominator > 1
    if may_be_float and abs(value) < _HUGE and Fraction(repr(float(value))) == value:
        texts.append(json.dumps(float(value)))
        if 0 < abs(value) < _SMALL:
            mantissa, exponent = f"{Decimal(texts[0]):e}".split("e-")
            texts += [f"{mantissa}e-{exponent}", f"{mantissa}e-{exponent:0>2}"]
    return list(dict.fromkeys(texts))


@remembered(256)
def exponent_texts(case: Numbers) -> ir.Expr:
    """The numbers of a case that lists none, written with an exponent."""
    choices = []
    for sign, side in _sides(case):
        if _nonempty(ends := _float_ends(side)):
            graph = with_exponent(*ends, case.step, case.off_steps)
            choices.append(ir.seq(ir.Text(sign), graph))
    return ir.Alt(tuple(choices))


@remembered(256)
def _constrained(case: Numbers) -> tuple[ir.Expr, bool]:
    """The body, and whether it needs its ticks counted."""
    work = Work("", "this needs too many remainders; use a smaller step, or close bounds")
    choices = []
    machines = list(_machines(case))
    ticks = any(machine.is_endless for _, machine in machines)
    for sign, machine in machines:
        graph = explore(machine.start, replace(machine, ticks=ticks).moves, work)
        choices.append(ir.seq(ir.Text(sign), graph))
    return ir.Alt(tuple(choices)), ticks


def _machines(case: Numbers) -> Iterator[tuple[str, Digits]]:
    """For each sign, the magnitudes without a fraction and those with one."""
    for sign, side in _sides(case):
        for with_point in (False,) if case.integer else (False, True):
            ends = _float_ends(side) if with_point else _integer_ends(side, bool(sign))
            if _nonempty(ends):
                yield sign, Digits(*ends, with_point, case.grid, case.off_steps)


def _sides(case: Numbers) -> Iterator[tuple[str, Numbers]]:
    """Each sign, with the magnitudes that may follow it."""
    zero = Bound(Fraction(0))
    for sign, signed in (("", case), ("-", case.mirrored)):
        low, high = signed.low, signed.high
        if sign and high and high.value <= 0:  # or -0.0 would be all that follows the sign
            continue
        low = zero if low is None or low.value < 0 else low
        high = None if high is None or high.value >= _HUGE else high
        yield sign, replace(case, low=low, high=high)


def _nonempty(ends: tuple[Bound, Bound | None]) -> bool:
    low, high = ends
    return low.value < _HUGE and (high is None or low.value <= high.value)


def _integer_ends(case: Numbers, negative: bool) -> tuple[Bound, Bound | None]:
    first, last = case.multiples(Fraction(1))
    low = Bound(Fraction(max(first or 0, negative)))
    return low, None if last is None else Bound(Fraction(last))


def _float_ends(case: Numbers) -> tuple[Bound, Bound | None]:
    """Bounds within which no decimal rounds to a float outside the case's bounds."""
    low, high = case.low or Bound(Fraction(0)), case.high
    if grid := case.grid:
        first, last = case.multiples(grid)
        inner_low = Bound((first or 0) * grid)
        inner_high = None if last is None else Bound(last * grid)
    else:
        inner_low, inner_high = low, high
    if 0 < low.value < _HUGE:
        low = _inward(low, 1)
    if high and high.value > 0:
        high = _inward(high, -1)
    elif high and high.strict:
        high = Bound(Fraction(-1))
    return (
        inner_low if inner_low.value > low.value else low,
        inner_high if inner_high and high and inner_high.value < high.value else high,
    )


def _inward(bound: Bound, direction: int) -> Bound:
    """The shortest decimal of the nearest float that is within a bound."""
    near = float(bound.value)
    while True:
        written = Fraction(repr(near))
        # A whole bound may have been an int, which a float is compared with exactly.
        readings = (written, Fraction(near)) if bound.value.denominator == 1 else (written,)
        margin = min((reading - bound.value) * direction for reading in readings)
        if margin > 0 or (margin == 0 and not bound.strict):
            return Bound(written)
        near = math.nextafter(near, direction * math.inf)
