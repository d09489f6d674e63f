"""The syntax tree of a pattern. Flags, captures and laziness leave no trace in it.

Every assertion is a `Look`: `^` says that no character lies behind, and `$` that none lies ahead.
"""

from __future__ import annotations

from dataclasses import dataclass

from edge_automata.ranges import SCALARS, Ranges


@dataclass(frozen=True, eq=False)
class CharSet:
    ranges: Ranges


@dataclass(frozen=True, eq=False)
class Concat:
    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Union:
    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Quantified:
    item: Node
    least: int
    most: int | None


@dataclass(frozen=True, eq=False)
class Look:
    """Consumes nothing, and holds where a match of `item` starts (or ends, if `behind`)."""

    item: Node
    behind: bool
    negated: bool


Node = CharSet | Concat | Union | Quantified | Look

ANY = CharSet(SCALARS)
ANY_RUN = Quantified(ANY, 0, None)
START = Look(ANY, behind=True, negated=True)
END = Look(ANY, behind=False, negated=True)


def concat(*items: Node) -> Node:
    """The items in a row, with rows among them spliced in."""
    row = [part for item in items for part in parts(item)]
    return row[0] if len(row) == 1 else Concat(tuple(row))


def parts(node: Node) -> tuple[Node, ...]:
    return node.items if isinstance(node, Concat) else (node,)


def has_assertion(node: Node) -> bool:
    pending = [node]
    while pending:
        match pending.pop():
            case Look():
                return True
            case Concat(items) | Union(items):
                pending.extend(items)
            case Quantified(item):
                pending.append(item)
    return False
