"""An ECMA-262 pattern to its syntax tree, read by code points as under the `u` flag.

A form that the `u` flag forbids is accepted only where the common dialects agree on its meaning.
The syntax is the same in every dialect; `dialects.py` says what each means by a class.
Open groups lie on an explicit stack, so depth costs no recursion here.
"""

import re
from dataclasses import dataclass, field

from edge_automata.automaton.work import pass_time
from edge_automata.limits import LIMITS
from edge_automata.regex import characters
from edge_automata.regex.bounds import QUANTIFIER, quantifier_bounds
from edge_automata.regex.dialects import Dialect, Reading
from edge_automata.regex.scanner import Scanner, error_at
from edge_automata.regex.syntax import (
    ANY,
    END,
    START,
    CharSet,
    Concat,
    Look,
    Node,
    Quantified,
    Union,
    concat,
)

_LEADING_FLAGS = re.compile(r"\(\?([aimsu]+)\)")
_MODIFIERS = re.compile(r"\?([ims]*)(?:-([ims]+|(?<=[ims]-)))?:")
_LOOK = re.compile(r"\?(<?)([=!])")
_NAME = re.compile(r"\?P?<(?!\d)[\w$]+>")
_QUANTIFIER = re.compile(rf"(?:{QUANTIFIER.pattern})\??")
_NO_LOWER_BOUND = re.compile(r"\{,[0-9]+\}")


def parse_pattern(pattern: str, dialect: Dialect) -> Node:
    return _Parser(pattern, dialect).parse()


@dataclass
class _Group:
    start: int
    flags: frozenset[str]
    wide: bool = False
    """Whether it lies within an odd number of negative lookarounds."""
    look: re.Match[str] | None = None
    branches: list[list[Node]] = field(default_factory=lambda: [[]])

    def node(self) -> Node:
        rows = tuple(concat(*branch) for branch in self.branches)
        body = rows[0] if len(rows) == 1 else Union(rows)
        if self.look:
            return Look(body, behind=self.look[1] == "<", negated=self.look[2] == "!")
        return body


class _Parser:
    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self._scanner = scanner = Scanner(pattern)
        if scanner.take(Dialect.PYTHON.value):
            dialect = Dialect.PYTHON
        flags = ""
        while leading := scanner.scan(_LEADING_FLAGS):
            flags += leading[1]
        self._dialect = Dialect.PYTHON_ASCII if "a" in flags else dialect
        if "u" in flags and dialect is Dialect.ECMA:
            self._dialect = Dialect.RUST
        self._groups = [_Group(0, frozenset(flags))]
        self._empty_class_at: int | None = None

    @property
    def _reading(self) -> Reading:
        group = self._groups[-1]
        return Reading(self._dialect, "i" in group.flags, group.wide)

    def parse(self) -> Node:
        scanner, groups = self._scanner, self._groups
        while not scanner.done:
            pass_time(20)
            if scanner.take("|"):
                groups[-1].branches.append([])
            elif scanner.take("("):
                groups.append(self._open())
            else:
                term = self._term()
                groups[-1].branches[-1].append(term)
        if len(groups) > 1:
            raise error_at(groups[-1].start, "this group is never closed; add ), or write \\(")
        return groups[0].node()

    def _open(self) -> _Group:
        scanner, flags, wide = self._scanner, self._groups[-1].flags, self._groups[-1].wide
        start = scanner.at - 1
        if len(self._groups) > LIMITS.nesting:
            raise error_at(start, f"groups nest more than {LIMITS.nesting} deep; flatten them")
        if not scanner.sees("?") or scanner.scan(_NAME):
            return _Group(start, flags, wide)
        if look := scanner.scan(_LOOK):
            return _Group(start, flags, wide != (look[2] == "!"), look)
        if found := scanner.scan(_MODIFIERS):
            added, removed = set(found[1]), set(found[2] or "")
            if added & removed:
                raise error_at(start, "this group turns a flag both on and off; choose one")
            return _Group(start, (flags | added) - removed, wide)
        if scanner.sees("?P="):
            raise error_at(start, characters.BACK_REFERENCE)
        raise error_at(
            start,
            "this kind of group is not supported; the kinds are (?:, (?<name>, (?=, (?!, (?<=, "
            "(?<!, the flags i, m and s as in (?i:, and (?i) at the very start",
        )

    def _term(self) -> Node:
        scanner = self._scanner
        if scanner.take(")"):
            if len(self._groups) == 1:
                raise error_at(scanner.at - 1, "this ) closes no group; remove it, or write \\)")
            group = self._groups.pop()
            return group.node() if group.look else self._quantified(group.node())
        return self._assertion() or self._quantified(self._character())

    def _assertion(self) -> Node | None:
        scanner, flags = self._scanner, self._groups[-1].flags
        if scanner.take("^"):
            return _line_edge(self._reading, behind=True) if "m" in flags else START
        if scanner.take("$"):
            return _line_edge(self._reading, behind=False) if "m" in flags else _end(self._reading)
        if not scanner.sees("\\"):
            return None
        if scanner.take("\\A"):
            return START
        if scanner.take("\\z"):
            return END
        if scanner.take("\\b"):
            return _word_edge(self._reading, wanted=True)
        if scanner.take("\\B"):
            return _word_edge(self._reading, wanted=False)
        return None

    def _character(self) -> CharSet:
        scanner, flags = self._scanner, self._groups[-1].flags
        start, reading = scanner.at, self._reading
        if found := scanner.scan(_QUANTIFIER):
            raise error_at(
                start,
                f"{found[0][:20]} has nothing to repeat; put what it repeats in a group, "
                f"or write \\{found[0][0]} for the character",
            )
        if scanner.scan(_NO_LOWER_BOUND):
            raise error_at(start, "dialects disagree on {,n}; write {0,n}, or \\{ for a brace")
        if scanner.sees("[]") or scanner.sees("[^]"):
            self._empty_class_at = start
        char = scanner.next()
        if char == ".":
            return ANY if "s" in flags else CharSet(reading.dot)
        if char == "]" and self._empty_class_at is not None:
            raise error_at(
                self._empty_class_at, "dialects disagree on a ] first in a class; write \\]"
            )
        if char == "[":
            ranges = characters.read_class(scanner, reading)
        else:
            member = characters.read_escape(scanner, reading) if char == "\\" else ord(char)
            ranges = characters.matched_by(member, reading)
        return CharSet(scanner.counted(ranges, start))

    def _quantified(self, item: Node) -> Node:
        found = self._scanner.scan(_QUANTIFIER)
        return Quantified(item, *quantifier_bounds(found)) if found else item


def _line_edge(reading: Reading, behind: bool) -> Node:
    return Look(CharSet(reading.within_line), behind, negated=True)


def _end(reading: Reading) -> Node:
    """Python's `$` also matches before a final newline, which counts only under a negation."""
    if not (reading.is_python and reading.wide):
        return END
    return Union((END, Look(Concat((CharSet(((0x0A, 0x0A),)), END)), False, False)))


def _word_edge(reading: Reading, wanted: bool) -> Node:
    """`\\b`, where exactly one side is a word character, or else `\\B`."""
    word, not_other = CharSet(reading.shorthand("w")), CharSet(reading.negated.shorthand("w"))

    def side(behind: bool, is_word: bool) -> Look:
        return Look(word if is_word else not_other, behind, negated=not is_word)

    edge = Union(tuple(Concat((side(True, it), side(False, it != wanted))) for it in (True, False)))
    if wanted or reading.wide or not reading.is_python:
        return edge
    # Before Python 3.14, `\B` does not match in an empty text.
    return Concat((edge, Union((Look(ANY, True, False), Look(ANY, False, False)))))
