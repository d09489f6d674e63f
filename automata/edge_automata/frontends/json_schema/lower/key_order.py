"""Chooses the order in which an object's keys may come, and how its automaton tracks them.

A key is tracked in one of three ways. An *ordered* key has a fixed position, which the states pass
in turn. A *subset* key comes in any order, at the cost of a state for each subset of such keys. A
*distinct* key comes in any order and costs no states: it belongs to a distinct rule, which the
matcher keeps from repeating. The planner that finishes an answer within its token budget does not
know which distinct keys are used up, so a key that the rest of the object depends on cannot be
distinct.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.formula.containers import ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import TRUE
from edge_automata.frontends.json_schema.lower.keys import ObjectKey
from edge_automata.limits import LIMITS

ALWAYS_SUBSET_KEYS = 4
"""Up to this many keys in any order are always subset keys."""

_MAX_SUBSET_KEYS: ContextVar[int | None] = ContextVar("subset_keys", default=None)


@contextmanager
def without_distinct_keys(subset_keys: int | None) -> Iterator[None]:
    """Makes objects and XML elements track every name in their states, as required phrases need.

    An object with more than `subset_keys` named keys then keeps the declared order. None leaves the
    default behaviour.
    """
    token = _MAX_SUBSET_KEYS.set(subset_keys)
    try:
        yield
    finally:
        _MAX_SUBSET_KEYS.reset(token)


def get_max_subset_keys() -> int | None:
    """Returns the limit that `without_distinct_keys` has set, or None if there is none."""
    return _MAX_SUBSET_KEYS.get()


@dataclass(frozen=True)
class KeyArrangement:
    """An object's named keys, divided by how they are tracked."""

    ordered: Sequence[ObjectKey] = ()
    subset: Sequence[ObjectKey] = ()
    distinct: Sequence[ObjectKey] = ()
    interleaved: bool = False
    """Whether distinct and unnamed keys may come between the ordered ones, and not only after."""


def choose_declared_order(
    case: ObjectCase, named: list[ObjectKey], counted: bool
) -> KeyArrangement:
    """Puts the declared keys in their order, and the other keys after them.

    `counted` says whether the number of properties must be counted.
    """
    declared = set(case.declared or ())
    count = sum(key.name in declared for key in named)
    if len(named) - count <= ALWAYS_SUBSET_KEYS:
        return KeyArrangement(named[:count], named[count:])
    if counted or case.dependent_required or case.exists or _MAX_SUBSET_KEYS.get() is not None:
        return KeyArrangement(named)
    return KeyArrangement(named[:count], distinct=named[count:])


def iter_free_orders(
    case: ObjectCase, named: list[ObjectKey], counted: bool
) -> Iterator[KeyArrangement]:
    """Yields the key orders that are freer than the declared order, the freest first."""
    if (limit := _MAX_SUBSET_KEYS.get()) is not None:
        if len(named) <= limit:
            yield KeyArrangement(subset=named)
        return
    tracked, others = _split_tracked_keys(case, named, counted)
    if len({(key.value, key.required) for key in others}) > LIMITS.unordered_values:
        return
    if len(tracked) <= LIMITS.unordered:
        yield KeyArrangement(subset=tracked, distinct=others)
    if others:
        yield KeyArrangement(tracked, distinct=others, interleaved=True)


def choose_any_order(case: ObjectCase, named: list[ObjectKey], counted: bool) -> KeyArrangement:
    """Returns the key order for `key_order="any"`, or raises if the object is too large for it."""
    freest = next(iter_free_orders(case, named, counted), None)
    if freest is not None and not freest.ordered:
        return freest
    if _MAX_SUBSET_KEYS.get() is not None:
        return choose_declared_order(case, named, counted)
    raise GrammarError(
        f'key_order="any" takes up to {LIMITS.unordered} keys that depend on each other or on the '
        f"number of keys, and up to {LIMITS.unordered_values:,} different schemas among the rest; "
        'split this object, or use key_order="auto"',
        case.place or "#",
    )


def _split_tracked_keys(
    case: ObjectCase, named: list[ObjectKey], counted: bool
) -> tuple[list[ObjectKey], list[ObjectKey]]:
    """Returns the keys that the states must track, and the keys that can be distinct keys."""
    dependent = {name for pair in case.dependent_required for name in pair}
    names = {
        key.name
        for key in named
        if key.name in dependent
        or (counted and key.required)
        or any(case.exists[at].value is not TRUE for at in key.exists_indexes)
    }
    # The counter can leave out the tracked keys only if their number is fixed.
    if len(named) <= ALWAYS_SUBSET_KEYS or (counted and not names <= case.required):
        return named, []
    return [it for it in named if it.name in names], [it for it in named if it.name not in names]


def find_cases_with_optional_keys(cases: Sequence[ObjectCase]) -> set[ObjectCase]:
    """Returns the cases of one value that require a key which the schema leaves optional.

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
