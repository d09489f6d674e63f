"""An automaton for unsigned numbers between two bounds, in scientific notation.

The mantissa is read first. Its significant digits are compared with those of each bound, and the
position of the first one is noted. Together they determine a range of exponents. A step (a value of
`multipleOf`) raises the low end of that range. No finite automaton can weigh a mantissa of any
length against its exponent, so the digits before the point and the zeros after it are limited.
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
from edge_automata.frontends.json_schema.formula.scalars import NumberBound
from edge_automata.frontends.json_schema.lower.digits import count_decimal_places, split_decimal
from edge_automata.frontends.json_schema.lower.graphs import build_bounded_graph, build_graph
from edge_automata.frontends.json_schema.lower.strings import char_class
from edge_automata.fsm.compile_budget import CompileBudget

MAX_MANTISSA_DIGITS = 20
"""The rule's counter enforces this. Without it, an out-of-range mantissa could go on forever."""

_DEFAULT_WHOLE_DIGITS = 3
"""The limit on digits before the point. A larger upper bound raises it, to `_MAX_WHOLE_DIGITS`."""
_MAX_WHOLE_DIGITS = 8
_MAX_LEADING_ZEROS = 3
"""The limit on zeros between the point and the first significant digit."""
_MAX_EXPONENT_DIGITS = 3

_MIN_POWER, _MAX_POWER = -323, 307
"""The powers of ten within which a float is neither zero nor infinite."""

_MANTISSA_LENGTHS_WITH_STEP = (1, 2, 3, 4, 6)
_MAX_EDGES = 2_500
"""Remainders multiply states, so with a step the mantissa gets only as many digits as fit here."""


def build_scientific_graph(
    low: NumberBound,
    high: NumberBound | None,
    step: Fraction | None,
    not_multiple_of: tuple[Fraction, ...],
) -> ir.Graph:
    """Returns the graph for the numbers from `low` to `high`. Only a `low` of 0 may be strict."""
    steps = (step, *not_multiple_of) if step else not_multiple_of
    start: _ScientificState = _MantissaState(min_exponents=(None,) * len(steps))
    transitions = [
        _ScientificAutomaton(low, high, steps, step is not None, digits).transitions
        for digits in (_MANTISSA_LENGTHS_WITH_STEP if steps else (MAX_MANTISSA_DIGITS,))
    ]
    graph = build_graph(start, transitions[0], CompileBudget(""))
    for longer in transitions[1:]:
        if (larger := build_bounded_graph(start, longer, _MAX_EDGES)) is None:
            break
        graph = larger
    return graph


class _MantissaState(NamedTuple):
    part: Literal["start", "whole", "point", "fraction"] = "start"
    power: int = 0
    """The power of ten of the first significant digit or, until there is one, of the last zero."""
    length: int = 0
    """The number of significant digits, capped where it stops mattering."""
    vs_low: int = 0
    vs_high: int = 0
    """-1, 0 or 1: how the significant digits compare with as many digits of each bound."""
    remainder: int = 0
    """The significant digits as an integer, times ten, modulo the steps."""
    min_exponents: tuple[int | None, ...] = ()
    """For each step, the lowest exponent that makes the number a multiple of it, if any does."""


class _ExponentState(NamedTuple):
    """An integer from `lowest` to `highest` is left to read, with a sign or in `digits` digits."""

    part: Literal["sign", "unsigned", "digits"]
    lowest: int
    highest: int
    digits: int = 0


_ScientificState = _MantissaState | _ExponentState
_Transitions = Iterator[tuple[ir.Expr, _ScientificState | None]]


def _split_significand(value: Fraction) -> tuple[str, int]:
    """Returns the significant digits of a positive number, and the power of ten of the first."""
    whole, fraction = split_decimal(value)
    digits = (whole + fraction).lstrip("0")
    return digits.rstrip("0"), len(digits) - len(fraction) - 1


@dataclass(frozen=True)
class _ScientificAutomaton:
    low: NumberBound
    high: NumberBound | None
    steps: tuple[Fraction, ...]
    """The number is a multiple of the first step if `has_step`, and of none of the other steps."""
    has_step: bool
    max_digits: int

    def transitions(self, state: _ScientificState) -> _Transitions:
        if isinstance(state, _ExponentState):
            yield from _exponent_transitions(state)
            return
        targets: dict[_MantissaState, str] = defaultdict(str)
        for digit in range(10):
            if target := self._after_digit(state, digit):
                targets[target] += str(digit)
        for target, digits in targets.items():
            yield ir.seq(char_class(digits), ir.Tick()), target
        if state.part == "whole":
            yield char_class("."), state._replace(part="point")
        if state.part in ("whole", "fraction"):
            lowest, highest = self._get_exponent_range(state)
            if lowest <= highest:
                yield char_class("eE"), _ExponentState("sign", lowest, highest)

    def _after_digit(self, state: _MantissaState, digit: int) -> _MantissaState | None:
        is_whole = state.part in ("start", "whole")
        if state.part == "whole" and (not state.length or state.power + 1 == self._whole_digits):
            return None
        power = state.power + (state.part == "whole") - (not is_whole and not state.length)
        state = state._replace(part="whole" if is_whole else "fraction", power=power)
        if not state.length and not digit:
            return state if power >= -_MAX_LEADING_ZEROS else None
        if self.steps and state.length == self.max_digits:
            return None
        at, low, high = state.length, self._low[0], self._high[0]
        vs_low = state.vs_low or _sign(digit - int(low[at : at + 1] or 0))
        vs_high = state.vs_high or _sign(digit - int(high[at : at + 1] or 0))
        if not vs_low and at + 1 >= len(low):  # equal to the inclusive bound counts as above it
            vs_low = 1
        cap = max(1, 0 if vs_low else len(low), 0 if vs_high else len(high))
        length = at + 1 if self.steps else min(at + 1, cap)
        remainder = state.remainder + digit
        if digit:
            last = power - at  # the power of ten of this digit
            shifts = (_find_shift_to_multiple(remainder, *unit) for unit in self._units)
            lowest = tuple(None if shift is None else shift - last for shift in shifts)
        else:  # a zero after the point changes nothing, and one before it multiplies by ten
            lowest = tuple(it if it is None else it - is_whole for it in state.min_exponents)
        is_full = bool(self.steps) and length == self.max_digits
        remainder = 0 if is_full else remainder * 10 % self._modulus
        return _MantissaState(state.part, power, length, vs_low, vs_high, remainder, lowest)

    def _get_exponent_range(self, state: _MantissaState) -> tuple[int, int]:
        """Returns the lowest and the highest exponent that may follow a mantissa."""
        nothing, widest = (1, 0), 10**_MAX_EXPONENT_DIGITS - 1
        if not state.length:
            is_allowed = self.low == NumberBound(Fraction(0)) and len(self.steps) == self.has_step
            return (-widest, widest) if is_allowed else nothing
        lowest = self._low[1] + (state.vs_low <= 0) - state.power
        highest = self._high[1] - (state.vs_high > 0) - state.power
        for index, exponent in enumerate(state.min_exponents):
            if self.has_step and index == 0:
                if exponent is None:
                    return nothing
                lowest = max(lowest, exponent)
            elif exponent is not None:
                highest = min(highest, exponent - 1)
        return max(lowest, -widest), min(highest, widest)

    @cached_property
    def _low(self) -> tuple[str, int]:
        return _split_significand(max(self.low.value, Fraction(10) ** _MIN_POWER))

    @cached_property
    def _high(self) -> tuple[str, int]:
        if self.high is None:  # any mantissa compares above "", which lowers the power by one
            return "", _MAX_POWER + 1
        return _split_significand(self.high.value) if self.high.value else ("", _MIN_POWER)

    @cached_property
    def _whole_digits(self) -> int:
        return max(_DEFAULT_WHOLE_DIGITS, min(self._high[1] + 1, _MAX_WHOLE_DIGITS))

    @cached_property
    def _units(self) -> list[tuple[int, int]]:
        """Each step as an integer that does not end in 0, times a power of ten."""
        significant = map(_split_significand, self.steps)
        return [(int(digits), power - len(digits) + 1) for digits, power in significant]

    @cached_property
    def _modulus(self) -> int:
        return math.lcm(*(unit for unit, _ in self._units))


def _find_shift_to_multiple(number: int, unit: int, power: int) -> int | None:
    """Returns the lowest n for which `number * 10**n` is a multiple of `unit * 10**power`, if any.

    `number` does not end in 0.
    """
    missing = unit // math.gcd(number, unit)
    is_reached = pow(10, missing.bit_length(), missing) == 0
    return power + count_decimal_places(Fraction(1, missing)) if is_reached else None


def _exponent_transitions(state: _ExponentState) -> _Transitions:
    part, lowest, highest, digits = state
    if part == "sign":
        if highest >= 0:
            yield ir.optional(char_class("+")), _ExponentState("unsigned", max(lowest, 0), highest)
        if lowest <= 0:
            yield char_class("-"), _ExponentState("unsigned", max(-highest, 0), -lowest)
    elif part == "unsigned":
        for width in range(1, _MAX_EXPONENT_DIGITS + 1):
            if lowest < 10**width:
                yield ir.EMPTY, _ExponentState("digits", lowest, min(highest, 10**width - 1), width)
    elif not digits:
        yield ir.EMPTY, None
    else:
        unit = 10 ** (digits - 1)
        targets: dict[_ExponentState, str] = defaultdict(str)
        for digit in range(lowest // unit, highest // unit + 1):
            rest = max(lowest - digit * unit, 0), min(highest - digit * unit, unit - 1)
            targets[_ExponentState("digits", *rest, digits - 1)] += str(digit)
        yield from ((char_class(letters), target) for target, letters in targets.items())


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
