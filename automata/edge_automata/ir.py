"""The intermediate representation (IR) that every front end produces.

A grammar is a set of rules over code points and control tokens. Rules can call each other.

An expression is *regular* if it contains no `Call`, `Token` or `Tick`. Expressions are immutable
and compare by value. Rules compare by identity, so that they can be recursive.
"""

from __future__ import annotations

from dataclasses import dataclass

from edge_automata.ranges import SCALARS, Ranges


@dataclass(frozen=True)
class Text:
    """Matches a literal string."""

    text: str


@dataclass(frozen=True)
class Chars:
    """Matches one code point from a set."""

    ranges: Ranges


@dataclass(frozen=True)
class Token:
    """Matches one token, given by id or by text. This is the only way to match a control token."""

    key: int | str
    absent: bool = False
    """If true, matches any non-empty text that does not contain the token's text instead."""


@dataclass(frozen=True)
class Seq:
    """Matches `items` one after another."""

    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Alt:
    """Matches any one of `items`."""

    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Repeat:
    """Matches `item` from `least` to `most` times. If `most` is None, there is no upper bound."""

    item: Expr
    least: int = 0
    most: int | None = None


@dataclass(frozen=True)
class Graph:
    """An NFA that starts at node 0 and accepts in `finals`. Each edge is (from, label, to)."""

    edges: tuple[tuple[int, Expr, int], ...]
    finals: tuple[int, ...]


@dataclass(frozen=True)
class Intersect:
    """Matches the texts that all of `items` match. The items must be regular."""

    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Complement:
    """Matches the texts that `item` does not match. The item must be regular."""

    item: Expr


@dataclass(frozen=True)
class Call:
    """Matches another rule, which may be the calling rule itself."""

    rule: Rule


@dataclass(frozen=True)
class Tick:
    """Increments the rule's counter when the character or call just before it is matched.

    The counter is exact only if all parses of the rule's text so far agree on where the ticks are.
    """


Expr = Text | Chars | Token | Seq | Alt | Repeat | Graph | Intersect | Complement | Call | Tick

EMPTY = Text("")
NOTHING = Alt(())
ANY_CHAR = Chars(SCALARS)
ANY_TEXT = Repeat(ANY_CHAR)


@dataclass(eq=False, repr=False)
class Rule:
    """A nonterminal, compiled to one DFA. It matches `body` with `least` to `most` ticks.

    The bounds are checked with a counter, so large ones cost nothing. `place` is the rule's
    location in the source, for error messages.

    A `distinct` rule never matches the same text twice within one match of its caller, which is how
    keys and unique items are kept from repeating. Its body makes no call and must not match the
    empty text, it has no bounds and at most one kind of control token,
    and the distinct rules of one caller share no text. If they have
    so few texts that the caller could use them up, the caller must offer all of them wherever it
    offers one, have ticks only directly after distinct calls, and have no upper bound unless each
    of those calls ticks. The compiler rejects anything else.
    """

    body: Expr = NOTHING
    place: str = ""
    least: int = 0
    most: int | None = None
    distinct: bool = False
    role: str = ""
    """How a request's `Terms` apply to this rule. The values are in `roles.py`."""


def seq(*items: Expr) -> Expr:
    return items[0] if len(items) == 1 else Seq(items)


def alt(*items: Expr) -> Expr:
    return items[0] if len(items) == 1 else Alt(items)


def optional(item: Expr) -> Expr:
    return Repeat(item, 0, 1)
