"""The order in which an object's keys may come, and how its automaton keeps track of them.

A key is tracked in one of three ways. An *ordered* key has a position, which states pass in turn.
A *subset* key comes in any order, with a state for each subset of those written. A *distinct* key
comes in any order too and costs no states: it is a text of a distinct rule, which the matcher
keeps from repeating. Plans do not know which distinct keys are used up, so a key on which the rest
of the object depends cannot be one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.keys import Slot
from edge_automata.schema.nodes import TRUE

_FEW_KEYS = 4
"""Up to this many keys in any order are always subset keys."""

_SUBSET_KEYS: ContextVar[int | None] = ContextVar("subset_keys", default=None)


@contextmanager
def without_distinct_keys(subset_keys: int | None) -> Iterator[None]:
    """Has objects track every named key in their states, as some terms need. None changes nothing.

    An object with over `subset_keys` named keys then keeps the declared order.
    """
    token = _SUBSET_KEYS.set(subset_keys)
    try:
        yield
    finally:
        _SUBSET_KEYS.reset(token)


@dataclass(frozen=True)
class Arrangement:
    ordered: Sequence[Slot] = ()
    subset: Sequence[Slot] = ()
    distinct: Sequence[Slot] = ()
    interleaved: bool = False
    """Whether distinct and unnamed keys may come between the ordered ones, and not only after."""


def in_declared_order(case: Objects, named: list[Slot], counted: bool) -> Arrangement:
    """The declared keys in their order, then the others."""
    declared = set(case.declared or ())
    count = sum(slot.name in declared for slot in named)
    if len(named) - count <= _FEW_KEYS:
        return Arrangement(named[:count], named[count:])
    if counted or case.needs or case.some or _SUBSET_KEYS.get() is not None:
        return Arrangement(named)
    return Arrangement(named[:count], distinct=named[count:])


def in_free_orders(case: Objects, named: list[Slot], counted: bool) -> Iterator[Arrangement]:
    """Arrangements that are freer than the declared order, the freest first."""
    if (most := _SUBSET_KEYS.get()) is not None:
        if len(named) <= most:
            yield Arrangement(subset=named)
        return
    tracked, others = _tracked(case, named, counted)
    if len({(slot.value, slot.required) for slot in others}) > LIMITS.unordered_values:
        return
    if len(tracked) <= LIMITS.unordered:
        yield Arrangement(subset=tracked, distinct=others)
    if others:
        yield Arrangement(tracked, distinct=others, interleaved=True)


def in_any_order(case: Objects, named: list[Slot], counted: bool) -> Arrangement:
    freest = next(in_free_orders(case, named, counted), None)
    if freest is not None and not freest.ordered:
        return freest
    if _SUBSET_KEYS.get() is not None:
        return in_declared_order(case, named, counted)
    raise GrammarError(
        f'key_order="any" takes up to {LIMITS.unordered} keys that depend on each other or on the '
        f"number of keys, and up to {LIMITS.unordered_values:,} different schemas among the rest; "
        'split this object, or use key_order="auto"',
        case.place or "#",
    )


def _tracked(case: Objects, named: list[Slot], counted: bool) -> tuple[list[Slot], list[Slot]]:
    """The keys that states must track, and the keys that can be distinct ones."""
    tied = {name for pair in case.needs for name in pair}
    names = {
        slot.name
        for slot in named
        if slot.name in tied
        or (counted and slot.required)
        or any(case.some[at].value is not TRUE for at in slot.answers)
    }
    # The counter can leave out the tracked keys only if their number is fixed.
    if len(named) <= _FEW_KEYS or (counted and not names <= case.required):
        return named, []
    return [it for it in named if it.name in names], [it for it in named if it.name not in names]


def with_optional_keys(cases: Sequence[Objects]) -> set[Objects]:
    """Those of a value's cases that require a key which the schema leaves optional.

    `anyOf`, `if` and `dependentSchemas` split one object into cases, of which some require a key
    and others do not. Such cases start with the same declared keys.
    """
    optional: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for case in cases:
        if case.declared:
            optional[case.declared] |= set(case.declared) - case.required
    lengths = {len(declared) for declared, names in optional.items() if names}
    return {
        case
        for case in cases
        if case.declared
        and any(case.required & optional.get(case.declared[:n], set()) for n in lengths)
    }
