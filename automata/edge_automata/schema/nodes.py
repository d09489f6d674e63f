"""A schema as a formula over one JSON value, with drafts and references gone.

Nodes compare by identity. What a case demands of an item or a member is a `Term`, a conjunction of
nodes that is left unexpanded, so a recursive schema has only finitely many terms.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge_automata.schema.cases import Case


class Node:
    place: str = ""

    @cached_property
    def negation(self) -> Node:
        return Not(self)

    @property
    def parts(self) -> tuple[Node, ...]:
        """The nodes that apply to the same value as this one."""
        return ()


Term = tuple[Node, ...]


@dataclass(frozen=True)
class Evaluated:
    """The members and items that a schema looks at, which `unevaluated*` then leaves alone."""

    keys: tuple[Node, ...] = ()
    """The members whose key matches any of these."""
    prefix: int = 0
    items: tuple[Node, ...] = ()
    """The items past the prefix that match any of these."""

    def __or__(self, other: Evaluated) -> Evaluated:
        return Evaluated(
            tuple(dict.fromkeys(self.keys + other.keys)),
            max(self.prefix, other.prefix),
            tuple(dict.fromkeys(self.items + other.items)),
        )


@dataclass(eq=False)
class Leaf(Node):
    """The values of any of these cases, which are keyed by their kind."""

    cases: dict[str, Case]
    evaluated: Evaluated = Evaluated()


@dataclass(eq=False)
class _Group(Node):
    items: tuple[Node, ...]
    place: str = ""

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.items


class AllOf(_Group):
    pass


class AnyOf(_Group):
    pass


class OneOf(_Group):
    pass


class Foreign(_Group):
    """Keywords that the named draft lacks. They are enforced, yet no value counts as failing."""


@dataclass(eq=False)
class Not(Node):
    item: Node

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.item,)


@dataclass(eq=False)
class Branch(Node):
    condition: Node
    then: Node
    otherwise: Node
    place: str = ""

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.condition, self.then, self.otherwise)


@dataclass(eq=False)
class Ref(Node):
    """The only node that closes a cycle. `target` is set once the target has been read."""

    target: Node
    place: str = ""

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.target,)


@dataclass(eq=False)
class Unevaluated(Node):
    """`item`, and `rest` for each member (or each item, by `kind`) that it does not evaluate."""

    item: Node
    kind: str
    rest: Node
    place: str = ""

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.item,)


TRUE = AllOf(())
FALSE = AnyOf(())


def negate(node: Node) -> Node:
    """The opposite of a node, where what it evaluates is of no account."""
    if node is TRUE or node is FALSE:
        return FALSE if node is TRUE else TRUE
    return node.item if isinstance(node, Not) else node.negation


def term(*nodes: Node) -> Term:
    """The conjunction of nodes: `()` for any value, `(FALSE,)` if it plainly matches none."""
    kept = {node: None for node in nodes if node is not TRUE}
    if FALSE in kept or any(isinstance(node, Not) and node.item in kept for node in kept):
        return (FALSE,)
    return tuple(kept)
