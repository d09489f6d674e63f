"""Parses an ECMA-262 regex into a syntax tree, by code points as with the `u` flag.

Syntax that the `u` flag forbids is accepted only if the common dialects agree on its meaning. All
dialects share this syntax, and `dialects.py` defines what their classes match. Open groups are kept
on an explicit stack, so deep nesting needs no recursion here.
"""

import re
from dataclasses import dataclass, field

from edge_automata.frontends.regex import characters
from edge_automata.frontends.regex.dialects import CharMode, Dialect
from edge_automata.frontends.regex.scanner import (
    QUANTIFIER,
    PatternScanner,
    make_error,
    parse_quantifier,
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

_LEADING_FLAGS = re.compile(r"\(\?([aimsu]+)\)")
_MODIFIERS = re.compile(r"\?([ims]*)(?:-([ims]+|(?<=[ims]-)))?:")
_LOOK = re.compile(r"\?(<?)([=!])")
_NAME = re.compile(r"\?P?<(?!\d)[\w$]+>")
_QUANTIFIER = re.compile(rf"(?:{QUANTIFIER.pattern})\??")
_NO_LOWER_BOUND = re.compile(r"\{,[0-9]+\}")


def parse_pattern(pattern: str, dialect: Dialect) -> Node:
    """Returns the syntax tree of a pattern. A prefix of the pattern can override `dialect`."""
    return _RegexParser(pattern, dialect).parse()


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
    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self._scanner = scanner = PatternScanner(pattern)
        if scanner.take(Dialect.PYTHON.value):
            dialect = Dialect.PYTHON
        flags = ""
        while leading := scanner.scan(_LEADING_FLAGS):
            flags += leading[1]
        self._dialect = Dialect.PYTHON_ASCII if "a" in flags else dialect
        if "u" in flags and dialect is Dialect.ECMA:
            self._dialect = Dialect.RUST
        self._groups = [_OpenGroup(0, frozenset(flags))]
        self._empty_class_at: int | None = None

    @property
    def _mode(self) -> CharMode:
        group = self._groups[-1]
        return CharMode(self._dialect, "i" in group.flags, group.wide)

    def parse(self) -> Node:
        scanner, groups = self._scanner, self._groups
        while not scanner.done:
            poll_interrupt(20)
            if scanner.take("|"):
                groups[-1].branches.append([])
            elif scanner.take("("):
                groups.append(self._open_group())
            else:
                term = self._parse_term()
                groups[-1].branches[-1].append(term)
        if len(groups) > 1:
            raise make_error(groups[-1].start, "this group is never closed; add ), or write \\(")
        return groups[0].to_node()

    def _open_group(self) -> _OpenGroup:
        scanner, flags, wide = self._scanner, self._groups[-1].flags, self._groups[-1].wide
        start = scanner.at - 1
        if len(self._groups) > LIMITS.nesting:
            raise make_error(start, f"groups nest more than {LIMITS.nesting} deep; flatten them")
        if not scanner.sees("?") or scanner.scan(_NAME):
            return _OpenGroup(start, flags, wide)
        if look := scanner.scan(_LOOK):
            return _OpenGroup(start, flags, wide != (look[2] == "!"), look)
        if found := scanner.scan(_MODIFIERS):
            added, removed = set(found[1]), set(found[2] or "")
            if added & removed:
                raise make_error(start, "this group turns a flag both on and off; choose one")
            return _OpenGroup(start, (flags | added) - removed, wide)
        if scanner.sees("?P="):
            raise make_error(start, characters.BACK_REFERENCE)
        raise make_error(
            start,
            "this kind of group is not supported; use (?:...), (?<name>...), a lookahead, a "
            "lookbehind, the flags i, m and s as in (?i:...), or (?i) at the very start",
        )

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
        if scanner.take("\\z"):
            return END
        if scanner.take("\\b"):
            return _make_word_boundary(self._mode, wanted=True)
        if scanner.take("\\B"):
            return _make_word_boundary(self._mode, wanted=False)
        return None

    def _parse_character(self) -> CharClass:
        scanner, flags = self._scanner, self._groups[-1].flags
        start, mode = scanner.at, self._mode
        if found := scanner.scan(_QUANTIFIER):
            raise make_error(
                start,
                f"{found[0][:20]} has nothing to repeat; put what it repeats in a group, "
                f"or write \\{found[0][0]} for the character",
            )
        if scanner.scan(_NO_LOWER_BOUND):
            raise make_error(start, "dialects disagree on {,n}; write {0,n}, or \\{ for a brace")
        if scanner.sees("[]") or scanner.sees("[^]"):
            self._empty_class_at = start
        char = scanner.next()
        if char == ".":
            return ANY if "s" in flags else CharClass(mode.dot)
        if char == "]" and self._empty_class_at is not None:
            raise make_error(
                self._empty_class_at, "dialects disagree on a ] at the start of a class; write \\]"
            )
        if char == "[":
            ranges = characters.read_class(scanner, mode)
        else:
            member = characters.read_escape(scanner, mode) if char == "\\" else ord(char)
            ranges = characters.expand_member(member, mode)
        return CharClass(scanner.count_ranges(ranges, start))

    def _parse_quantifier(self, item: Node) -> Node:
        found = self._scanner.scan(_QUANTIFIER)
        return Quantified(item, *parse_quantifier(found)) if found else item


def _make_line_anchor(mode: CharMode, behind: bool) -> Node:
    return Lookaround(CharClass(mode.within_line), behind, negated=True)


def _make_end_anchor(mode: CharMode) -> Node:
    """Returns `$`. In Python it also matches before a final newline, which a negation must see."""
    if not (mode.is_python and mode.wide):
        return END
    return Alternation((END, Lookaround(Concat((CharClass(((0x0A, 0x0A),)), END)), False, False)))


def _make_word_boundary(mode: CharMode, wanted: bool) -> Node:
    r"""Returns `\b` (exactly one side is a word character) if `wanted`, and otherwise `\B`."""
    word, not_other = (
        CharClass(mode.expand_shorthand("w")),
        CharClass(mode.negated.expand_shorthand("w")),
    )

    def look_at(behind: bool, is_word: bool) -> Lookaround:
        return Lookaround(word if is_word else not_other, behind, negated=not is_word)

    edge = Alternation(
        tuple(Concat((look_at(True, it), look_at(False, it != wanted))) for it in (True, False))
    )
    if wanted or mode.wide or not mode.is_python:
        return edge
    # Before Python 3.14, `\B` does not match in an empty text.
    return Concat(
        (edge, Alternation((Lookaround(ANY, True, False), Lookaround(ANY, False, False))))
    )
