"""The digits of a magnitude between two bounds, read left to right with its remainder."""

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
from edge_automata.schema.lower.strings import chars
from edge_automata.schema.scalars import Bound

DIGIT = chars("0123456789")


def places(value: Fraction) -> int:
    """How many digits a terminating decimal has after its point."""
    count = 0
    while 10**count % value.denominator:
        count += 1
    return count


def decimal(value: Fraction) -> tuple[str, str]:
    """The digits before and after the point."""
    count = places(value)
    digits = str(int(value * 10**count)).zfill(count + 1)
    return digits[: len(digits) - count], digits[len(digits) - count :]


class _State(NamedTuple):
    after_point: bool
    length: int
    """The digits read on this side of the point, up to where their number stops mattering."""
    to_low: int
    to_high: int
    """The sign of the comparison of those digits with as many of a bound's."""
    remainder: int | None
    """None once a digit is finer than every step."""
    is_zero: bool = False
    """The whole part is 0, so no digit may follow in it."""
    near: str = ""
    """The fraction digit, 0 or 9, that would keep the number too near a whole one for a float."""
    room: int = 0
    """How many more digits a float surely tells apart. Kept only where `near` may be needed."""


@dataclass(frozen=True)
class Digits:
    """Only a `low` of 0 may be strict. Ticks count whole digits, and the zeros that lead to it."""

    low: Bound
    high: Bound | None
    with_point: bool
    step: Fraction | None
    off_steps: tuple[Fraction, ...]
    ticks: bool = False

    @property
    def is_endless(self) -> bool:
        return self.high is None or self.low.strict

    @property
    def start(self) -> _State:
        room = sys.float_info.dig if self._shuns_whole else 0
        return _State(False, 0, 0, 0 if self.high else -1, 0, room=room)

    def moves(self, state: _State) -> Iterator[tuple[ir.Expr, _State | None]]:
        targets: dict[_State, str] = defaultdict(str)
        for digit in "0123456789":
            target = (self._fraction if state.after_point else self._whole)(state, digit)
            if target:
                targets[target] += digit
        for target, digits in targets.items():
            leading_zero = self.low.strict and target.to_low == 0
            ticks = self.ticks and (leading_zero if state.after_point else not target.is_zero)
            yield ir.seq(chars(digits), ir.Tick()) if ticks else chars(digits), target
        if state.length and state.after_point:
            if self._may_end(state):
                yield ir.EMPTY, None
        elif state.length and (pointed := self._point(state)):
            if self.with_point:
                yield ir.Text("."), pointed
            elif self._may_end(pointed):
                yield ir.EMPTY, None

    def _whole(self, state: _State, digit: str) -> _State | None:
        low, high = self._low[0], self._high[0]
        at = state.length
        if state.is_zero or (self.high and at >= len(high)):
            return None
        return _State(
            False,
            at + 1 if self.high else min(at + 1, len(low) + 1),
            1 if at >= len(low) else state.to_low or _compare(digit, low[at]),
            state.to_high or _compare(digit, high[at]),
            self._reduced((state.remainder or 0) * 10 + int(digit)),
            is_zero=at == 0 and digit == "0",
            room=max(state.room - 1, 0),
        )

    def _reduced(self, number: int) -> int:
        """Its remainder, or the first one met that the same digits would make a multiple.

        The shortest such digits settle all longer ones, so a step of 86,400 needs few states.
        """
        remainder = number % self._whole_modulus
        if self._scale or self.off_steps:
            return remainder
        shift = 1
        while (ending := -remainder * shift % self._modulus) >= shift:
            shift *= 10
        return self._by_ending.setdefault((shift, ending), remainder)

    def _point(self, state: _State) -> _State | None:
        to_low = _compare(state.length, len(self._low[0])) or state.to_low
        to_high = state.to_high if state.length == len(self._high[0]) else -1
        if to_low < 0 or to_high > 0:
            return None
        remainder = (state.remainder or 0) * 10**self._scale % self._modulus
        near = ("9" if state.is_zero else "09") if self._shuns_whole else ""
        return _State(True, 0, to_low, to_high, remainder, near=near, room=state.room)

    def _fraction(self, state: _State, digit: str) -> _State | None:
        low, high = self._low[1], self._high[1]
        at = state.length
        to_low = state.to_low or _compare(digit, low[at : at + 1] or "0")
        to_high = state.to_high or _compare(digit, high[at : at + 1] or "0")
        remainder = state.remainder
        if remainder is not None and at < self._scale:
            remainder = (remainder + int(digit) * 10 ** (self._scale - at - 1)) % self._modulus
        elif digit != "0" and (self.step or self.off_steps):
            remainder = None
        if to_low < 0 or to_high > 0 or (self.step and remainder is None):
            return None
        if state.near and not state.room:
            return None
        near = digit if digit in state.near else ""
        horizon = max(1, self._scale, 0 if to_low else len(low), 0 if to_high else len(high))
        room = state.room - 1 if near else 0
        return _State(True, min(at + 1, horizon), to_low, to_high, remainder, False, near, room)

    def _may_end(self, state: _State) -> bool:
        if state.to_low == 0 and (self.low.strict or state.length < len(self._low[1])):
            return False
        if state.remainder is None:
            return True
        value = Fraction(state.remainder, 10**self._scale)
        return not (self.step and value % self.step) and all(value % off for off in self.off_steps)

    @cached_property
    def _by_ending(self) -> dict[tuple[int, int], int]:
        return {}

    @cached_property
    def _shuns_whole(self) -> bool:
        return self.with_point and any(1 % off == 0 for off in self.off_steps)

    @cached_property
    def _low(self) -> tuple[str, str]:
        return decimal(self.low.value)

    @cached_property
    def _high(self) -> tuple[str, str]:
        return decimal(self.high.value) if self.high else ("", "")

    @cached_property
    def _scale(self) -> int:
        """Remainders after the point are in units of this many decimal places."""
        return max((places(step) for step in (self.step, *self.off_steps) if step), default=0)

    @cached_property
    def _modulus(self) -> int:
        steps = (step for step in (self.step, *self.off_steps) if step)
        return math.lcm(*(int(step * 10**self._scale) for step in steps))

    @cached_property
    def _whole_modulus(self) -> int:
        return self._modulus // math.gcd(self._modulus, 10**self._scale)


def _compare(first: str | int, second: str | int) -> int:
    return (int(first) > int(second)) - (int(first) < int(second))
