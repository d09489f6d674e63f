"""Lowers an array to a graph whose states hold the index, `contains` counts and used values."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.argument_types import ALL_TYPES
from edge_automata.frontends.json_schema.formula.cases import Case
from edge_automata.frontends.json_schema.formula.containers import ArrayCase
from edge_automata.frontends.json_schema.formula.nodes import Conjunction, conjoin, negate
from edge_automata.frontends.json_schema.formula.scalars import LiteralCase, NumberCase, StringCase
from edge_automata.frontends.json_schema.lower.context import LoweringContext
from edge_automata.frontends.json_schema.lower.graphs import build_graph
from edge_automata.frontends.json_schema.lower.numbers import (
    format_decimal,
    list_values,
)
from edge_automata.frontends.json_schema.lower.strings import quote
from edge_automata.frontends.value_syntax import JSON
from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.limits import LIMITS


class _ArrayState(NamedTuple):
    expects_item: bool
    """Whether an item comes next, rather than a comma or the closing bracket."""
    position: int
    """The index of the next item, capped where all later items have the same schema."""
    counts: tuple[int, ...]
    """The number of matching items so far, for each `contains`."""
    used: frozenset[str] = frozenset()
    """The texts of the items so far, if the states enforce `uniqueItems`."""


def lower_array(case: ArrayCase, context: LoweringContext) -> ir.Rule:
    if case.unique is False:
        reason = (
            "an array cannot be made to repeat an item; keep uniqueItems out of not, if and oneOf"
        )
        raise GrammarError(reason, case.unique_place)
    if len(case.contains) > LIMITS.demands:
        reason = f"an array takes up to {LIMITS.demands} different contains constraints; use fewer"
        raise GrammarError(reason, case.place or "#")
    if case.max_items is not None and case.max_items <= 1:
        case = replace(case, unique=None)
    rules = _ArrayBuilder(case, context).build_rules()
    return rules[0] if len(rules) == 1 else ir.Rule(ir.alt(*map(ir.Call, rules)))


class _ArrayBuilder:
    def __init__(self, case: ArrayCase, context: LoweringContext) -> None:
        self._case, self._context = case, context
        last_position = max(len(case.prefix), *(each.start for each in case.contains), 0)
        # States are cheaper than the counter for a bound of 1, and free for one within the prefix.
        bound = case.min_items if case.max_items is None else case.max_items
        self._counted = context.may_call and bound > max(last_position, 1)
        self._last_position = last_position if self._counted else max(last_position, bound)
        self._tick = ir.Tick() if self._counted else ir.EMPTY
        self._listed: dict[Conjunction, list[str] | None] = {}
        self._strings: dict[str, ir.Rule] = {}

    def build_rules(self) -> list[ir.Rule]:
        """Returns one rule, or one for each way to spell distinct items."""
        spellings = self._lower_distinct_items() if self._case.unique else []
        return list(map(self._build_rule, spellings)) or [self._build_rule(None)]

    def _build_rule(self, distinct: ir.Expr | None) -> ir.Rule:
        self._distinct = distinct
        case, gap = self._case, self._context.whitespace.gap
        start = _ArrayState(True, 0, (0,) * len(case.contains))
        work = CompileBudget(
            case.place or "#",
            "this array has too many states; ask for fewer or smaller counts with contains",
        )
        items = build_graph(start, self._transitions, work)
        may_be_empty = not case.min_items and not any(each.min_count for each in case.contains)
        inner = ir.optional(items) if may_be_empty else items
        body = ir.seq(ir.Text("["), gap, inner, ir.Text("]"))
        return ir.Rule(body, "", case.min_items, case.max_items) if self._counted else ir.Rule(body)

    def _lower_distinct_items(self) -> list[ir.Expr]:
        """Returns none if there are so few values that the states can enforce `uniqueItems`."""
        case = self._case
        schemas = [
            case.get_item_schema(at)
            for at in range(self._last_position + 1)
            if at != case.max_items
        ]
        listed = [_list_item_texts(item, self._context) for item in schemas]
        values = {text for texts in listed for text in texts or ()}
        plain = not case.prefix and not case.contains
        has_rule = plain and self._context.may_call
        if None not in listed and len(values) <= (4 if has_rule else LIMITS.unordered):
            return []
        if not plain:
            raise GrammarError(
                "with prefixItems or contains, uniqueItems is enforced only for up to "
                f"{LIMITS.unordered} listed scalars; remove it, and check the answer afterwards",
                case.unique_place,
            )
        context = self._context
        return context.lower_unique_item(context, case.rest, self._tick, case.unique_place)

    def _transitions(self, state: _ArrayState) -> Iterator[tuple[ir.Expr, _ArrayState | None]]:
        case, whitespace = self._case, self._context.whitespace
        if not state.expects_item:
            if self._counted or case.max_items is None or state.position < case.max_items:
                yield whitespace.comma, state._replace(expects_item=True)
            counted = zip(state.counts, case.contains, strict=True)
            long_enough = self._counted or state.position >= case.min_items
            if long_enough and all(count >= each.min_count for count, each in counted):
                yield ir.EMPTY, None
            return
        if state.position == case.max_items and not self._counted:
            return
        index = min(state.position + 1, self._last_position)
        for item, counts in self._iter_item_choices(state):
            for value, used in self._lower_item(item, state.used):
                after = _ArrayState(False, index, counts, used)
                tick = ir.EMPTY if self._distinct else self._tick  # that has its own
                yield ir.seq(value, tick, whitespace.gap), after

    def _iter_item_choices(
        self, state: _ArrayState
    ) -> Iterator[tuple[Conjunction, tuple[int, ...]]]:
        """Yields the next item's schema and the new counts, for each choice of `contains` met."""
        options: list[list[tuple[Conjunction, int]]] = []
        for count, each in zip(state.counts, self._case.contains, strict=True):
            if state.position < each.start or (each.max_count is None and count >= each.min_count):
                options.append([((), count)])
                continue
            # With no upper bound, a match need not be counted.
            uncounted = () if each.max_count is None else (negate(each.item),)
            options.append([(uncounted, count)])
            if count != each.max_count:
                options[-1].append(((each.item,), count + 1))
        for choice in product(*options):
            nodes_to_match = (node for nodes, _ in choice for node in nodes)
            yield (
                conjoin(*self._case.get_item_schema(state.position), *nodes_to_match),
                tuple(count for _, count in choice),
            )

    def _lower_item(
        self, item: Conjunction, used: frozenset[str]
    ) -> list[tuple[ir.Expr, frozenset[str]]]:
        if not self._case.unique or self._distinct:
            return [(self._distinct or self._context.lower_value(item, ALL_TYPES), used)]
        if item not in self._listed:
            self._listed[item] = _list_item_texts(item, self._context)
        texts = self._listed[item] or ()
        return [(self._lower_listed(text), used | {text}) for text in texts if text not in used]

    def _lower_listed(self, text: str) -> ir.Expr:
        """Phrases can tell a string from the brackets in JSON. Otherwise it needs its own role."""
        style = self._context.style
        spelled = spell_scalar(text, self._context, self._case.unique_place)
        if style.syntax is JSON or not self._context.may_call or not text.startswith('"'):
            return spelled
        rule = ir.Rule(spelled, role=style.quotes[0].quoting.role)
        return ir.Call(self._strings.setdefault(text, rule))


def spell_scalar(text: str, context: LoweringContext, place: str) -> ir.Expr:
    """Returns the usual spelling of a scalar that is given as JSON."""
    syntax, quotes = context.style.syntax, context.style.quotes[0]
    if syntax is JSON or not text.startswith('"'):
        return ir.Text(syntax.literals.get(text, (text,))[0])
    quotes.restrict(StringCase(frozenset([string := json.loads(text)])), place)
    return quotes.spell(string)


def _list_item_texts(item: Conjunction, context: LoweringContext) -> list[str] | None:
    """Returns the JSON text of each value of `item`, or None unless they are a few scalars."""
    texts = []
    for case in context.normalizer.normalize(item):
        listed = list_texts(case, LIMITS.unordered)
        if listed is None:
            return None
        texts += listed
    return list(dict.fromkeys(texts))


def list_texts(case: Case, limit: int) -> list[str] | None:
    """Returns the JSON texts of listed scalars, or of up to `limit` numbers. Otherwise None."""
    if isinstance(case, LiteralCase):
        return [case.kind]
    if isinstance(case, StringCase) and case.values is not None:
        return [quote(text).text for text in sorted(case.values)]
    numbers = list_values(case, limit) if isinstance(case, NumberCase) else None
    return None if numbers is None else [format_decimal(value) for value in sorted(numbers)]
