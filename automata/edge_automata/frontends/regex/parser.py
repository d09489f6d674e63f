"""Parses a regex into a syntax tree, by code points.

The syntax is ECMA-262's with the `u` flag. What that forbids is read as Python or Rust reads it,
and `dialects.py` defines what the classes match. Open groups are kept on an explicit stack, so deep
nesting needs no recursion here.
"""

import re
from dataclasses import dataclass, field

from edge_automata.frontends.regex import characters
from edge_automata.frontends.regex.dialects import CharMode, Dialect
from edge_automata.frontends.regex.scanner import (
    OPERATORS,
    PatternScanner,
    make_error,
    parse_repeat_bounds,
)
from edge_automata.frontends.regex.syntax import (
    ANY,
    END,
    START,
    Alternation,
    CharClass,
    Concat,
    Lookaround,
    Node,
    Quantified,
    concat,
)
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.limits import LIMITS

_LEADING_FLAGS = re.compile(r"(?:\(\?[aimsuxU]+\))+")
_FLAGS = re.compile(r"\?([aimsuxU]*)(?:-([imsuxU]+|(?<=[aimsuxU]-)))?(:|(?<!\?)\))")
_LOOK = re.compile(r"\?(<?)([=!])")
_NAME = re.compile(r"\?P?<(?!\d)[\w$]+>")
_QUANTIFIER = re.compile(r"(?:([*+?])|\{(?=,?[0-9]|,\})([0-9]*)(,([0-9]*))?\})(\??)")
_RUST_QUANTIFIER = re.compile(r"(?:([*+?])|\{\s*([0-9]+)\s*(,\s*(?:([0-9]+)\s*)?)?\})(\??)")
_COMMENTS = re.compile(r"(?:\(\?#[^)]*\))+")
_BLANKS_AND_COMMENTS = re.compile(r"(?:[ \t-\r]|#[^\n]*|\(\?#[^)]*\))+")
_WORD_EDGE = re.compile(r"\\b\{(start|end)(-half)?\}")


def parse_pattern(pattern: str, dialect: Dialect) -> Node:
    """Returns the syntax tree of a pattern. A prefix of the pattern can override `dialect`."""
    try:
        return _RegexParser(pattern, dialect, literal_bracket=False).parse()
    except _StrayBracket:
        return _RegexParser(pattern, dialect, literal_bracket=True).parse()


class _StrayBracket(Exception):
    """A `]` follows ECMA-262's `[]` or `[^]`. So that was the start of a class, as in `[^]x]`."""


@dataclass
class _OpenGroup:
    """A group whose closing parenthesis has not been read yet."""

    start: int
    flags: frozenset[str]
    wide: bool = False
    """Whether the group is inside an odd number of negative lookarounds."""
    look: re.Match[str] | None = None
    branches: list[list[Node]] = field(default_factory=lambda: [[]])

    def to_node(self) -> Node:
        branches = tuple(concat(*branch) for branch in self.branches)
        body = branches[0] if len(branches) == 1 else Alternation(branches)
        if self.look:
            return Lookaround(body, behind=self.look[1] == "<", negated=self.look[2] == "!")
        return body


class _RegexParser:
    def __init__(self, pattern: str, dialect: Dialect, literal_bracket: bool) -> None:
        self._scanner = scanner = PatternScanner(pattern)
        self._syntax: Dialect | None = None
        if scanner.take(Dialect.PYTHON.value):
            self._syntax = dialect = Dialect.PYTHON
        elif dialect is Dialect.ECMA and (leading := _LEADING_FLAGS.match(pattern)):
            if "a" in leading[0]:
                self._syntax = dialect = Dialect.PYTHON
            elif "u" in leading[0]:
                dialect = Dialect.RUST
        if dialect is Dialect.RUST:
            self._syntax = dialect
        self._dialect = dialect
        self._quantifier = _RUST_QUANTIFIER if dialect is Dialect.RUST else _QUANTIFIER
        self._literal_bracket = literal_bracket or self._syntax is not None
        self._has_empty_class = False
        self._groups = [_OpenGroup(0, frozenset())]

    @property
    def _mode(self) -> CharMode:
        flags, wide = self._groups[-1].flags, self._groups[-1].wide
        dialect = Dialect.PYTHON_ASCII if "a" in flags else self._dialect
        if "u" in flags and dialect is Dialect.ECMA:
            dialect = Dialect.RUST
        return CharMode(dialect, "i" in flags, wide, self._syntax, "x" in flags)

    def parse(self) -> Node:
        scanner, groups = self._scanner, self._groups
        self._skip_comments()
        while not scanner.done:
            poll_interrupt(20)
            if scanner.take("|"):
                groups[-1].branches.append([])
            elif scanner.take("("):
                self._open_group()
            else:
                term = self._parse_term()
                groups[-1].branches[-1].append(term)
            self._skip_comments()
        if len(groups) > 1:
            raise make_error(groups[-1].start, "this group is never closed; add ), or write \\(")
        return groups[0].to_node()

    def _skip_comments(self) -> None:
        self._scanner.scan(_BLANKS_AND_COMMENTS if "x" in self._groups[-1].flags else _COMMENTS)

    def _open_group(self) -> None:
        """Parses what follows a `(`. Bare flags, as in `(?i)`, hold for the rest of their group."""
        scanner, outer = self._scanner, self._groups[-1]
        group = _OpenGroup(start := scanner.at - 1, outer.flags, outer.wide)
        if look := scanner.scan(_LOOK):
            group.look, group.wide = look, outer.wide != (look[2] == "!")
        elif found := scanner.scan(_FLAGS):
            group.flags = _change_flags(outer.flags, set(found[1]), set(found[2] or ""), start)
            if found[3] == ")":
                outer.flags = group.flags
                return
        elif scanner.sees("?P="):
            raise make_error(start, characters.BACK_REFERENCE)
        elif scanner.sees("?#"):
            raise make_error(start, "this comment is never closed; add )")
        elif scanner.sees("?") and not scanner.scan(_NAME):
            raise make_error(
                start,
                "this kind of group is not supported; use (?:...), (?<name>...), a lookahead, a "
                "lookbehind, or the flags a, i, m, s, u and x as in (?i) and (?i:...)",
            )
        if len(self._groups) > LIMITS.nesting:
            raise make_error(start, f"groups nest more than {LIMITS.nesting} deep; flatten them")
        self._groups.append(group)

    def _parse_term(self) -> Node:
        scanner = self._scanner
        if scanner.take(")"):
            if len(self._groups) == 1:
                raise make_error(scanner.at - 1, "this ) closes no group; remove it, or write \\)")
            group = self._groups.pop()
            return group.to_node() if group.look else self._parse_quantifier(group.to_node())
        return self._parse_assertion() or self._parse_quantifier(self._parse_character())

    def _parse_assertion(self) -> Node | None:
        scanner, flags = self._scanner, self._groups[-1].flags
        if scanner.take("^"):
            return _make_line_anchor(self._mode, behind=True) if "m" in flags else START
        if scanner.take("$"):
            return (
                _make_line_anchor(self._mode, behind=False)
                if "m" in flags
                else _make_end_anchor(self._mode)
            )
        if not scanner.sees("\\"):
            return None
        if scanner.take("\\A"):
            return START
        if scanner.take("\\z") or scanner.take("\\Z"):
            return END
        if self._syntax is not Dialect.PYTHON and (edge := scanner.scan(_WORD_EDGE)):
            return _make_word_edge(self._mode, edge[1] == "start", is_half=bool(edge[2]))
        if scanner.take("\\b"):
            return _make_word_boundary(self._mode, wanted=True)
        if scanner.take("\\B"):
            return _make_word_boundary(self._mode, wanted=False)
        return None

    def _parse_character(self) -> CharClass:
        scanner, flags = self._scanner, self._groups[-1].flags
        start, mode = scanner.at, self._mode
        if found := scanner.scan(self._quantifier):
            raise make_error(
                start,
                f"{found[0][:20]} has nothing to repeat; put what it repeats in a group, "
                f"or write \\{found[0][0]} for the character",
            )
        if not self._literal_bracket and (scanner.sees("[]") or scanner.sees("[^]")):
            self._has_empty_class = True
        char = scanner.next()
        if char == ".":
            return ANY if "s" in flags else CharClass(mode.dot)
        if char == "]" and self._has_empty_class:
            raise _StrayBracket
        if char == "[":
            ranges = characters.read_class(scanner, mode, self._literal_bracket)
        else:
            member = characters.read_escape(scanner, mode) if char == "\\" else ord(char)
            ranges = characters.expand_member(member, mode)
        return CharClass(scanner.count_ranges(ranges, start))

    def _parse_quantifier(self, item: Node) -> Node:
        self._skip_comments()
        if not (found := self._scanner.scan(self._quantifier)):
            return item
        operator, least, comma, most, mark = found.groups("")
        place = f"column {found.start() + 1}"
        bounds = OPERATORS.get(operator) or parse_repeat_bounds(
            least or "0", most if comma else least, place
        )
        return Quantified(item, *bounds, lazy=bool(mark) != ("U" in self._groups[-1].flags))


def _change_flags(flags: frozenset[str], on: set[str], off: set[str], at: int) -> frozenset[str]:
    if on & off:
        raise make_error(at, "this group turns a flag both on and off; choose one")
    if "u" in off:  # Rust's spelling of Python's `a`
        on = on | {"a"}
    elif "u" in on:
        off = off | {"a"}
    return (flags - off) | on


def _make_line_anchor(mode: CharMode, behind: bool) -> Node:
    return Lookaround(CharClass(mode.within_line), behind, negated=True)


def _make_end_anchor(mode: CharMode) -> Node:
    """Returns `$`. In Python it also matches before a final newline, which a negation must see."""
    if not (mode.is_python and mode.wide):
        return END
    return Alternation((END, Lookaround(Concat((CharClass(((0x0A, 0x0A),)), END)), False, False)))


def _make_word_boundary(mode: CharMode, wanted: bool) -> Node:
    r"""Returns `\b` (exactly one side is a word character) if `wanted`, and otherwise `\B`."""
    edge = Alternation(
        tuple(
            Concat((_look_for_word(mode, True, it), _look_for_word(mode, False, it != wanted)))
            for it in (True, False)
        )
    )
    if wanted or mode.wide or not mode.is_python:
        return edge
    # Before Python 3.14, `\B` does not match in an empty text.
    return Concat(
        (edge, Alternation((Lookaround(ANY, True, False), Lookaround(ANY, False, False))))
    )


def _make_word_edge(mode: CharMode, is_start: bool, is_half: bool) -> Node:
    r"""Returns Rust's `\b{start}` or `\b{end}`. A half checks only the side outside the word."""
    outside = _look_for_word(mode, behind=is_start, is_word=False)
    return outside if is_half else Concat((outside, _look_for_word(mode, not is_start, True)))


def _look_for_word(mode: CharMode, behind: bool, is_word: bool) -> Lookaround:
    word = (mode if is_word else mode.negated).expand_shorthand("w")
    return Lookaround(CharClass(word), behind, negated=not is_word)
