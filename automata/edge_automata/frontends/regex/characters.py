"""Parses the parts of a regex that match one character: escapes and bracketed classes."""

import re

from edge_automata.frontends.regex.dialects import CharMode, Dialect
from edge_automata.frontends.regex.scanner import PatternScanner, make_error
from edge_automata.frontends.regex.unicode import get_property_ranges
from edge_automata.ranges import SCALARS, Ranges, complement, intersect, merge

BACK_REFERENCE = "a back-reference cannot be enforced; list the alternatives instead"

_CONTROLS = {"t": 0x09, "n": 0x0A, "v": 0x0B, "f": 0x0C, "r": 0x0D}
_REMEDIES = {
    "0": "write an octal code as \\xHH",
    "c": "write \\c with a letter, as in \\cJ",
    "h": "write [ \\t] for a space or tab, or [0-9a-fA-F] for a hex digit",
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


def expand_member(member: int | Ranges, mode: CharMode) -> Ranges:
    """Returns the characters that a code point or an escape's set matches. Surrogates never do."""
    if isinstance(member, int):
        return _expand_literals(((member, member),), mode)
    return member


def read_escape(scanner: PatternScanner, mode: CharMode) -> int | Ranges:
    r"""Parses what follows a backslash. Returns a code point, or ranges for a class like `\w`."""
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
        ranges = get_property_ranges(found[2])
        if ranges is None:
            raise make_error(
                start,
                f"{found[2]!r} is not a Unicode property in ECMA-262; names are case-sensitive, "
                "as in \\p{Lu}, \\p{Alphabetic} and \\p{Script=Greek}",
            )
        return mode.expand_property(ranges, negated=found[1] == "P")

    letter = scanner.next()
    if not letter:
        raise make_error(start, "the pattern ends in a backslash; write \\\\ for a literal one")
    if letter in "dDsSwW":
        return mode.expand_shorthand(letter)
    if letter in "<>" and mode.dialect is Dialect.RUST:
        reason = (
            f"Pydantic's releases disagree on \\{letter}; write {letter}, or \\b for a boundary"
        )
        raise make_error(start, reason)
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if letter in "123456789k":
        raise make_error(start, BACK_REFERENCE)
    if letter.isascii() and letter.isalnum():
        remedy = _REMEDIES.get(letter, "remove the backslash, or write out what it stands for")
        raise make_error(start, f"\\{letter} is not a valid escape in ECMA-262; {remedy}")
    return ord(letter)


def read_class(scanner: PatternScanner, mode: CharMode) -> Ranges:
    """Parses what follows an opening bracket, and returns the characters of the class."""
    start = scanner.at - 1
    _refuse_other_dialects(scanner.pattern, start)
    negated = scanner.take("^")
    mode = mode.negated if negated else mode
    members: set[int | Ranges] = set()
    spans: set[tuple[int, int]] = set()
    while not scanner.take("]"):
        if scanner.done:
            raise make_error(start, "this class is never closed; add ], or write \\[ for a bracket")
        low_at = scanner.at
        low = _read_member(scanner, mode)
        _refuse_set_operation(scanner, mode)
        if scanner.sees("-]") or not scanner.take("-") or scanner.done:
            members.add(low)
            continue
        high = _read_member(scanner, mode)
        if not isinstance(low, int) or not isinstance(high, int):
            members.update((low, ord("-"), high))  # Annex B: [\w-.] includes a hyphen
        elif low <= high:
            spans.add((low, high))
        else:
            raise make_error(low_at, "this range is backwards; swap its ends, or write \\-")
    spans.update((member, member) for member in members if isinstance(member, int))
    escaped = (span for member in members if not isinstance(member, int) for span in member)
    ranges = merge([*_expand_literals(merge(spans), mode), *escaped])
    return complement(ranges) if negated else ranges


def _expand_literals(ranges: Ranges, mode: CharMode) -> Ranges:
    return mode.apply_case(intersect(ranges, SCALARS))


def _read_member(scanner: PatternScanner, mode: CharMode) -> int | Ranges:
    _refuse_other_dialects(scanner.pattern, scanner.at)
    _refuse_set_operation(scanner, mode)
    if scanner.take("\\b"):
        return 0x08
    char = scanner.next()
    return read_escape(scanner, mode) if char == "\\" else ord(char)


def _refuse_set_operation(scanner: PatternScanner, mode: CharMode) -> None:
    """Rejects Rust's nested and combined classes, whose operators ECMA-262 reads as literals."""
    if mode.dialect is Dialect.RUST:
        _refuse_other_dialects(scanner.pattern, scanner.at)
        if found := _SET_OPERATION.match(scanner.pattern, scanner.at):
            reason = f"{found[0]} within a class combines classes, which is not supported"
            raise make_error(scanner.at, f"{reason}; list the ranges, or escape the character")


def _refuse_other_dialects(pattern: str, at: int) -> None:
    if found := _POSIX_CLASS.match(pattern, at):
        raise make_error(at, f"ECMA-262 has no POSIX class {found[0]}; write ranges or \\p{{...}}")
    if pattern.startswith("&&[", at):
        raise make_error(at, "ECMA-262 does not intersect classes with &&; write (?=[...])[...]")
