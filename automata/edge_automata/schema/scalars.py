"""The cases that have no parts: null and the booleans, numbers, and strings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import ClassVar, TypeVar

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.schema.slots import Supply

T = TypeVar("T")


def joined(first: tuple[T, ...], second: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def tighter(first: int | None, second: int | None) -> int | None:
    """The lower of two upper bounds, where None is no bound."""
    return second if first is None else first if second is None else min(first, second)


def _shared(first: frozenset[T] | None, second: frozenset[T] | None) -> frozenset[T] | None:
    return second if first is None else first if second is None else first & second


@dataclass(frozen=True)
class Constant:
    """`null`, `true` or `false`. Each is a kind of its own."""

    kind: str

    def intersect(self, other: Constant) -> Constant | None:
        return self

    def complement(self) -> Iterator[Constant]:
        return iter(())


@dataclass(frozen=True)
class Bound:
    value: Fraction
    strict: bool = False

    @property
    def opposite(self) -> Bound:
        return Bound(self.value, not self.strict)


@dataclass(frozen=True)
class Numbers:
    kind: ClassVar[str] = "number"

    values: frozenset[Fraction] | None = None
    """If given, exactly these, and then only `integer` and `as_float` say anything more."""
    low: Bound | None = None
    high: Bound | None = None
    integer: bool = False
    """Written without a fraction, which is the one spelling that all drafts call an integer."""
    step: Fraction | None = None
    off_steps: tuple[Fraction, ...] = ()
    """What the number is no multiple of."""
    as_float: bool = False
    """The schema gives its listed values as floats, so a whole one may be written with `.0`."""
    step_place: str = field(default="", compare=False)

    @property
    def grid(self) -> Fraction | None:
        """What every number here is a multiple of."""
        return common_multiple(self.step, Fraction(1)) if self.integer else self.step

    @property
    def mirrored(self) -> Numbers:
        """The negatives of these numbers."""
        if self.values is not None:
            return replace(self, values=frozenset(-value for value in self.values))
        low, high = (end and Bound(-end.value, end.strict) for end in (self.high, self.low))
        return replace(self, low=low, high=high)

    def admits(self, value: Fraction) -> bool:
        low, high, grid = self.low, self.high, self.grid
        return (
            (low is None or value > low.value or (value == low.value and not low.strict))
            and (high is None or value < high.value or (value == high.value and not high.strict))
            and (grid is None or value % grid == 0)
            and all(value % step for step in self.off_steps)
        )

    def multiples(self, grid: Fraction) -> tuple[int | None, int | None]:
        """The first and the last multiple of `grid` within the bounds, in units of it."""
        first = last = None
        if low := self.low:
            first = low.value // grid + 1 if low.strict else math.ceil(low.value / grid)
        if high := self.high:
            last = math.ceil(high.value / grid) - 1 if high.strict else high.value // grid
        return first, last

    def intersect(self, other: Numbers) -> Numbers | None:
        lows = [bound for bound in (self.low, other.low) if bound]
        highs = [bound for bound in (self.high, other.high) if bound]
        both = Numbers(
            low=max(lows, key=lambda bound: (bound.value, bound.strict), default=None),
            high=min(highs, key=lambda bound: (bound.value, not bound.strict), default=None),
            integer=self.integer or other.integer,
            step=common_multiple(self.step, other.step),
            off_steps=joined(self.off_steps, other.off_steps),
            as_float=self.as_float or other.as_float,
            step_place=self.step_place or other.step_place,
        )
        values = _shared(self.values, other.values)
        if values is None and both.low and both.high and both.low.value >= both.high.value:
            values, both = frozenset([both.low.value]), replace(both, as_float=True)
        if values is not None:
            values = frozenset(filter(both.admits, values))
            return Numbers(values, integer=both.integer, as_float=both.as_float) if values else None
        if grid := both.grid:
            first, last = both.multiples(grid)
            if first is not None and last is not None and first > last:
                return None
            if any(grid % step == 0 for step in both.off_steps):
                return None
        return both

    def complement(self) -> Iterator[Numbers]:
        if self.values is not None:
            ends = [None, *(Bound(value, strict=True) for value in sorted(self.values)), None]
            yield from (Numbers(low=low, high=high) for low, high in pairwise(ends))
        if self.low:
            yield Numbers(high=self.low.opposite)
        if self.high:
            yield Numbers(low=self.high.opposite)
        if grid := self.grid:
            yield Numbers(off_steps=(grid,), step_place=self.step_place)
        for step in self.off_steps:
            yield Numbers(step=step, step_place=self.step_place)


def common_multiple(first: Fraction | None, second: Fraction | None) -> Fraction | None:
    if first is None or second is None:
        return first or second
    return Fraction(
        math.lcm(first.numerator, second.numerator), math.gcd(first.denominator, second.denominator)
    )


@dataclass(frozen=True, eq=False)
class Language:
    """A pattern or a format.

    Where a format cannot be told exactly, `inside` holds only texts that surely have it and
    `outside` only texts that surely do not, so that the format is sound under `not` too.
    """

    inside: ir.Expr
    outside: ir.Expr
    place: str
    longest: int | None = None
    """A bound on the length that comes with it, and that `Strings.most` enforces."""
    outside_above: int | None = None
    """The length above which a text fails that bound."""

    @cached_property
    def widened(self) -> Language:
        """The other way to err: each side takes the doubtful texts too."""
        if self.outside == ir.Complement(self.inside):
            return self
        inside, outside = ir.Complement(self.outside), ir.Complement(self.inside)
        return Language(inside, outside, self.place, self.outside_above, self.longest)


@dataclass(frozen=True)
class Strings:
    kind: ClassVar[str] = "string"

    values: frozenset[str] | None = None
    """If given, exactly these, and then no other field says anything."""
    least: int = 0
    most: int | None = None
    languages: tuple[tuple[Language, bool], ...] = ()
    """Each with whether the string is inside it."""
    excluded: frozenset[str] = frozenset()
    supplies: tuple[Supply, ...] = ()

    @property
    def expressions(self) -> tuple[ir.Expr, ...]:
        return tuple(each.inside if inside else each.outside for each, inside in self.languages)

    @property
    def place(self) -> str:
        return self.languages[-1][0].place if self.languages else ""

    @property
    def outside_above(self) -> int | None:
        """`most`, or the other side's view of it where a format has set it."""
        own = (it for it, inside in self.languages if inside and it.longest == self.most)
        return next((it.outside_above for it in own), self.most)

    def admits(self, text: str) -> bool:
        return (
            self.least <= len(text)
            and (self.most is None or len(text) <= self.most)
            and text not in self.excluded
            and all(minimal_dfa(expr, self.place).matches(text) for expr in self.expressions)
        )

    def intersect(self, other: Strings) -> Strings | None:
        values = _shared(self.values, other.values)
        if values is not None:
            for side in (self, other):
                if side.values is None and side != _ANY_STRING:
                    values = frozenset(filter(side.admits, values))
            if values and (supplies := self.supplies or other.supplies):
                # Not listed as values, since a request may supply only some of them.
                return Strings(languages=((_language_of(values), True),), supplies=supplies)
            return Strings(values) if values else None
        both = replace(
            self,
            least=max(self.least, other.least),
            most=tighter(self.most, other.most),
            languages=joined(self.languages, other.languages),
            excluded=self.excluded | other.excluded,
            supplies=joined(self.supplies, other.supplies),
        )
        if both.most is not None and both.least > both.most:
            return None
        if any(supply.opposite in both.supplies for supply in both.supplies):
            return None
        contradicts = any((each, not inside) in both.languages for each, inside in both.languages)
        return None if contradicts else both

    def complement(self) -> Iterator[Strings]:
        if self.values is not None:
            yield Strings(excluded=self.values)
        if self.least:
            yield Strings(most=self.least - 1)
        if self.outside_above is not None:
            yield Strings(least=self.outside_above + 1)
        for each, inside in self.languages:
            yield Strings(languages=((each, not inside),))
        if self.excluded:
            yield Strings(self.excluded)
        for supply in self.supplies:
            yield Strings(supplies=(supply.opposite,))


@lru_cache(maxsize=256)
def _language_of(values: frozenset[str]) -> Language:
    listed = ir.Alt(tuple(map(ir.Text, sorted(values))))
    return Language(listed, ir.Complement(listed), "")


_ANY_STRING = Strings()
