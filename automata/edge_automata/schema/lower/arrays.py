"""Arrays as graphs. A state holds the index, the counts of `contains` and the values used up."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from edge_automata import ir
from edge_automata.automaton.work import Work
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Arrays
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.graphs import explore
from edge_automata.schema.lower.unique import distinct_items, listed_items
from edge_automata.schema.nodes import Term, negate, term


class _State(NamedTuple):
    in_item: bool
    """An item comes next, and not a comma or the end."""
    position: int
    """Stops growing where all later items are alike."""
    counts: tuple[int, ...]
    used: frozenset[str] = frozenset()


def array_rule(case: Arrays, context: Context) -> ir.Rule:
    if case.unique is False:
        reason = (
            "an array cannot be made to repeat an item; keep uniqueItems out of not, if and oneOf"
        )
        raise GrammarError(reason, case.unique_place)
    if len(case.contains) > LIMITS.demands:
        reason = f"an array may have to contain up to {LIMITS.demands} different things; ask fewer"
        raise GrammarError(reason, case.place or "#")
    if case.most is not None and case.most <= 1:
        case = replace(case, unique=None)
    return _Array(case, context).rule()


class _Array:
    def __init__(self, case: Arrays, context: Context) -> None:
        self._case, self._context = case, context
        horizon = max(len(case.prefix), *(each.start for each in case.contains), 0)
        # Small bounds are cheaper as states, and one that the prefix reaches costs none at all.
        reach = case.least if case.most is None else case.most
        self._counted = reach > max(horizon, 1)
        self._horizon = horizon if self._counted else max(horizon, reach)
        self._tick = ir.Tick() if self._counted else ir.EMPTY
        self._listed: dict[Term, list[str] | None] = {}
        self._distinct: ir.Expr | None = None
        if case.unique:
            self._choose_uniqueness()

    def rule(self) -> ir.Rule:
        case, gap = self._case, self._context.layout.gap
        start = _State(True, 0, (0,) * len(case.contains))
        work = Work(
            case.place or "#",
            "this array has too many states; ask for fewer or smaller counts with contains",
        )
        items = explore(start, self._moves, work)
        may_be_empty = not case.least and not any(each.least for each in case.contains)
        inner = ir.optional(items) if may_be_empty else items
        body = ir.seq(ir.Text("["), gap, inner, ir.Text("]"))
        return ir.Rule(body, "", case.least, case.most) if self._counted else ir.Rule(body)

    def _choose_uniqueness(self) -> None:
        case = self._case
        terms = [case.item(at) for at in range(self._horizon + 1) if at != case.most]
        listed = [listed_items(item, self._context) for item in terms]
        values = {text for texts in listed for text in texts or ()}
        plain = not case.prefix and not case.contains
        if None not in listed and len(values) <= (4 if plain else LIMITS.unordered):
            return
        self._distinct = (
            distinct_items(case.rest, self._context, case.unique_place) if plain else None
        )
        if self._distinct is None:
            raise GrammarError(
                "uniqueItems is enforced only for strings, integers and listed scalars, and with "
                f"prefixItems or contains only for up to {LIMITS.unordered} listed ones; remove it "
                "and check the answer afterwards",
                case.unique_place,
            )

    def _moves(self, state: _State) -> Iterator[tuple[ir.Expr, _State | None]]:
        case, layout = self._case, self._context.layout
        if not state.in_item:
            if self._counted or case.most is None or state.position < case.most:
                yield layout.comma, state._replace(in_item=True)
            counted = zip(state.counts, case.contains, strict=True)
            long_enough = self._counted or state.position >= case.least
            if long_enough and all(count >= each.least for count, each in counted):
                yield ir.EMPTY, None
            return
        if state.position == case.most and not self._counted:
            return
        index = min(state.position + 1, self._horizon)
        for item, counts in self._items(state):
            for value, used in self._values(item, state.used):
                yield ir.seq(value, self._tick, layout.gap), _State(False, index, counts, used)

    def _items(self, state: _State) -> Iterator[tuple[Term, tuple[int, ...]]]:
        """Each way for the next item to count or not to count towards each `contains`."""
        options: list[list[tuple[Term, int]]] = []
        for count, each in zip(state.counts, self._case.contains, strict=True):
            if state.position < each.start or (each.most is None and count >= each.least):
                options.append([((), count)])
                continue
            # With no upper bound, a match need not be counted.
            passed = () if each.most is None else (negate(each.item),)
            options.append([(passed, count)])
            if count != each.most:
                options[-1].append(((each.item,), count + 1))
        for choice in product(*options):
            asked = (node for nodes, _ in choice for node in nodes)
            yield (
                term(*self._case.item(state.position), *asked),
                tuple(count for _, count in choice),
            )

    def _values(self, item: Term, used: frozenset[str]) -> list[tuple[ir.Expr, frozenset[str]]]:
        if not self._case.unique or self._distinct:
            return [(self._distinct or self._context.value(item), used)]
        if item not in self._listed:
            self._listed[item] = listed_items(item, self._context)
        texts = self._listed[item] or ()
        return [(ir.Text(text), used | {text}) for text in texts if text not in used]
