"""Parses the parts of a regex that match one character: escapes and bracketed classes."""

import re
import string
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from edge_automata.frontends.regex.dialects import CharMode, Dialect
from edge_automata.frontends.regex.scanner import PatternScanner, make_error
from edge_automata.frontends.regex.unicode import get_property_ranges
from edge_automata.limits import LIMITS
from edge_automata.ranges import SCALARS, Ranges, complement, from_chars, intersect, merge

BACK_REFERENCE = "a back-reference cannot be enforced; list the alternatives instead"

_CONTROLS = {"a": 0x07, "t": 0x09, "n": 0x0A, "v": 0x0B, "f": 0x0C, "r": 0x0D}
_REMEDIES = {
    "c": "write \\c with a letter, as in \\cJ",
    "h": "write [ \\t] for a space or tab, or [0-9a-fA-F] for a hex digit",
    "N": "write \\N{...} with the Unicode name of one character",
    "p": "write a property as \\p{Letter}",
    "P": "write a property as \\P{Letter}",
    "Q": "escape each special character",
    "u": "write \\uHHHH, or \\u{H} up to 10FFFF",
    "U": "write \\UHHHHHHHH, up to 0010FFFF",
    "x": "write \\xHH, or \\x{H} up to 10FFFF",
}
_POSIX_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "ascii": bytes(range(0x80)).decode(),
    "blank": " \t",
    "cntrl": bytes([*range(0x20), 0x7F]).decode(),
    "digit": string.digits,
    "graph": bytes(range(0x21, 0x7F)).decode(),
    "lower": string.ascii_lowercase,
    "print": bytes(range(0x20, 0x7F)).decode(),
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "word": string.ascii_letters + string.digits + "_",
    "xdigit": string.hexdigits,
}

_PAIR = re.compile(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_HEX = re.compile(
    r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U00((?:10|0[0-9a-fA-F])[0-9a-fA-F]{4})"
    r"|[xuU]\{0*((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}"
)
_OCTAL = re.compile(r"0[0-7]{0,2}|[1-3][0-7]{2}")
_CONTROL_LETTER = re.compile(r"c([a-zA-Z])")
_CHARACTER_NAME = re.compile(r"N\{([ -|]{1,100})\}")
_PROPERTY = re.compile(r"([pP])(?:\{(\^?)([^}]{1,80})\}|([A-Za-z]))")
_POSIX_CLASS = re.compile(rf"\[:(\^?)({'|'.join(_POSIX_CLASSES)}):\]")
_SET_OPERATOR = re.compile("&&|--|~~")
_NAMED_SET = r"(?:\[:\^?[a-z]{1,9}:\]|\\[pP](?:\{[^}]{1,80}\}|[A-Za-z]))"
_INNER_CLASS = r"\[(?:\\.|[^\[\]\\])+\]"
_COMBINED_CLASS = re.compile(
    rf"""(?: \[:\^?[a-z]{{1,9}}:\] | \\. | [^\]\\] )*?
    (?: &&(?: \[ | \\[pPdDsSwW] )
      | (?: {_INNER_CLASS} (?:&&|--) | -- ) {_INNER_CLASS} \]
      | --\\[pP]
      | (?: {_NAMED_SET} (?:&&|--) | \\[dDsSwW]-- ) (?!\]) )""",
    re.DOTALL | re.VERBOSE,
)
"""The rest of a class that only Rust's syntax can have meant: `&&` or `--` stands beside a set."""
_MISSPELT_POSIX_CLASS = re.compile(r"\[:\^?[A-Za-z]{3,20}:\]")
_BLANKS = re.compile(r"(?:\s|#[^\n]*)+")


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
        return int("".join(found.groups("")), 16)
    if found := scanner.scan(_OCTAL):
        return int(found[0], 8)
    if found := scanner.scan(_CONTROL_LETTER):
        return ord(found[1]) % 32
    if found := scanner.scan(_CHARACTER_NAME):
        with suppress(KeyError, TypeError):  # no such name, or that of several characters
            return ord(unicodedata.lookup(found[1]))
        scanner.at = found.start()
    if found := scanner.scan(_PROPERTY):
        name = found[3] or found[4]
        ranges = get_property_ranges(name.replace("!=", "="))
        if ranges is None:
            raise make_error(
                start,
                f"{name!r} is not a known Unicode property; name a category, a binary property "
                "or a script, as in \\p{Lu}, \\p{Alphabetic} and \\p{Greek}",
            )
        negations = (found[1] == "P") + bool(found[2]) + ("!=" in name)
        return mode.expand_property(ranges, negated=negations % 2 == 1)

    letter = scanner.next()
    if not letter:
        raise make_error(start, "the pattern ends in a backslash; write \\\\ for a literal one")
    if letter in "dDsSwW":
        return mode.expand_shorthand(letter)
    if letter in "<>" and mode.syntax is Dialect.RUST:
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
        raise make_error(start, f"\\{letter} is not a valid escape; {remedy}")
    return ord(letter)


def read_class(scanner: PatternScanner, mode: CharMode, literal_bracket: bool) -> Ranges:
    """Parses what follows an opening bracket, and returns the characters of the class.

    With `literal_bracket`, a `]` that comes first is a member, as in Python and Rust.
    """
    if found := _POSIX_CLASS.match(scanner.pattern, scanner.at - 1):
        reason = f"a POSIX class goes within brackets; write [{found[0]}]"
        raise make_error(scanner.at - 1, reason)
    combines = mode.syntax is Dialect.RUST or (
        mode.syntax is None and bool(_COMBINED_CLASS.match(scanner.pattern, scanner.at))
    )
    return _ClassReader(scanner, combines, literal_bracket).read(mode, 0)


@dataclass(frozen=True)
class _ClassReader:
    scanner: PatternScanner
    combines: bool
    """Whether `[`, `&&` and `--` nest and combine classes, as in Rust, or are plain characters."""
    literal_bracket: bool

    def read(self, mode: CharMode, depth: int) -> Ranges:
        scanner, start = self.scanner, self.scanner.at - 1
        if depth > LIMITS.nesting:
            raise make_error(start, f"classes nest more than {LIMITS.nesting} deep; flatten them")
        self._skip_blanks(mode)
        negated = scanner.take("^")
        mode = mode.negated if negated else mode
        ranges = self._read_union(mode, depth, is_first=True)
        while not scanner.take("]"):
            if scanner.take("&&"):
                ranges = intersect(ranges, self._read_union(mode, depth))
            elif scanner.take("--"):
                ranges = intersect(ranges, complement(self._read_union(mode.negated, depth)))
            elif scanner.done:
                reason = "this class is never closed; add ], or write \\[ for a bracket"
                raise make_error(start, reason)
            else:
                reason = "~~ between classes is not supported; write [[A--B][B--A]], or \\~"
                raise make_error(scanner.at, reason)
        return complement(ranges) if negated else ranges

    def _read_union(self, mode: CharMode, depth: int, is_first: bool = False) -> Ranges:
        """Reads members and ranges, up to the end of the class or an operator."""
        scanner = self.scanner
        members: set[int | Ranges] = set()
        spans: set[tuple[int, int]] = set()
        self._skip_blanks(mode)
        while is_first and self.combines and scanner.take("-"):
            members.add(ord("-"))
        opening = scanner.at if is_first and self.literal_bracket and not members else None
        while not (self._sees_end() and not (scanner.at == opening and scanner.sees("]"))):
            low_at = scanner.at
            low = self._read_member(mode, depth)
            if self._sees_end() or not scanner.take("-"):
                members.add(low)
                continue
            self._skip_blanks(mode)
            if scanner.done or scanner.sees("]"):
                members.update((low, ord("-")))
                continue
            high = self._read_member(mode, depth)
            if not isinstance(low, int) or not isinstance(high, int):
                members.update((low, ord("-"), high))  # Annex B: [\w-.] includes a hyphen
            elif low <= high:
                spans.add((low, high))
            else:
                raise make_error(low_at, "this range is backwards; swap its ends, or write \\-")
        spans.update((member, member) for member in members if isinstance(member, int))
        escaped = (span for member in members if not isinstance(member, int) for span in member)
        ranges = merge([*_expand_literals(merge(spans), mode), *escaped])
        return scanner.count_ranges(ranges, scanner.at) if self.combines else ranges

    def _read_member(self, mode: CharMode, depth: int) -> int | Ranges:
        scanner, start = self.scanner, self.scanner.at
        member: int | Ranges
        if found := scanner.scan(_POSIX_CLASS):
            if mode.syntax is Dialect.PYTHON:
                reason = f"Python's re, which checks this pattern, has no POSIX class {found[0]}"
                raise make_error(start, f"{reason}; write its ranges")
            ranges = from_chars(_POSIX_CLASSES[found[2]])
            member = (
                complement(mode.negated.apply_case(ranges)) if found[1] else mode.apply_case(ranges)
            )
        elif found := scanner.scan(_MISSPELT_POSIX_CLASS):
            reason = f"{found[0]} is no POSIX class; use one of {', '.join(_POSIX_CLASSES)}"
            raise make_error(start, reason)
        elif self.combines and scanner.take("["):
            member = self.read(mode, depth + 1)
        elif scanner.take("\\b"):
            member = 0x08
        else:
            char = scanner.next()
            member = read_escape(scanner, mode) if char == "\\" else ord(char)
        self._skip_blanks(mode)
        return member

    def _sees_end(self) -> bool:
        scanner = self.scanner
        is_operator = self.combines and _SET_OPERATOR.match(scanner.pattern, scanner.at)
        return scanner.done or scanner.sees("]") or bool(is_operator)

    def _skip_blanks(self, mode: CharMode) -> None:
        """Rust's verbose mode also holds within a class. Python's does not."""
        if mode.verbose and mode.syntax is Dialect.RUST:
            self.scanner.scan(_BLANKS)


def _expand_literals(ranges: Ranges, mode: CharMode) -> Ranges:
    return mode.apply_case(intersect(ranges, SCALARS))
