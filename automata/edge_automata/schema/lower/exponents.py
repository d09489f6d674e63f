"""Magnitudes between two bounds, written with an exponent.

The mantissa is read first. Its significant digits are compared with those of each bound, and the
place of its first such digit is noted. Together they leave one range of exponents. A step raises
the low end of that range. No finite automaton can weigh a mantissa of any length against its
exponent, so the digits before the point and the zeros after it are limited.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

from edge_automata import ir
from edge_automata.automaton.work import Work
from edge_automata.schema.lower.digits import decimal, places
from edge_automata.schema.lower.graphs import explore, explore_within
from edge_automata.schema.lower.strings import chars
from edge_automata.schema.scalars import Bound

MOST_MANTISSA_DIGITS = 20
"""Each digit ticks. The bound ends a mantissa that is out of range until it gets an exponent."""

_WHOLE_DIGITS = 3
"""Before the point. An upper bound with more digits raises this, up to `_MOST_WHOLE_DIGITS`."""
_MOST_WHOLE_DIGITS = 8
_LEADING_ZEROS = 3
"""After the point."""
_EXPONENT_DIGITS = 3

_SMALLEST, _LARGEST = -323, 307
"""The powers of ten within which a float is neither zero nor infinite."""

_DIGITS_UNDER_A_STEP = (1, 2, 3, 4, 6)
_MOST_EDGES = 2_500
"""Remainders multiply states, so under a step the mantissa takes as many digits as fit in these."""


def with_exponent(
    low: Bound, high: Bound | None, step: Fraction | None, off_steps: tuple[Fraction, ...]
) -> ir.Graph:
    """Only a `low` of 0 may be strict."""
    steps = (step, *off_steps) if step else off_steps
    start: _State = _Mantissa(least_exponents=(None,) * len(steps))
    moves = [
        _Machine(low, high, steps, step is not None, digits).moves
        for digits in (_DIGITS_UNDER_A_STEP if steps else (MOST_MANTISSA_DIGITS,))
    ]
    graph = explore(start, moves[0], Work(""))
    for longer in moves[1:]:
        if (larger := explore_within(start, longer, _MOST_EDGES)) is None:
            break
        graph = larger
    return graph


class _Mantissa(NamedTuple):
    part: Literal["start", "whole", "point", "fraction"] = "start"
    power: int = 0
    """Of ten, of the first significant digit; until there is one, of the latest zero."""
    length: int = 0
    """The significant digits, up to where their number stops mattering."""
    to_low: int = 0
    to_high: int = 0
    """The sign of the comparison of those digits with as many of a bound's."""
    remainder: int = 0
    """Of those digits and one more zero, as an integer."""
    least_exponents: tuple[int | None, ...] = ()
    """For each step, the exponent from which on the number is a multiple of it, if any."""


class _Exponent(NamedTuple):
    """A number from `least` to `most` is left to write: with its sign, or in `digits` digits."""

    part: Literal["sign", "unsigned", "digits"]
    least: int
    most: int
    digits: int = 0


_State = _Mantissa | _Exponent
_Moves = Iterator[tuple[ir.Expr, _State | None]]


def _significant(value: Fraction) -> tuple[str, int]:
    """The significant digits of a positive number, and the power of ten of the first."""
    whole, fraction = decimal(value)
    digits = (whole + fraction).lstrip("0")
    return digits.rstrip("0"), len(digits) - len(fraction) - 1


@dataclass(frozen=True)
class _Machine:
    low: Bound
    high: Bound | None
    steps: tuple[Fraction, ...]
    """The number is a multiple of the first if `has_step`, and of none of the others."""
    has_step: bool
    most_digits: int

    def moves(self, state: _State) -> _Moves:
        if isinstance(state, _Exponent):
            yield from _exponent_moves(state)
            return
        targets: dict[_Mantissa, str] = defaultdict(str)
        for digit in range(10):
            if target := self._after_digit(state, digit):
                targets[target] += str(digit)
        for target, digits in targets.items():
            yield ir.seq(chars(digits), ir.Tick()), target
        if state.part == "whole":
            yield chars("."), state._replace(part="point")
        if state.part in ("whole", "fraction"):
            least, most = self._exponents(state)
            if least <= most:
                yield chars("eE"), _Exponent("sign", least, most)

    def _after_digit(self, state: _Mantissa, digit: int) -> _Mantissa | None:
        is_whole = state.part in ("start", "whole")
        if state.part == "whole" and (not state.length or state.power + 1 == self._whole_digits):
            return None
        power = state.power + (state.part == "whole") - (not is_whole and not state.length)
        state = state._replace(part="whole" if is_whole else "fraction", power=power)
        if not state.length and not digit:
            return state if power >= -_LEADING_ZEROS else None
        if self.steps and state.length == self.most_digits:
            return None
        at, low, high = state.length, self._low[0], self._high[0]
        to_low = state.to_low or _sign(digit - int(low[at : at + 1] or 0))
        to_high = state.to_high or _sign(digit - int(high[at : at + 1] or 0))
        if not to_low and at + 1 >= len(low):  # being equal is as good as being above
            to_low = 1
        horizon = max(1, 0 if to_low else len(low), 0 if to_high else len(high))
        length = at + 1 if self.steps else min(at + 1, horizon)
        remainder = state.remainder + digit
        if digit:
            last = power - at  # the power of ten of this digit
            shifts = (_shift_to_multiple(remainder, *unit) for unit in self._units)
            least = tuple(None if shift is None else shift - last for shift in shifts)
        else:  # a zero after the point changes nothing, and one before it multiplies by ten
            least = tuple(it if it is None else it - is_whole for it in state.least_exponents)
        is_full = bool(self.steps) and length == self.most_digits
        remainder = 0 if is_full else remainder * 10 % self._modulus
        return _Mantissa(state.part, power, length, to_low, to_high, remainder, least)

    def _exponents(self, state: _Mantissa) -> tuple[int, int]:
        """The least and the greatest that may follow a mantissa."""
        nothing, widest = (1, 0), 10**_EXPONENT_DIGITS - 1
        if not state.length:
            is_allowed = self.low == Bound(Fraction(0)) and len(self.steps) == self.has_step
            return (-widest, widest) if is_allowed else nothing
        least = self._low[1] + (state.to_low <= 0) - state.power
        most = self._high[1] - (state.to_high > 0) - state.power
        for index, exponent in enumerate(state.least_exponents):
            if self.has_step and index == 0:
                if exponent is None:
                    return nothing
                least = max(least, exponent)
            elif exponent is not None:
                most = min(most, exponent - 1)
        return max(least, -widest), min(most, widest)

    @cached_property
    def _low(self) -> tuple[str, int]:
        return _significant(max(self.low.value, Fraction(10) ** _SMALLEST))

    @cached_property
    def _high(self) -> tuple[str, int]:
        if self.high is None:  # every mantissa is above no digits, which takes one off the power
            return "", _LARGEST + 1
        return _significant(self.high.value) if self.high.value else ("", _SMALLEST)

    @cached_property
    def _whole_digits(self) -> int:
        return max(_WHOLE_DIGITS, min(self._high[1] + 1, _MOST_WHOLE_DIGITS))

    @cached_property
    def _units(self) -> list[tuple[int, int]]:
        """Each step as an integer that does not end in 0, times a power of ten."""
        significant = map(_significant, self.steps)
        return [(int(digits), power - len(digits) + 1) for digits, power in significant]

    @cached_property
    def _modulus(self) -> int:
        return math.lcm(*(unit for unit, _ in self._units))


def _shift_to_multiple(number: int, unit: int, power: int) -> int | None:
    """The least power of ten that makes a number without final zeros a multiple of a step."""
    missing = unit // math.gcd(number, unit)
    is_reached = pow(10, missing.bit_length(), missing) == 0
    return power + places(Fraction(1, missing)) if is_reached else None


def _exponent_moves(state: _Exponent) -> _Moves:
    part, least, most, digits = state
    if part == "sign":
        if most >= 0:
            yield ir.optional(chars("+")), _Exponent("unsigned", max(least, 0), most)
        if least <= 0:
            yield chars("-"), _Exponent("unsigned", max(-most, 0), -least)
    elif part == "unsigned":
        for width in range(1, _EXPONENT_DIGITS + 1):
            if least < 10**width:
                yield ir.EMPTY, _Exponent("digits", least, min(most, 10**width - 1), width)
    elif not digits:
        yield ir.EMPTY, None
    else:
        unit = 10 ** (digits - 1)
        targets: dict[_Exponent, str] = defaultdict(str)
        for digit in range(least // unit, most // unit + 1):
            rest = max(least - digit * unit, 0), min(most - digit * unit, unit - 1)
            targets[_Exponent("digits", *rest, digits - 1)] += str(digit)
        yield from ((chars(letters), target) for target, letters in targets.items())


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
