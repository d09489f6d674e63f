"""The cases that have parts: arrays and objects. Neither ever expands the terms of its parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from edge_automata.schema.nodes import FALSE, Node, Term, negate, term
from edge_automata.schema.scalars import joined, tighter


@dataclass(frozen=True)
class Contains:
    """From index `start` on, `least` to `most` items match `item`."""

    item: Node
    least: int = 1
    most: int | None = None
    start: int = 0


@dataclass(frozen=True)
class Arrays:
    kind: ClassVar[str] = "array"

    prefix: tuple[Term, ...] = ()
    rest: Term = ()
    least: int = 0
    most: int | None = None
    contains: tuple[Contains, ...] = ()
    unique: bool | None = None
    """False demands that two items are equal."""
    place: str = field(default="", compare=False)
    unique_place: str = field(default="", compare=False)

    def item(self, index: int) -> Term:
        return self.prefix[index] if index < len(self.prefix) else self.rest

    def intersect(self, other: Arrays) -> Arrays | None:
        length = max(len(self.prefix), len(other.prefix))
        items = [term(*self.item(at), *other.item(at)) for at in range(length + 1)]
        least, most = max(self.least, other.least), tighter(self.most, other.most)
        if (FALSE,) in items:
            most = tighter(most, items.index((FALSE,)))
        if (most is not None and least > most) or {self.unique, other.unique} == {True, False}:
            return None
        return Arrays(
            tuple(items[:-1]),
            items[-1],
            least,
            most,
            joined(self.contains, other.contains),
            other.unique if self.unique is None else self.unique,
            self.place or other.place,
            self.unique_place or other.unique_place,
        )

    def complement(self) -> Iterator[Arrays]:
        if self.least:
            yield Arrays(most=self.least - 1)
        if self.most is not None:
            yield Arrays(least=self.most + 1)
        for index, item in enumerate(self.prefix):
            for node in item:
                yield Arrays((*[()] * index, term(negate(node))), least=index + 1)
        counts = [Contains(negate(node), start=len(self.prefix)) for node in self.rest]
        for each in self.contains:
            if each.least:
                counts.append(Contains(each.item, 0, each.least - 1, each.start))
            if each.most is not None:
                counts.append(Contains(each.item, each.most + 1, None, each.start))
        for each in counts:
            if each.most == 0:
                yield Arrays(((),) * each.start, term(negate(each.item)))
            else:
                least = each.least and each.start + each.least
                yield Arrays(least=least, contains=(each,), place=self.place)
        if self.unique is not None:
            least = 2 if self.unique else 0
            yield Arrays(least=least, unique=not self.unique, unique_place=self.unique_place)


@dataclass(frozen=True)
class Members:
    """The members whose key matches `keys`, and what is asked of their values."""

    keys: Node
    value: Node


@dataclass(frozen=True)
class Objects:
    kind: ClassVar[str] = "object"

    named: tuple[tuple[str, Term], ...] = ()
    """What a key's value must match if the key is there. Every required key is named."""
    required: frozenset[str] = frozenset()
    every: tuple[Members, ...] = ()
    """Holds for each such member, named or not."""
    some: tuple[Members, ...] = ()
    """Holds for at least one such member, named or not."""
    least: int = 0
    most: int | None = None
    needs: tuple[tuple[str, str], ...] = ()
    """If the first key is there, so is the second. Both are named."""
    declared: tuple[str, ...] | None = None
    """The keys under `properties`, in order. This and the next two bear only on writing."""
    open: bool = False
    """Whether the schema speaks of the keys that it does not declare."""
    contrived: frozenset[str] = frozenset()
    """Required only as one of several ways to fail a rival branch, which declares no key."""
    place: str = field(default="", compare=False)

    @cached_property
    def terms(self) -> dict[str, Term]:
        return dict(self.named)

    @cached_property
    def mentioned(self) -> frozenset[str]:
        """The keys that are declared, or that another key needs."""
        return frozenset([*(self.declared or ()), *(needed for _, needed in self.needs)])

    def intersect(self, other: Objects) -> Objects | None:
        terms = dict(self.terms)
        for key, value in other.named:
            terms[key] = term(*terms[key], *value) if key in terms else value
        required = self.required | other.required
        least, most = max(self.least, other.least), tighter(self.most, other.most)
        if most is not None and max(least, len(required)) > most:
            return None
        if any(terms[key] == (FALSE,) for key in required):
            return None
        silent = self.declared is None and other.declared is None
        return Objects(
            tuple(terms.items()),
            required,
            joined(self.every, other.every),
            joined(self.some, other.some),
            least,
            most,
            joined(self.needs, other.needs),
            None if silent else joined(self.declared or (), other.declared or ()),
            self.open or other.open,
            (self.contrived - other.required) | (other.contrived - self.required),
            self.place or other.place,
        )

    def complement(self) -> Iterator[Objects]:
        for key, value in self.named:
            # A required key fails by being wrong or by being absent, and one case says both.
            required = frozenset() if key in self.required else frozenset([key])
            for node in value:
                yield Objects(((key, term(negate(node))),), required)
            if key in self.required and not value:
                yield Objects(((key, (FALSE,)),))
        for each in self.every:
            if negate(each.value) is not FALSE:
                yield Objects(some=(Members(each.keys, negate(each.value)),), place=self.place)
        for each in self.some:
            yield Objects(every=(Members(each.keys, negate(each.value)),), place=self.place)
        for key, needed in self.needs:
            yield Objects(((key, ()), (needed, (FALSE,))), frozenset([key]))
        if self.least:
            yield Objects(most=self.least - 1)
        if self.most is not None:
            yield Objects(least=self.most + 1, place=self.place)
