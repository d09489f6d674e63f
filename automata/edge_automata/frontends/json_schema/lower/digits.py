"""An automaton for unsigned decimals between two bounds, optionally multiples of a step.

It reads digits from left to right, compares them with the digits of each bound, and keeps the
remainder. A step is a value of `multipleOf`. A tick increments the rule's counter.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from edge_automata import ir
from edge_automata.frontends.json_schema.formula.scalars import NumberBound
from edge_automata.frontends.json_schema.lower.strings import char_class

DIGIT = char_class("0123456789")


def count_decimal_places(value: Fraction) -> int:
    """Returns the number of digits that a terminating decimal has after its point."""
    count = 0
    while 10**count % value.denominator:
        count += 1
    return count


def split_decimal(value: Fraction) -> tuple[str, str]:
    """Returns the digits before and after the point."""
    count = count_decimal_places(value)
    digits = str(int(value * 10**count)).zfill(count + 1)
    return digits[: len(digits) - count], digits[len(digits) - count :]


class _DecimalState(NamedTuple):
    after_point: bool
    length: int
    """The number of digits read on this side of the point, capped where it stops mattering."""
    vs_low: int
    vs_high: int
    """-1, 0 or 1: how the digits so far compare with as many digits of each bound."""
    remainder: int | None
    """None after a nonzero digit that is beyond the last decimal place of every step."""
    is_zero: bool = False
    """Whether the integer part is 0, so that no digit may follow before the point."""
    near: str = ""
    """The next digits (0 or 9) that keep the number so near an integer that it may round to it."""
    precision_left: int = 0
    """How many more digits a float is sure to keep. Tracked only if integers are excluded."""


@dataclass(frozen=True)
class DecimalAutomaton:
    """The unsigned decimals from `low` to `high`. Only a `low` of 0 may be strict."""

    low: NumberBound
    high: NumberBound | None
    with_point: bool
    multiple_of: Fraction | None
    not_multiple_of: tuple[Fraction, ...]
    ticks: bool = False
    """Whether to tick on each integer digit, and on each leading zero of a nonzero fraction."""

    @property
    def is_unbounded(self) -> bool:
        return self.high is None or self.low.strict

    @property
    def start(self) -> _DecimalState:
        precision_left = sys.float_info.dig if self._excludes_integers else 0
        return _DecimalState(False, 0, 0, 0 if self.high else -1, 0, precision_left=precision_left)

    def transitions(self, state: _DecimalState) -> Iterator[tuple[ir.Expr, _DecimalState | None]]:
        targets: dict[_DecimalState, str] = defaultdict(str)
        for digit in "0123456789":
            target = (self._after_fraction_digit if state.after_point else self._after_whole_digit)(
                state, digit
            )
            if target:
                targets[target] += digit
        for target, digits in targets.items():
            leading_zero = self.low.strict and target.vs_low == 0
            ticks = self.ticks and (leading_zero if state.after_point else not target.is_zero)
            yield ir.seq(char_class(digits), ir.Tick()) if ticks else char_class(digits), target
        if state.length and state.after_point:
            if self._may_end(state):
                yield ir.EMPTY, None
        elif state.length and (at_point := self._after_point(state)):
            if self.with_point:
                yield ir.Text("."), at_point
            elif self._may_end(at_point):
                yield ir.EMPTY, None

    def _after_whole_digit(self, state: _DecimalState, digit: str) -> _DecimalState | None:
        low, high = self._low[0], self._high[0]
        at = state.length
        if state.is_zero or (self.high and at >= len(high)):
            return None
        return _DecimalState(
            False,
            at + 1 if self.high else min(at + 1, len(low) + 1),
            1 if at >= len(low) else state.vs_low or _compare(digit, low[at]),
            state.vs_high or _compare(digit, high[at]),
            self._reduce((state.remainder or 0) * 10 + int(digit)),
            is_zero=at == 0 and digit == "0",
            precision_left=max(state.precision_left - 1, 0),
        )

    def _reduce(self, number: int) -> int:
        """Returns the remainder of `number`, or an earlier remainder that is equivalent to it.

        Two remainders are equivalent if the same further digits make both a multiple. The shortest
        such digits determine all longer ones, so a step of 86,400 needs few states.
        """
        remainder = number % self._whole_modulus
        if self._scale or self.not_multiple_of:
            return remainder
        shift = 1
        while (ending := -remainder * shift % self._modulus) >= shift:
            shift *= 10
        return self._by_ending.setdefault((shift, ending), remainder)

    def _after_point(self, state: _DecimalState) -> _DecimalState | None:
        vs_low = _compare(state.length, len(self._low[0])) or state.vs_low
        vs_high = state.vs_high if state.length == len(self._high[0]) else -1
        if vs_low < 0 or vs_high > 0:
            return None
        remainder = (state.remainder or 0) * 10**self._scale % self._modulus
        near = ("9" if state.is_zero else "09") if self._excludes_integers else ""
        return _DecimalState(
            True, 0, vs_low, vs_high, remainder, near=near, precision_left=state.precision_left
        )

    def _after_fraction_digit(self, state: _DecimalState, digit: str) -> _DecimalState | None:
        low, high = self._low[1], self._high[1]
        at = state.length
        vs_low = state.vs_low or _compare(digit, low[at : at + 1] or "0")
        vs_high = state.vs_high or _compare(digit, high[at : at + 1] or "0")
        remainder = state.remainder
        if remainder is not None and at < self._scale:
            remainder = (remainder + int(digit) * 10 ** (self._scale - at - 1)) % self._modulus
        elif digit != "0" and (self.multiple_of or self.not_multiple_of):
            remainder = None
        if vs_low < 0 or vs_high > 0 or (self.multiple_of and remainder is None):
            return None
        if state.near and not state.precision_left:
            return None
        near = digit if digit in state.near else ""
        cap = max(1, self._scale, 0 if vs_low else len(low), 0 if vs_high else len(high))
        precision_left = state.precision_left - 1 if near else 0
        return _DecimalState(
            True, min(at + 1, cap), vs_low, vs_high, remainder, False, near, precision_left
        )

    def _may_end(self, state: _DecimalState) -> bool:
        if state.vs_low == 0 and (self.low.strict or state.length < len(self._low[1])):
            return False
        if state.remainder is None:
            return True
        value = Fraction(state.remainder, 10**self._scale)
        return not (self.multiple_of and value % self.multiple_of) and all(
            value % off for off in self.not_multiple_of
        )

    @cached_property
    def _by_ending(self) -> dict[tuple[int, int], int]:
        return {}

    @cached_property
    def _excludes_integers(self) -> bool:
        return self.with_point and any(1 % off == 0 for off in self.not_multiple_of)

    @cached_property
    def _low(self) -> tuple[str, str]:
        return split_decimal(self.low.value)

    @cached_property
    def _high(self) -> tuple[str, str]:
        return split_decimal(self.high.value) if self.high else ("", "")

    @cached_property
    def _scale(self) -> int:
        """Remainders after the point are in units of 10 to the power of minus this."""
        return max(
            (
                count_decimal_places(step)
                for step in (self.multiple_of, *self.not_multiple_of)
                if step
            ),
            default=0,
        )

    @cached_property
    def _modulus(self) -> int:
        steps = (step for step in (self.multiple_of, *self.not_multiple_of) if step)
        return math.lcm(*(int(step * 10**self._scale) for step in steps))

    @cached_property
    def _whole_modulus(self) -> int:
        return self._modulus // math.gcd(self._modulus, 10**self._scale)


def _compare(first: str | int, second: str | int) -> int:
    return (int(first) > int(second)) - (int(first) < int(second))
