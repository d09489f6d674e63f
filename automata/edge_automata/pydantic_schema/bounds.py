"""Patterns for strings that spell a number, a date, a time or a duration within bounds.

JSON Schema bounds only numbers. Two texts of the same layout compare as their first differing
digits do, so a bound on a string is a lookahead that refuses each way of starting too low or high.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"Y": 365 * 86_400, "W": 7 * 86_400, "D": 86_400, "H": 3_600, "M": 60, "S": 1}
"""In seconds, as Pydantic counts them."""


class Bound(NamedTuple):
    value: Decimal
    strict: bool = False


def number_within(low: Bound | None, high: Bound | None) -> str:
    """A lookahead for a decimal with no exponent, plus sign or leading zero. It refuses -0."""
    sides = []
    if high is None or high.value >= 0:
        sides.append("(?!-)" + _magnitude(low if low and low.value >= 0 else None, high))
    if low is None or low.value < 0:
        least = high if high and high.value < 0 else Bound(Decimal(0), strict=True)
        sides.append("-" + _magnitude(least, low))
    return f"(?={'|'.join(sides)})" if sides else "(?!)"


def moment_within(bound: date | time, *, is_low: bool, strict: bool) -> str:
    """A lookahead for a date, time or datetime in ISO format that keeps one bound."""
    inward = 1 if is_low else -1

    def keeps(edge: date | time) -> str:
        text = edge.isoformat()
        text = text.rstrip("0") if "." in text else text
        return f"(?!{_below(text) if is_low else _above(text)})"

    if not isinstance(bound, datetime | time):
        return keeps(bound + inward * strict * timedelta(days=1))
    edge = bound if isinstance(bound, datetime) else datetime.combine(date(2000, 1, 2), bound)
    edge += inward * strict * _MICROSECOND
    wall = edge.replace(tzinfo=None)
    own = keeps(wall if isinstance(bound, datetime) else wall.time())
    if edge.utcoffset() is None:  # Pydantic then compares the clocks, whatever the text's zone
        return own
    same_zone = re.escape(edge.isoformat().removeprefix(wall.isoformat()))
    zone = "(?:[Zz]|[+-]00:00)" if edge.utcoffset() == timedelta(0) else same_zone
    ways = [f"{own}.*:..:[\\d.]+{zone}$", f"{own}[^:]*:..:[\\d.]+$"]
    if isinstance(bound, datetime) and date.min.year < edge.year < date.max.year:
        utc = edge.astimezone(timezone.utc).replace(tzinfo=None)
        # No zone is a whole day from UTC.
        ways += [f"{keeps(utc)}.*[Zz]$", keeps(utc + inward * timedelta(days=1))]
    return f"(?={'|'.join(ways)})"


def duration_within(low: timedelta, high: timedelta) -> str:
    """A pattern that holds an ISO 8601 duration within inclusive bounds.

    The first field may have any size, as in PT90M, and each later one stays below the unit before
    it. Months, which have no exact length, are left out.
    """
    least, most = low // _MICROSECOND, high // _MICROSECOND
    if high == timedelta.max and least in (0, 1):  # the usual bounds, at a fraction of the cost
        return r"P.*" if least == 0 else r"(?!.*\.\d{7})P.*[1-9].*"
    layouts = ("YDHMS", "WDHMS", "DHMS", "HMS", "MS", "S")
    signs = [("", max(least, 0), most), ("-", max(-most, 1), -least)]
    ways = [
        f"{sign}P{_fields(units, first, last)}"
        for sign, first, last in signs
        for units in layouts
        if first <= last
    ]
    return f"(?![^T]*M)(?:{'|'.join(ways) or '(?!)'})"


def _fields(units: str, least: int, most: int) -> str:
    """The fields in these units that add up to `least` to `most` microseconds."""
    unit, size = units[0], _UNITS[units[0]] * 10**6

    def field(first: int, last: int, scale: int = 0) -> str:
        within = _magnitude(*(Bound(Decimal(f"{end}e-{scale}")) for end in (first, last)))
        fraction = r"(?:\.\d+)?" if scale else ""
        return rf"(?:T?{within}(?:0|[1-9]\d*){fraction}{unit})" + "?" * (first == 0)

    if unit == "S":
        return field(least, most, scale=6)
    ways = [
        field(first, last) + _fields(units[1:], low, high)
        for first, last, low, high in _blocks(least, most, size)
    ]
    return f"(?:{'|'.join(ways)})"


def _blocks(least: int, most: int, size: int) -> Iterator[tuple[int, int, int, int]]:
    """A range as the first and last quotient by `size`, each with the first and last remainder."""
    (first, low), (last, high) = divmod(least, size), divmod(most, size)
    if first == last:
        yield first, last, low, high
        return
    if low:
        yield first, first, low, size - 1
        first += 1
    if high < size - 1:
        yield last, last, 0, high
        last -= 1
    if first <= last:
        yield first, last, 0, size - 1


def _magnitude(low: Bound | None, high: Bound | None) -> str:
    """Lookaheads for the digits of a number. The signs of the bounds are ignored."""
    looks = []
    if low:
        below, above = _sides(low.value)
        looks.append(f"(?={above})" if low.strict else f"(?!{below})" if low.value else "")
    if high:
        below, above = _sides(high.value)
        looks.append(f"(?={below})" if high.strict else f"(?!{above})")
    return "".join(looks)


def _sides(value: Decimal) -> tuple[str, str]:
    """The starts of the numbers whose magnitude is below that of `value`, and of those above."""
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    text = f"{whole}.{fraction}".rstrip("0").removesuffix(".")
    length = len(whole)
    shorter = rf"\d{{1,{length - 1}}}(?:\D|$)|" if length > 1 else ""
    below = rf"{shorter}(?!\d{{{length + 1}}})(?:{_below(text)})"
    return below, rf"\d{{{length + 1}}}|(?=\d{{{length}}})(?:{_above(text)})"


def _below(text: str) -> str:
    """The starts of the texts that are less. `text` has no zero at the end of a fraction."""
    starts = []
    point = text.find(".")
    for at, char in enumerate(text):
        if char in "123456789":
            starts.append(f"{_layout(text[:at])}[0-{int(char) - 1}]")
        if 0 <= point <= at != point + 1:  # the fraction ends early
            starts.append(rf"{_layout(text[:at])}(?:[^\d.]|$)")
    return "|".join(starts) or "(?!)"


def _above(text: str) -> str:
    starts = [
        f"{_layout(text[:at])}[{int(char) + 1}-9]"
        for at, char in enumerate(text)
        if char in "012345678"
    ]
    point = "" if "." in text else r"\."
    return "|".join([*starts, f"{_layout(text)}{point}0*[1-9]"])


def _layout(text: str) -> str:
    return text.replace(".", r"\.").replace("T", "[Tt]")
