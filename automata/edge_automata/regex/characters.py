"""The parts of a pattern that stand for one character: escapes and classes."""

import re

from edge_automata.ranges import SCALARS, Ranges, complement, intersect, merge
from edge_automata.regex.dialects import Dialect, Reading
from edge_automata.regex.scanner import Scanner, error_at
from edge_automata.regex.unicode import property_ranges

BACK_REFERENCE = "a back-reference is not regular, so it cannot be enforced; spell the cases out"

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
_SET_OPERATION = re.compile(r"\[|&&|--|~~")
_POSIX_CLASS = re.compile(
    r"\[:\^?(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]"
)


def matched_by(member: int | Ranges, reading: Reading) -> Ranges:
    """What a code point or an escape's set matches. No text holds a surrogate, so none matches."""
    if isinstance(member, int):
        return _literals(((member, member),), reading)
    return member


def read_escape(scanner: Scanner, reading: Reading) -> int | Ranges:
    """The code point that follows a backslash, or all that a set such as `\\w` matches."""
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
        return reading.of_property(ranges, negated=found[1] == "P")

    letter = scanner.next()
    if not letter:
        raise error_at(start, "the pattern ends in a backslash; write \\\\ for a literal one")
    if letter in "dDsSwW":
        return reading.shorthand(letter)
    if letter in "<>" and reading.dialect is Dialect.RUST:
        reason = (
            f"Pydantic's releases disagree on \\{letter}; write {letter}, or \\b for a boundary"
        )
        raise error_at(start, reason)
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if letter in "123456789k":
        raise error_at(start, BACK_REFERENCE)
    if letter.isascii() and letter.isalnum():
        remedy = _REMEDIES.get(letter, "drop the backslash, or spell out what it stands for")
        raise error_at(start, f"this \\{letter} is no escape of ECMA-262; {remedy}")
    return ord(letter)


def read_class(scanner: Scanner, reading: Reading) -> Ranges:
    """The set that follows an opening bracket."""
    start = scanner.at - 1
    _refuse_other_dialects(scanner.pattern, start)
    negated = scanner.take("^")
    reading = reading.negated if negated else reading
    members: set[int | Ranges] = set()
    spans: set[tuple[int, int]] = set()
    while not scanner.take("]"):
        if scanner.done:
            raise error_at(start, "this class is never closed; add ], or write \\[ for a bracket")
        low_at = scanner.at
        low = _read_member(scanner, reading)
        _refuse_set_operation(scanner, reading)
        if scanner.sees("-]") or not scanner.take("-") or scanner.done:
            members.add(low)
            continue
        high = _read_member(scanner, reading)
        if not isinstance(low, int) or not isinstance(high, int):
            members.update((low, ord("-"), high))  # Annex B: [\w-.] holds a hyphen
        elif low <= high:
            spans.add((low, high))
        else:
            raise error_at(low_at, "this range runs backwards; swap its ends, or write \\-")
    spans.update((member, member) for member in members if isinstance(member, int))
    escaped = (span for member in members if not isinstance(member, int) for span in member)
    ranges = merge([*_literals(merge(spans), reading), *escaped])
    return complement(ranges) if negated else ranges


def _literals(ranges: Ranges, reading: Reading) -> Ranges:
    return reading.cased(intersect(ranges, SCALARS))


def _read_member(scanner: Scanner, reading: Reading) -> int | Ranges:
    _refuse_other_dialects(scanner.pattern, scanner.at)
    _refuse_set_operation(scanner, reading)
    if scanner.take("\\b"):
        return 0x08
    char = scanner.next()
    return read_escape(scanner, reading) if char == "\\" else ord(char)


def _refuse_set_operation(scanner: Scanner, reading: Reading) -> None:
    """Rust nests and combines classes, where ECMA-262 would read the signs as members."""
    if reading.dialect is Dialect.RUST:
        _refuse_other_dialects(scanner.pattern, scanner.at)
        if found := _SET_OPERATION.match(scanner.pattern, scanner.at):
            reason = f"{found[0]} within a class combines classes, which is not supported"
            raise error_at(scanner.at, f"{reason}; list the ranges, or escape the character")


def _refuse_other_dialects(pattern: str, at: int) -> None:
    if found := _POSIX_CLASS.match(pattern, at):
        raise error_at(at, f"ECMA-262 has no POSIX class {found[0]}; write ranges or \\p{{...}}")
    if pattern.startswith("&&[", at):
        raise error_at(at, "ECMA-262 does not intersect classes with &&; write (?=[...])[...]")
