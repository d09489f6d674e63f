"""The cases for scalar instances: `null` and the booleans, numbers, and strings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar, TypeVar

from edge_automata import ir
from edge_automata.frontends.json_schema.document.formats import StringLanguage
from edge_automata.frontends.json_schema.document.slots import SlotConstraint
from edge_automata.fsm.conversion import build_minimal_dfa

T = TypeVar("T")


def concat_unique(first: tuple[T, ...], second: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def min_upper_bound(first: int | None, second: int | None) -> int | None:
    """Returns the lower of two upper bounds. None means unbounded."""
    return second if first is None else first if second is None else min(first, second)


def _intersect_values(
    first: frozenset[T] | None, second: frozenset[T] | None
) -> frozenset[T] | None:
    """Returns the intersection of two sets. None means all values."""
    return second if first is None else first if second is None else first & second


@dataclass(frozen=True)
class LiteralCase:
    """`null`, `true` or `false`. Each is a kind of its own, and `kind` is its JSON text."""

    kind: str

    def intersect(self, other: LiteralCase) -> LiteralCase | None:
        return self

    def complement(self) -> Iterator[LiteralCase]:
        return iter(())


@dataclass(frozen=True)
class NumberBound:
    """A minimum or a maximum, which is exclusive if `strict`."""

    value: Fraction
    strict: bool = False

    @property
    def opposite(self) -> NumberBound:
        return NumberBound(self.value, not self.strict)


@dataclass(frozen=True)
class NumberCase:
    kind: ClassVar[str] = "number"

    values: frozenset[Fraction] | None = None
    """The values of an `enum`. If set, only `integer` and `as_float` also apply."""
    low: NumberBound | None = None
    high: NumberBound | None = None
    integer: bool = False
    """Whether the number has no fraction part. Draft 4 does not count 1.0 as an integer."""
    multiple_of: Fraction | None = None
    not_multiple_of: tuple[Fraction, ...] = ()
    """Negated `multipleOf` values."""
    as_float: bool = False
    """Whether the schema gives `values` as floats, so that a whole one may end in `.0`."""
    multiple_of_place: str = field(default="", compare=False)

    @property
    def divisor(self) -> Fraction | None:
        """The number that every value is a multiple of, given `multiple_of` and `integer`."""
        if self.integer:
            return _least_common_multiple(self.multiple_of, Fraction(1))
        return self.multiple_of

    @property
    def mirrored(self) -> NumberCase:
        """The case with the sign of every value flipped."""
        if self.values is not None:
            return replace(self, values=frozenset(-value for value in self.values))
        low, high = (end and NumberBound(-end.value, end.strict) for end in (self.high, self.low))
        return replace(self, low=low, high=high)

    def accepts(self, value: Fraction) -> bool:
        low, high, divisor = self.low, self.high, self.divisor
        return (
            (low is None or value > low.value or (value == low.value and not low.strict))
            and (high is None or value < high.value or (value == high.value and not high.strict))
            and (divisor is None or value % divisor == 0)
            and all(value % each for each in self.not_multiple_of)
        )

    def find_multiples(self, divisor: Fraction) -> tuple[int | None, int | None]:
        """Returns the least and greatest n with `n * divisor` in bounds. None means unbounded."""
        first = last = None
        if low := self.low:
            first = low.value // divisor + 1 if low.strict else math.ceil(low.value / divisor)
        if high := self.high:
            last = math.ceil(high.value / divisor) - 1 if high.strict else high.value // divisor
        return first, last

    def intersect(self, other: NumberCase) -> NumberCase | None:
        lows = [bound for bound in (self.low, other.low) if bound]
        highs = [bound for bound in (self.high, other.high) if bound]
        both = NumberCase(
            low=max(lows, key=lambda bound: (bound.value, bound.strict), default=None),
            high=min(highs, key=lambda bound: (bound.value, not bound.strict), default=None),
            integer=self.integer or other.integer,
            multiple_of=_least_common_multiple(self.multiple_of, other.multiple_of),
            not_multiple_of=concat_unique(self.not_multiple_of, other.not_multiple_of),
            as_float=self.as_float or other.as_float,
            multiple_of_place=self.multiple_of_place or other.multiple_of_place,
        )
        values = _intersect_values(self.values, other.values)
        if values is None and both.low and both.high and both.low.value >= both.high.value:
            values, both = frozenset([both.low.value]), replace(both, as_float=True)
        if values is not None:
            values = frozenset(filter(both.accepts, values))
            return (
                NumberCase(values, integer=both.integer, as_float=both.as_float) if values else None
            )
        if divisor := both.divisor:
            first, last = both.find_multiples(divisor)
            if first is not None and last is not None and first > last:
                return None
            if any(divisor % each == 0 for each in both.not_multiple_of):
                return None
        return both

    def complement(self) -> Iterator[NumberCase]:
        if self.values is not None:
            ends = [None, *(NumberBound(value, strict=True) for value in sorted(self.values)), None]
            yield from (NumberCase(low=low, high=high) for low, high in pairwise(ends))
        if self.low:
            yield NumberCase(high=self.low.opposite)
        if self.high:
            yield NumberCase(low=self.high.opposite)
        if divisor := self.divisor:
            yield NumberCase(not_multiple_of=(divisor,), multiple_of_place=self.multiple_of_place)
        for each in self.not_multiple_of:
            yield NumberCase(multiple_of=each, multiple_of_place=self.multiple_of_place)


def _least_common_multiple(first: Fraction | None, second: Fraction | None) -> Fraction | None:
    if first is None or second is None:
        return first or second
    return Fraction(
        math.lcm(first.numerator, second.numerator), math.gcd(first.denominator, second.denominator)
    )


@dataclass(frozen=True)
class StringCase:
    kind: ClassVar[str] = "string"

    values: frozenset[str] | None = None
    """The values of an `enum`. If set, no other field applies."""
    min_length: int = 0
    max_length: int | None = None
    languages: tuple[tuple[StringLanguage, bool], ...] = ()
    """Each pattern or format, with True if the string must match it and False if it must not."""
    excluded: frozenset[str] = frozenset()
    slots: tuple[SlotConstraint, ...] = ()

    @property
    def expressions(self) -> tuple[ir.Expr, ...]:
        return tuple(each.inside if inside else each.outside for each, inside in self.languages)

    @property
    def place(self) -> str:
        return self.languages[-1][0].place if self.languages else ""

    @property
    def lenient_max_length(self) -> int | None:
        """`max_length`, or the format's lenient limit if a format has set `max_length`."""
        own = (it for it, inside in self.languages if inside and it.max_length == self.max_length)
        return next((it.lenient_max_length for it in own), self.max_length)

    def accepts(self, text: str) -> bool:
        return (
            self.min_length <= len(text)
            and (self.max_length is None or len(text) <= self.max_length)
            and text not in self.excluded
            and all(build_minimal_dfa(expr, self.place).matches(text) for expr in self.expressions)
        )

    def intersect(self, other: StringCase) -> StringCase | None:
        values = _intersect_values(self.values, other.values)
        if values is not None:
            for side in (self, other):
                if side.values is None and side != _ANY_STRING:
                    values = frozenset(filter(side.accepts, values))
            if values and (slots := self.slots or other.slots):
                # A language and not `values`, since a request may supply only some of them.
                return StringCase(languages=((_build_enum_language(values), True),), slots=slots)
            return StringCase(values) if values else None
        both = replace(
            self,
            min_length=max(self.min_length, other.min_length),
            max_length=min_upper_bound(self.max_length, other.max_length),
            languages=concat_unique(self.languages, other.languages),
            excluded=self.excluded | other.excluded,
            slots=concat_unique(self.slots, other.slots),
        )
        if both.max_length is not None and both.min_length > both.max_length:
            return None
        if any(slot.opposite in both.slots for slot in both.slots):
            return None
        contradicts = any((each, not inside) in both.languages for each, inside in both.languages)
        return None if contradicts else both

    def complement(self) -> Iterator[StringCase]:
        if self.values is not None:
            yield StringCase(excluded=self.values)
        if self.min_length:
            yield StringCase(max_length=self.min_length - 1)
        if self.lenient_max_length is not None:
            yield StringCase(min_length=self.lenient_max_length + 1)
        for each, inside in self.languages:
            yield StringCase(languages=((each, not inside),))
        if self.excluded:
            yield StringCase(self.excluded)
        for slot in self.slots:
            yield StringCase(slots=(slot.opposite,))


@lru_cache(maxsize=256)
def _build_enum_language(values: frozenset[str]) -> StringLanguage:
    listed = ir.Alt(tuple(map(ir.Text, sorted(values))))
    return StringLanguage(listed, ir.Complement(listed), "")


_ANY_STRING = StringCase()
