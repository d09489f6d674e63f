"""What every front end yields: rules over code points and control tokens, which call each other.

An expression is *regular* when it holds no `Call`, `Token` or `Tick`. Expressions are immutable
and compare by value; rules compare by identity, so that they can be recursive.
"""

from __future__ import annotations

from dataclasses import dataclass

from edge_automata.ranges import SCALARS, Ranges


@dataclass(frozen=True)
class Text:
    """Exactly this text."""

    text: str


@dataclass(frozen=True)
class Chars:
    """One code point of a set."""

    ranges: Ranges


@dataclass(frozen=True)
class Token:
    """One token of the vocabulary, by its id or its text: the only way to a control token."""

    key: int | str
    absent: bool = False
    """Instead, any text of one character or more that does not contain the token's text."""


@dataclass(frozen=True)
class Seq:
    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Alt:
    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Repeat:
    """`least` to `most` of `item`, or any number from `least` up where `most` is None."""

    item: Expr
    least: int = 0
    most: int | None = None


@dataclass(frozen=True)
class Graph:
    """The paths from node 0 to a node in `finals`, along edges (from, label, to)."""

    edges: tuple[tuple[int, Expr, int], ...]
    finals: tuple[int, ...]


@dataclass(frozen=True)
class Intersect:
    """The texts that all of the regular `items` match."""

    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Complement:
    """The texts that the regular `item` does not match."""

    item: Expr


@dataclass(frozen=True)
class Call:
    rule: Rule


@dataclass(frozen=True)
class Tick:
    """Adds one to the rule's counter, on the character or call just before it.

    The counter is exact only if all readings of a rule's text so far agree on where the ticks are.
    """


Expr = Text | Chars | Token | Seq | Alt | Repeat | Graph | Intersect | Complement | Call | Tick

EMPTY = Text("")
NOTHING = Alt(())
ANY_CHAR = Chars(SCALARS)
ANY_TEXT = Repeat(ANY_CHAR)


@dataclass(eq=False, repr=False)
class Rule:
    """One automaton. It matches the texts of `body` that hold `least` to `most` ticks.

    The bounds cost nothing, however large. `place` says where in the source the rule comes from.

    A `distinct` rule never matches the same text twice within one run of its caller. Its body is
    regular and does not match the empty text, it has no bounds, and the distinct rules of one
    caller share no text. Where they have so few texts that the caller could run out, the caller
    must offer all of them wherever it offers one, have ticks only directly after distinct calls,
    and have no upper bound unless each of those calls ticks; anything else is refused.
    """

    body: Expr = NOTHING
    place: str = ""
    least: int = 0
    most: int | None = None
    distinct: bool = False
    role: str = ""
    """What a request's terms make of the rule, as `terms/roles.py` names it."""


def seq(*items: Expr) -> Expr:
    return items[0] if len(items) == 1 else Seq(items)


def alt(*items: Expr) -> Expr:
    return items[0] if len(items) == 1 else Alt(items)


def optional(item: Expr) -> Expr:
    return Repeat(item, 0, 1)
