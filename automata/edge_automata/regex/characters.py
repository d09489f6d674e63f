"""The parts of a pattern that stand for one character: escapes and classes."""

import re

from edge_automata.ranges import SCALARS, Ranges, complement, intersect, merge
from edge_automata.regex.scanner import Scanner, error_at
from edge_automata.regex.unicode import property_ranges, with_other_cases

NOT_LINE_END = complement(((0x0A, 0x0A), (0x0D, 0x0D), (0x2028, 0x2029)))
BACK_REFERENCE = "a back-reference is not regular, so it cannot be enforced; spell the cases out"

_DIGIT: Ranges = ((0x30, 0x39),)
_WORD: Ranges = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_SPACE = merge(
    [(0x09, 0x0D), (0x2000, 0x200A), (0x2028, 0x2029)]
    + [(point, point) for point in (0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)]
)
_CONTROLS = {"t": 0x09, "n": 0x0A, "v": 0x0B, "f": 0x0C, "r": 0x0D}
_REMEDIES = {
    "0": "write an octal code as \\xHH",
    "c": "write \\c with a letter, as in \\cJ",
    "h": "write [ \\t] for a blank or [0-9a-fA-F] for a hex digit",
    "p": "write a property as \\p{Letter}",
    "P": "write a property as \\P{Letter}",
    "Q": "escape each special character",
    "u": "write \\uHHHH, or \\u{H} up to 10FFFF",
    "U": "write \\u{H}",
    "x": "write \\xHH, or \\u{H} for a larger code",
    "Z": "write $ for the end of the text",
}

_PAIR = re.compile(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_HEX = re.compile(
    r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{0*((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}"
)
_NUL = re.compile(r"0(?![0-9])")
_CONTROL_LETTER = re.compile(r"c([a-zA-Z])")
_PROPERTY = re.compile(r"([pP])\{([^}]{1,80})\}")
_POSIX_CLASS = re.compile(
    r"\[:\^?(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]"
)


def word_characters(ignore_case: bool) -> Ranges:
    """`\\w`. Without regard to case it gains the long s and the Kelvin sign."""
    return with_other_cases(_WORD) if ignore_case else _WORD


def matched_by(member: int | Ranges, ignore_case: bool) -> Ranges:
    """What a code point or a set matches. A surrogate matches nothing: no text holds one."""
    ranges = intersect(_as_ranges(member), SCALARS)
    return with_other_cases(ranges) if ignore_case else ranges


def read_escape(scanner: Scanner, ignore_case: bool) -> int | Ranges:
    """The code point or set that follows a backslash."""
    start = scanner.at - 1
    if found := scanner.scan(_PAIR):
        return 0x10000 + ((int(found[1], 16) & 0x3FF) << 10 | int(found[2], 16) & 0x3FF)
    if found := scanner.scan(_HEX):
        return int(found[1] or found[2] or found[3], 16)
    if scanner.scan(_NUL):
        return 0
    if found := scanner.scan(_CONTROL_LETTER):
        return ord(found[1]) % 32
    if found := scanner.scan(_PROPERTY):
        ranges = property_ranges(found[2])
        if ranges is None:
            raise error_at(
                start,
                f"{found[2]!r} is no Unicode property of ECMA-262; names are case-sensitive, "
                "as in \\p{Lu}, \\p{Alphabetic} and \\p{Script=Greek}",
            )
        return ranges if found[1] == "p" else complement(ranges)

    letter = scanner.next()
    if not letter:
        raise error_at(start, "the pattern ends in a backslash; write \\\\ for a literal one")
    if letter in "dDsSwW":
        ranges = {"d": _DIGIT, "s": _SPACE}.get(letter.lower()) or word_characters(ignore_case)
        return ranges if letter.islower() else complement(ranges)
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if letter in "123456789k":
        raise error_at(start, BACK_REFERENCE)
    if letter.isascii() and letter.isalnum():
        remedy = _REMEDIES.get(letter, "drop the backslash, or spell out what it stands for")
        raise error_at(start, f"this \\{letter} is no escape of ECMA-262; {remedy}")
    return ord(letter)


def read_class(scanner: Scanner, ignore_case: bool) -> Ranges:
    """The set that follows an opening bracket."""
    start = scanner.at - 1
    _refuse_other_dialects(scanner.pattern, start)
    negated = scanner.take("^")
    members: set[int | Ranges] = set()
    while not scanner.take("]"):
        if scanner.done:
            raise error_at(start, "this class is never closed; add ], or write \\[ for a bracket")
        low_at = scanner.at
        low = _read_member(scanner, ignore_case)
        if scanner.sees("-]") or not scanner.take("-") or scanner.done:
            members.add(low)
            continue
        high = _read_member(scanner, ignore_case)
        if not isinstance(low, int) or not isinstance(high, int):
            members.update((low, ord("-"), high))  # Annex B: [\w-.] holds a hyphen
        elif low <= high:
            members.add(((low, high),))
        else:
            raise error_at(low_at, "this range runs backwards; swap its ends, or write \\-")
    ranges = matched_by(merge(r for member in members for r in _as_ranges(member)), ignore_case)
    return complement(ranges) if negated else ranges


def _read_member(scanner: Scanner, ignore_case: bool) -> int | Ranges:
    _refuse_other_dialects(scanner.pattern, scanner.at)
    if scanner.take("\\b"):
        return 0x08
    char = scanner.next()
    return read_escape(scanner, ignore_case) if char == "\\" else ord(char)


def _refuse_other_dialects(pattern: str, at: int) -> None:
    if found := _POSIX_CLASS.match(pattern, at):
        raise error_at(at, f"ECMA-262 has no POSIX class {found[0]}; write ranges or \\p{{...}}")
    if pattern.startswith("&&[", at):
        raise error_at(at, "ECMA-262 does not intersect classes with &&; write (?=[...])[...]")


def _as_ranges(member: int | Ranges) -> Ranges:
    return ((member, member),) if isinstance(member, int) else member
