"""The cases for arrays and objects. The schemas of their items and properties stay unexpanded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from edge_automata.frontends.json_schema.formula.nodes import (
    FALSE,
    Conjunction,
    Formula,
    conjoin,
    negate,
)
from edge_automata.frontends.json_schema.formula.scalars import concat_unique, min_upper_bound


@dataclass(frozen=True)
class Contains:
    """From index `start` on, between `min_count` and `max_count` items match `item`."""

    item: Formula
    min_count: int = 1
    max_count: int | None = None
    start: int = 0


@dataclass(frozen=True)
class ArrayCase:
    kind: ClassVar[str] = "array"

    prefix: tuple[Conjunction, ...] = ()
    """The schemas of the first items, as in `prefixItems`."""
    rest: Conjunction = ()
    """The schema of each later item."""
    min_items: int = 0
    max_items: int | None = None
    contains: tuple[Contains, ...] = ()
    unique: bool | None = None
    """True requires distinct items, False requires two equal items, and None allows both."""
    place: str = field(default="", compare=False)
    unique_place: str = field(default="", compare=False)

    def get_item_schema(self, index: int) -> Conjunction:
        return self.prefix[index] if index < len(self.prefix) else self.rest

    def intersect(self, other: ArrayCase) -> ArrayCase | None:
        length = max(len(self.prefix), len(other.prefix))
        items = [
            conjoin(*self.get_item_schema(at), *other.get_item_schema(at))
            for at in range(length + 1)
        ]
        min_items = max(self.min_items, other.min_items)
        max_items = min_upper_bound(self.max_items, other.max_items)
        if (FALSE,) in items:
            max_items = min_upper_bound(max_items, items.index((FALSE,)))
        if max_items is not None and min_items > max_items:
            return None
        if {self.unique, other.unique} == {True, False}:
            return None
        return ArrayCase(
            tuple(items[:-1]),
            items[-1],
            min_items,
            max_items,
            concat_unique(self.contains, other.contains),
            other.unique if self.unique is None else self.unique,
            self.place or other.place,
            self.unique_place or other.unique_place,
        )

    def complement(self) -> Iterator[ArrayCase]:
        if self.min_items:
            yield ArrayCase(max_items=self.min_items - 1)
        if self.max_items is not None:
            yield ArrayCase(min_items=self.max_items + 1)
        for index, item in enumerate(self.prefix):
            for node in item:
                yield ArrayCase((*[()] * index, conjoin(negate(node))), min_items=index + 1)
        counts = [Contains(negate(node), start=len(self.prefix)) for node in self.rest]
        for each in self.contains:
            if each.min_count:
                counts.append(Contains(each.item, 0, each.min_count - 1, each.start))
            if each.max_count is not None:
                counts.append(Contains(each.item, each.max_count + 1, None, each.start))
        for each in counts:
            if each.max_count == 0:
                yield ArrayCase(((),) * each.start, conjoin(negate(each.item)))
            else:
                min_items = each.min_count and each.start + each.min_count
                yield ArrayCase(min_items=min_items, contains=(each,), place=self.place)
        if self.unique is not None:
            min_items = 2 if self.unique else 0
            yield ArrayCase(
                min_items=min_items, unique=not self.unique, unique_place=self.unique_place
            )


@dataclass(frozen=True)
class PropertyConstraint:
    """Applies the schema `value` to the properties whose names match the schema `keys`."""

    keys: Formula
    value: Formula


@dataclass(frozen=True)
class ObjectCase:
    kind: ClassVar[str] = "object"

    properties: tuple[tuple[str, Conjunction], ...] = ()
    """The schema of each named property, if it is present. Includes every required key."""
    required: frozenset[str] = frozenset()
    for_all: tuple[PropertyConstraint, ...] = ()
    """Each holds for all matching properties, named or not, as `patternProperties` does."""
    exists: tuple[PropertyConstraint, ...] = ()
    """Each holds for at least one matching property. These come from negating `for_all`."""
    min_properties: int = 0
    max_properties: int | None = None
    dependent_required: tuple[tuple[str, str], ...] = ()
    """If the first key of a pair is present, so is the second. Both are in `properties`."""
    declared: tuple[str, ...] | None = None
    """The keys under the keyword `properties`, in order, or None without that keyword.

    This field and the next two affect only what is generated, not what is valid.
    """
    is_open: bool = False
    """Whether the schema has a keyword for undeclared keys, such as `additionalProperties`."""
    incidental_keys: frozenset[str] = frozenset()
    """Keys that are required only as one of several ways to fail another `oneOf` branch."""
    place: str = field(default="", compare=False)

    @cached_property
    def by_key(self) -> dict[str, Conjunction]:
        return dict(self.properties)

    @cached_property
    def mentioned_keys(self) -> frozenset[str]:
        """The keys that are declared, or that another key requires."""
        return frozenset(
            [*(self.declared or ()), *(needed for _, needed in self.dependent_required)]
        )

    def intersect(self, other: ObjectCase) -> ObjectCase | None:
        by_key = dict(self.by_key)
        for key, value in other.properties:
            by_key[key] = conjoin(*by_key[key], *value) if key in by_key else value
        required = self.required | other.required
        min_properties = max(self.min_properties, other.min_properties)
        max_properties = min_upper_bound(self.max_properties, other.max_properties)
        if max_properties is not None and max(min_properties, len(required)) > max_properties:
            return None
        if any(by_key[key] == (FALSE,) for key in required):
            return None
        declares_none = self.declared is None and other.declared is None
        return ObjectCase(
            tuple(by_key.items()),
            required,
            concat_unique(self.for_all, other.for_all),
            concat_unique(self.exists, other.exists),
            min_properties,
            max_properties,
            concat_unique(self.dependent_required, other.dependent_required),
            None if declares_none else concat_unique(self.declared or (), other.declared or ()),
            self.is_open or other.is_open,
            (self.incidental_keys - other.required) | (other.incidental_keys - self.required),
            self.place or other.place,
        )

    def complement(self) -> Iterator[ObjectCase]:
        for key, value in self.properties:
            # A required property fails if it is invalid or absent. One case covers both.
            required = frozenset() if key in self.required else frozenset([key])
            for node in value:
                yield ObjectCase(((key, conjoin(negate(node))),), required)
            if key in self.required and not value:
                yield ObjectCase(((key, (FALSE,)),))
        for each in self.for_all:
            if negate(each.value) is not FALSE:
                yield ObjectCase(
                    exists=(PropertyConstraint(each.keys, negate(each.value)),), place=self.place
                )
        for each in self.exists:
            yield ObjectCase(
                for_all=(PropertyConstraint(each.keys, negate(each.value)),), place=self.place
            )
        for key, needed in self.dependent_required:
            yield ObjectCase(((key, ()), (needed, (FALSE,))), frozenset([key]))
        if self.min_properties:
            yield ObjectCase(max_properties=self.min_properties - 1)
        if self.max_properties is not None:
            yield ObjectCase(min_properties=self.max_properties + 1, place=self.place)
