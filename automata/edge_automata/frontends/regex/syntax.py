"""The syntax tree of a regex. It records no flags or capture groups.

Every assertion is a `Lookaround`. For example, `^` is a negative lookbehind for any character.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from edge_automata.ranges import SCALARS, Ranges


@dataclass(frozen=True, eq=False)
class CharClass:
    """Matches one code point from a set."""

    ranges: Ranges


@dataclass(frozen=True, eq=False)
class Concat:
    """Matches `items` one after another."""

    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Alternation:
    """Matches any one of `items`."""

    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Quantified:
    """Matches `item` from `least` to `most` times. If `most` is None, there is no upper bound."""

    item: Node
    least: int
    most: int | None
    lazy: bool = False
    """Which texts match is the same either way. Only a lexer, which picks one match, needs this."""


@dataclass(frozen=True, eq=False)
class Lookaround:
    """Asserts that a match of `item` starts here, or ends here if `behind`. It consumes no text."""

    item: Node
    behind: bool
    negated: bool


Node = CharClass | Concat | Alternation | Quantified | Lookaround

ANY = CharClass(SCALARS)
ANY_TEXT = Quantified(ANY, 0, None)
START = Lookaround(ANY, behind=True, negated=True)
END = Lookaround(ANY, behind=False, negated=True)


def concat(*items: Node) -> Node:
    """Returns the concatenation of `items`, with nested concatenations flattened."""
    row = [part for item in items for part in get_sequence(item)]
    return row[0] if len(row) == 1 else Concat(tuple(row))


def get_sequence(node: Node) -> tuple[Node, ...]:
    """Returns the items of a concatenation, or else the node as the only item."""
    return node.items if isinstance(node, Concat) else (node,)


def has_assertion(node: Node) -> bool:
    return any(isinstance(part, Lookaround) for part in walk(node))


def walk(node: Node) -> Iterator[Node]:
    """Yields a node and those below it, but not what is inside an assertion."""
    pending = [node]
    while pending:
        yield (part := pending.pop())
        match part:
            case Concat(items) | Alternation(items):
                pending.extend(items)
            case Quantified(item):
                pending.append(item)
