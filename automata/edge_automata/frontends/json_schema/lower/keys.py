"""Partitions an object's keys into named keys, and groups of other keys with equal constraints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edge_automata import ir, ranges, roles
from edge_automata.errors import GrammarError
from edge_automata.frontends.argument_types import Types
from edge_automata.frontends.json_schema.document.formats import StringLanguage
from edge_automata.frontends.json_schema.formula.containers import ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import (
    FALSE,
    Conjunction,
    Formula,
    conjoin,
    negate,
)
from edge_automata.frontends.json_schema.formula.scalars import StringCase
from edge_automata.frontends.json_schema.lower.context import LoweringContext
from edge_automata.frontends.json_schema.lower.strings import build_language, quote, quote_language
from edge_automata.frontends.value_syntax import Syntax
from edge_automata.fsm.conversion import build_minimal_dfa
from edge_automata.fsm.dfa import Dfa
from edge_automata.fsm.distinct import count_suffixes
from edge_automata.fsm.plan import MANY
from edge_automata.limits import LIMITS


@dataclass(frozen=True)
class ObjectKey:
    """One named key, or a group of unnamed keys, with the schema of its value."""

    key: ir.Expr
    value: Conjunction
    exists_indexes: tuple[int, ...]
    """The indexes of the constraints in `ObjectCase.exists` that this key can satisfy."""
    types: Types
    """The types that its value is read back as."""
    name: str | None = None
    required: bool = False


_KeyGroups = dict[tuple[Conjunction, tuple[int, ...]], ir.Expr]
"""The language of the unnamed keys that share an `ObjectKey.value` and `exists_indexes`."""


def partition_keys(
    case: ObjectCase, context: LoweringContext
) -> tuple[list[ObjectKey], list[ObjectKey]]:
    """Returns the named keys that may be generated, declared ones first, and the unnamed groups.

    The groups are disjoint, and each is a call to a distinct rule.
    """
    place = case.place or "#"
    groups = _group_unnamed_keys(case, context)
    names = dict.fromkeys(
        [*(case.declared or ()), *case.by_key, *_expand_small_groups(case, groups)]
    )
    unnamed = [
        ObjectKey(_lower_unnamed_keys(keys, place, context), *group, context.style.get_types(None))
        for group, keys in groups.items()
    ]
    named = list(_iter_named_keys(case, names, context))
    if context.style.syntax.sorts_keys:
        declared = set(case.declared or ())
        named.sort(key=lambda entry: (entry.name not in declared, str(entry.name).lower()))
    return named, unnamed


def spell_key(name: str, syntax: Syntax, place: str) -> ir.Text:
    if not syntax.can_write_key(name):
        raise GrammarError(
            f"this call format does not quote keys, so it cannot write the key {name!r:.80}; "
            f'rename it without any of {syntax.reserved!r}, or use format="json"',
            place,
        )
    return ir.Text(name + syntax.after_key) if syntax.reserved else quote(name)


def _lower_unnamed_keys(keys: ir.Expr, place: str, context: LoweringContext) -> ir.Expr:
    if (syntax := context.style.syntax).reserved:
        body, role = ir.seq(keys, ir.Text(syntax.after_key)), roles.TEXT
    else:
        body, role = quote_language(keys, place), roles.JSON
    return ir.Call(context.get_distinct_rule(body, place, role))


def _describe_unnamed_keys(case: ObjectCase, context: LoweringContext) -> StringCase:
    """Returns the other keys that can be written, and whose values are all read back alike."""
    style, names = context.style, frozenset(case.by_key)
    if style.types:
        names |= {it for it in style.types.declared if style.get_types(it) != style.get_types(None)}
    if not style.syntax.reserved:
        return StringCase(excluded=names)
    bare = ir.Repeat(ir.Chars(ranges.complement(ranges.from_chars(style.syntax.reserved))), 1)
    language = StringLanguage(bare, ir.Complement(bare), "")
    return StringCase(excluded=names, languages=((language, True),))


def needs_undeclared_key(case: ObjectCase, context: LoweringContext) -> bool:
    """Whether a closed object could fail another `oneOf` branch only with an undeclared key."""
    return _is_closed(case, context) and not all(
        _is_declared(case, name, context) for name in sorted(case.incidental_keys)
    )


def _is_declared(case: ObjectCase, name: str, context: LoweringContext) -> bool:
    return name in case.mentioned_keys or any(
        context.normalizer.key_matches(name, it.keys) for it in case.for_all
    )


def _iter_named_keys(
    case: ObjectCase, names: Iterable[str], context: LoweringContext
) -> Iterator[ObjectKey]:
    normalizer = context.normalizer
    for name in names:
        value, required = normalizer.get_property_schema(case, name), name in case.required
        if not required:
            if normalizer.is_empty(value):
                continue
            if _is_closed(case, context) and not _is_declared(case, name, context):
                continue
        exists_indexes = tuple(
            at for at, each in enumerate(case.exists) if normalizer.key_matches(name, each.keys)
        )
        key = spell_key(name, context.style.syntax, case.place or "#")
        yield ObjectKey(key, value, exists_indexes, context.style.get_types(name), name, required)


def _group_unnamed_keys(case: ObjectCase, context: LoweringContext) -> _KeyGroups:
    if _is_closed(case, context) and not case.for_all:
        return {}
    groups: dict[tuple[Conjunction, tuple[int, ...]], list[StringCase]] = {}
    for keys, inside in _split_unnamed_keys(case, context):
        if _is_closed(case, context) and not any(each.keys in inside for each in case.for_all):
            continue
        value = conjoin(*(each.value for each in case.for_all if each.keys in inside))
        exists_indexes = tuple(at for at, each in enumerate(case.exists) if each.keys in inside)
        if context.lower_value(value, context.style.get_types(None)) is not ir.NOTHING:
            groups.setdefault((value, exists_indexes), []).extend(keys)
    return {group: build_language(keys, case.place or "#") for group, keys in groups.items()}


def _expand_small_groups(case: ObjectCase, groups: _KeyGroups) -> list[str]:
    """Removes the groups that could run out of keys too early, and returns their keys as names.

    Too early is before an `exists` constraint or a bound on the number of properties is met.
    """
    if not case.exists and not (
        case.properties and (case.min_properties > 1 or case.max_properties is not None)
    ):
        return []
    place = case.place or "#"
    automata = {group: build_minimal_dfa(keys, place) for group, keys in groups.items()}
    sizes = {group: count_suffixes(dfa)[0] for group, dfa in automata.items()}
    all_small = sum(sizes.values()) <= LIMITS.key_groups
    names: list[str] = []
    for (value, exists_indexes), size in sizes.items():
        if all_small or (exists_indexes and size <= LIMITS.key_groups):
            names += _list_language(automata[value, exists_indexes])
            del groups[value, exists_indexes]
        elif exists_indexes and size < (
            MANY if case.max_properties is None else min(MANY, case.max_properties)
        ):
            reason = f"one of only {size:,} keys must be written, which is too many to list"
            raise GrammarError(f"{reason}; name them, or widen the pattern", place)
    return names


def _list_language(dfa: Dfa) -> list[str]:
    """Returns the sorted strings of a DFA whose language is finite."""
    prefixes = [("", 0)]
    for text, state in prefixes:
        for low, high, target, _ in dfa.edges[state]:
            prefixes += [(text + chr(code), target) for code in range(low, high + 1)]
    return sorted(text for text, state in prefixes if dfa.finals[state])


def _is_closed(case: ObjectCase, context: LoweringContext) -> bool:
    """Whether only declared keys may be generated."""
    return not context.spec.extra_keys and case.declared is not None and not case.is_open


def _split_unnamed_keys(
    case: ObjectCase, context: LoweringContext
) -> list[tuple[list[StringCase], tuple[Formula, ...]]]:
    """Splits the unnamed keys by the key schemas of `for_all` and `exists`.

    Returns each non-empty part, with the key schemas that it matches.
    """
    place = case.place or "#"

    def narrow(keys: list[StringCase], node: Formula) -> list[StringCase]:
        cases = context.normalizer.narrow_all(tuple(keys), (node,), place)
        return [
            each for each in cases if isinstance(each, StringCase) and _is_inhabited(each, place)
        ]

    keys = [_describe_unnamed_keys(case, context)]
    forbidden = [each.keys for each in case.for_all if each.value is FALSE]
    for node in forbidden:
        keys = narrow(keys, negate(node))
    regions: list[tuple[list[StringCase], tuple[Formula, ...]]] = [(keys, ())] if keys else []
    for node in dict.fromkeys(each.keys for each in case.for_all + case.exists):
        if node in forbidden:
            continue
        regions = [
            (part, sets)
            for keys, inside in regions
            for side, sets in ((node, (*inside, node)), (negate(node), inside))
            if (part := narrow(keys, side))
        ]
        if len(regions) > LIMITS.key_groups:
            reason = "the patterns for keys overlap in too many ways; anchor them with ^ and $"
            raise GrammarError(reason, place)
    return regions


def _is_inhabited(case: StringCase, place: str) -> bool:
    return (
        not case.languages or not build_minimal_dfa(build_language([case], place), place).is_empty
    )
