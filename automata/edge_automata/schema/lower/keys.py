"""The keys of an object, sorted into groups within which every key is treated alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edge_automata import ir
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.dfa import minimal_dfa
from edge_automata.automaton.distinct import count_endings
from edge_automata.automaton.plan import MANY
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.strings import canonical, language_of, quoted
from edge_automata.schema.nodes import FALSE, Node, Term, negate, term
from edge_automata.schema.scalars import Strings
from edge_automata.terms import roles


@dataclass(frozen=True)
class Slot:
    """One named key, or a group of unnamed ones."""

    key: ir.Expr
    value: Term
    answers: tuple[int, ...]
    """The demands for `some` member whose keys this one is among."""
    name: str | None = None
    required: bool = False


_Groups = dict[tuple[Term, tuple[int, ...]], ir.Expr]
"""The language of the unnamed keys that share a value and `Slot.answers`."""


def slots_of(case: Objects, context: Context) -> tuple[list[Slot], list[Slot]]:
    """The named keys that may be written, declared ones first, and the groups of other keys.

    The groups share no key, and each is a call to a distinct rule.
    """
    place = case.place or "#"
    groups = _groups(case, context)
    names = dict.fromkeys([*(case.declared or ()), *case.terms, *_name_scarce(case, groups)])
    unnamed = [
        Slot(ir.Call(context.distinct(canonical(keys, place), place, roles.JSON)), *group)
        for group, keys in groups.items()
    ]
    return list(_named(case, names, context)), unnamed


def needs_undeclared_key(case: Objects, context: Context) -> bool:
    return _is_closed(case, context) and not all(
        _is_declared(case, name, context) for name in sorted(case.contrived)
    )


def _is_declared(case: Objects, name: str, context: Context) -> bool:
    return name in case.mentioned or any(context.algebra.holds(name, it.keys) for it in case.every)


def _named(case: Objects, names: Iterable[str], context: Context) -> Iterator[Slot]:
    algebra = context.algebra
    for name in names:
        value, required = algebra.member(case, name), name in case.required
        if not required:
            if algebra.is_empty(value):
                continue
            if _is_closed(case, context) and not _is_declared(case, name, context):
                continue
        answers = tuple(at for at, each in enumerate(case.some) if algebra.holds(name, each.keys))
        yield Slot(quoted(name), value, answers, name, required)


def _groups(case: Objects, context: Context) -> _Groups:
    if _is_closed(case, context) and not case.every:
        return {}
    groups: dict[tuple[Term, tuple[int, ...]], list[Strings]] = {}
    for keys, inside in _regions(case, context):
        if _is_closed(case, context) and not any(each.keys in inside for each in case.every):
            continue
        value = term(*(each.value for each in case.every if each.keys in inside))
        answers = tuple(at for at, each in enumerate(case.some) if each.keys in inside)
        if context.value(value) is not ir.NOTHING:
            groups.setdefault((value, answers), []).extend(keys)
    return {group: language_of(keys, case.place or "#") for group, keys in groups.items()}


def _name_scarce(case: Objects, groups: _Groups) -> list[str]:
    """Takes out the groups that could be used up before a demand is met, and lists their keys."""
    if not case.some and not (case.named and (case.least > 1 or case.most is not None)):
        return []
    place = case.place or "#"
    automata = {group: minimal_dfa(keys, place) for group, keys in groups.items()}
    sizes = {group: count_endings(dfa)[0] for group, dfa in automata.items()}
    all_scarce = sum(sizes.values()) <= LIMITS.key_groups
    names: list[str] = []
    for (value, answers), size in sizes.items():
        if all_scarce or (answers and size <= LIMITS.key_groups):
            names += _texts(automata[value, answers])
            del groups[value, answers]
        elif answers and size < (MANY if case.most is None else min(MANY, case.most)):
            reason = f"one of only {size:,} keys must be written, which is too many to list"
            raise GrammarError(f"{reason}; name them, or widen the pattern", place)
    return names


def _texts(dfa: Dfa) -> list[str]:
    """Of a finite language."""
    prefixes = [("", 0)]
    for text, state in prefixes:
        for low, high, target, _ in dfa.edges[state]:
            prefixes += [(text + chr(code), target) for code in range(low, high + 1)]
    return sorted(text for text, state in prefixes if dfa.finals[state])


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
    return not case.languages or not minimal_dfa(language_of([case], place), place).is_empty
