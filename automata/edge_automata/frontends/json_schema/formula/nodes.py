"""The nodes of a formula: a boolean combination of constraints on one JSON instance.

Nodes compare by identity. The schema of an item or a property is a `Conjunction` of nodes that is
left unexpanded, so a recursive schema has only finitely many of them. The node that holds the
constraints themselves is `cases.Leaf`.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property


class Formula:
    """A node of a formula. `place` is the JSON pointer that errors name."""

    place: str = ""

    @cached_property
    def negation(self) -> Formula:
        return Not(self)

    @property
    def parts(self) -> tuple[Formula, ...]:
        """The child nodes that apply to the same instance as this node."""
        return ()


Conjunction = tuple[Formula, ...]
"""Nodes that must all hold."""


@dataclass(frozen=True)
class Evaluated:
    """The properties and items that a schema evaluates, which `unevaluated*` keywords then skip."""

    keys: tuple[Formula, ...] = ()
    """A property is evaluated if its name matches any of these."""
    prefix: int = 0
    """The number of leading items that are evaluated."""
    items: tuple[Formula, ...] = ()
    """An item after the prefix is evaluated if it matches any of these."""

    def __or__(self, other: Evaluated) -> Evaluated:
        return Evaluated(
            tuple(dict.fromkeys(self.keys + other.keys)),
            max(self.prefix, other.prefix),
            tuple(dict.fromkeys(self.items + other.items)),
        )


@dataclass(eq=False)
class _Combination(Formula):
    items: tuple[Formula, ...]
    place: str = ""

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.items


class AllOf(_Combination):
    pass


class AnyOf(_Combination):
    pass


class OneOf(_Combination):
    pass


class ForeignKeywords(_Combination):
    """Keywords that the declared draft lacks. They are enforced, but their negation never holds."""


@dataclass(eq=False)
class Not(Formula):
    item: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.item,)


@dataclass(eq=False)
class IfThenElse(Formula):
    condition: Formula
    then: Formula
    otherwise: Formula
    place: str = ""

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.condition, self.then, self.otherwise)


@dataclass(eq=False)
class Ref(Formula):
    """A reference, the only node that can close a cycle. `target` is set once it has been read."""

    target: Formula
    place: str = ""

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.target,)


@dataclass(eq=False)
class Unevaluated(Formula):
    """Requires `item`, and `rest` for each property or item (by `kind`) that `item` skips."""

    item: Formula
    kind: str
    rest: Formula
    place: str = ""

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.item,)


TRUE = AllOf(())
FALSE = AnyOf(())


def negate(node: Formula) -> Formula:
    """Returns the negation of a node.

    Double negation cancels, so use it only where it does not matter what the node evaluates.
    """
    if node is TRUE or node is FALSE:
        return FALSE if node is TRUE else TRUE
    return node.item if isinstance(node, Not) else node.negation


def conjoin(*nodes: Formula) -> Conjunction:
    """Returns the conjunction of nodes: `()` if always true, `(FALSE,)` if trivially false."""
    kept = {node: None for node in nodes if node is not TRUE}
    if FALSE in kept or any(isinstance(node, Not) and node.item in kept for node in kept):
        return (FALSE,)
    return tuple(kept)
