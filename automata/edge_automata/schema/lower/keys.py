"""The keys of an object, sorted into groups within which every key is treated alike."""

from __future__ import annotations

from dataclasses import dataclass

from edge_automata import ir
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.strings import canonical, language_of, quoted
from edge_automata.schema.nodes import FALSE, Node, Term, negate, term
from edge_automata.schema.scalars import Strings


@dataclass(frozen=True)
class Slot:
    """One named key, or a group of unnamed ones."""

    key: ir.Expr
    value: Term
    answers: tuple[int, ...]
    """The demands for `some` member whose keys this one is among."""
    name: str | None = None
    required: bool = False


def named_slots(case: Objects, context: Context) -> list[Slot]:
    """The declared keys in order, and then the other named ones, less those never written."""
    algebra = context.algebra
    declared = dict.fromkeys(case.declared or ())
    slots = []
    for name in {**declared, **case.terms}:
        value, required = algebra.member(case, name), name in case.required
        if not required:
            if algebra.is_empty(value):
                continue
            spoken_of = name in declared or any(algebra.holds(name, it.keys) for it in case.every)
            if _is_closed(case, context) and not spoken_of:
                continue
        answers = tuple(at for at, each in enumerate(case.some) if algebra.holds(name, each.keys))
        slots.append(Slot(quoted(name), value, answers, name, required))
    return slots


def unnamed_slots(case: Objects, context: Context) -> list[Slot]:
    """Groups of the remaining keys. They share no key, and each is a call to a distinct rule."""
    if _is_closed(case, context) and not case.every:
        return []
    groups: dict[tuple[Term, tuple[int, ...]], list[Strings]] = {}
    for keys, inside in _regions(case, context):
        if _is_closed(case, context) and not any(each.keys in inside for each in case.every):
            continue
        value = term(*(each.value for each in case.every if each.keys in inside))
        answers = tuple(at for at, each in enumerate(case.some) if each.keys in inside)
        if not context.algebra.is_empty(value):
            groups.setdefault((value, answers), []).extend(keys)
    place = case.place or "#"
    return [
        Slot(ir.Call(context.distinct(canonical(language_of(keys), place), place)), *group)
        for group, keys in groups.items()
    ]


def _is_closed(case: Objects, context: Context) -> bool:
    return not context.spec.extra_keys and case.declared is not None and not case.open


def _regions(case: Objects, context: Context) -> list[tuple[list[Strings], tuple[Node, ...]]]:
    """The unnamed keys, cut by the sets that the object speaks of, and the sets of each part."""
    place = case.place or "#"

    def within(keys: list[Strings], node: Node) -> list[Strings]:
        cases = context.algebra.narrow_all(tuple(keys), (node,), place)
        return [each for each in cases if isinstance(each, Strings) and _has_text(each, place)]

    keys = [Strings(excluded=frozenset(case.terms))]
    forbidden = [each.keys for each in case.every if each.value is FALSE]
    for node in forbidden:
        keys = within(keys, negate(node))
    regions: list[tuple[list[Strings], tuple[Node, ...]]] = [(keys, ())] if keys else []
    for node in dict.fromkeys(each.keys for each in case.every + case.some):
        if node in forbidden:
            continue
        regions = [
            (part, sets)
            for keys, inside in regions
            for side, sets in ((node, (*inside, node)), (negate(node), inside))
            if (part := within(keys, side))
        ]
        if len(regions) > LIMITS.key_groups:
            reason = "the patterns for keys overlap in too many ways; anchor them with ^ and $"
            raise GrammarError(reason, place)
    return regions


def _has_text(case: Strings, place: str) -> bool:
    return not case.languages or not minimal_dfa(language_of([case]), place).is_empty
