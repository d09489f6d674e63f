"""Lowers an object to a graph in which each key comes at most once. See also `key_order.py`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from typing import NamedTuple

from edge_automata import ir, roles
from edge_automata.errors import GrammarError
from edge_automata.frontends.argument_types import Types
from edge_automata.frontends.json_schema.formula.containers import ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import TRUE, Conjunction, conjoin
from edge_automata.frontends.json_schema.lower.context import LoweringContext
from edge_automata.frontends.json_schema.lower.graphs import (
    EDGE_COMPILE_STEPS,
    build_bounded_graph,
    build_graph,
)
from edge_automata.frontends.json_schema.lower.key_order import (
    KeyArrangement,
    choose_any_order,
    choose_declared_order,
    iter_free_orders,
)
from edge_automata.frontends.json_schema.lower.keys import ObjectKey, partition_keys
from edge_automata.fsm.compile_budget import CompileBudget
from edge_automata.limits import LIMITS

_EDGES_PER_KEY = 24

_TOO_MANY_STATES = (
    "this object has too many states; tell the branches of oneOf apart by a required "
    "constant property, and declare keys next to those that they depend on"
)

_Names = frozenset[str | None]
_NO_NAMES: _Names = frozenset()
_KeysByKey = dict[str | None, _Names]
_KeyTraits = tuple[Conjunction, tuple[int, ...], Types, bool]


class _ObjectState(NamedTuple):
    expects_member: bool
    """Whether a property comes next, rather than a comma or the closing brace."""
    position: int
    """The index of the first ordered key that may still come."""
    unmet: tuple[int, ...]
    """The indexes of the `exists` constraints that no property has satisfied yet."""
    written: _Names = _NO_NAMES
    """The subset keys that have come."""
    pending: _Names = _NO_NAMES
    """The keys that must still come, because an earlier key requires them."""
    forbidden: _Names = _NO_NAMES
    """The later keys that may not come, because they require a key that was skipped."""
    just_skipped: bool = False
    """Whether an ordered key was just skipped, in an interleaved key order."""


def lower_object(case: ObjectCase, context: LoweringContext, has_optional_keys: bool) -> ir.Rule:
    """Returns the rule for an object, with the freest key order that the options and limits allow.

    `has_optional_keys` says that the case requires a key which another case of the value does not.
    """
    named, unnamed = partition_keys(case, context)
    if not unnamed and len(named) < case.min_properties:
        context.short_of_keys.append(case)
    may_exceed = case.max_properties is not None and (unnamed or len(named) > case.max_properties)
    counted = bool(may_exceed) or case.min_properties > max(1, len(case.required))

    def make_builder(keys: KeyArrangement) -> _ObjectBuilder:
        return _ObjectBuilder(case, context, keys, unnamed, counted)

    order = context.spec.key_order
    if order == "any":
        return make_builder(choose_any_order(case, named, counted)).build_rule()
    if order == "auto" and (has_optional_keys or not all(entry.required for entry in named)):
        for keys in iter_free_orders(case, named, counted):
            if rule := make_builder(keys).build_rule_within_budget():
                return rule
    return make_builder(choose_declared_order(case, named, counted)).build_rule()


def lower_ordered_object(
    case: ObjectCase, context: LoweringContext, keys: list[ObjectKey]
) -> ir.Expr:
    """Matches an object that has only `keys`, in that order. It makes no call of its own."""
    return _ObjectBuilder(case, context, KeyArrangement(keys), [], counted=False).build_rule().body


def _index_dependencies(
    case: ObjectCase, ordered: Sequence[ObjectKey]
) -> tuple[_KeysByKey, _KeysByKey]:
    """Returns, for each key, the keys that writing it requires and those that skipping it forbids.

    Each dependency is recorded at whichever of its two keys comes first.
    """
    requires: _KeysByKey = defaultdict(frozenset)
    forbids: _KeysByKey = defaultdict(frozenset)
    positions = {entry.name: at for at, entry in enumerate(ordered)}
    for key, needed in case.dependent_required:
        if positions.get(needed, len(ordered)) < positions.get(key, len(ordered)):
            forbids[needed] |= {key}
        else:
            requires[key] |= {needed}
    return requires, forbids


class _ObjectBuilder:
    def __init__(
        self,
        case: ObjectCase,
        context: LoweringContext,
        keys: KeyArrangement,
        unnamed: list[ObjectKey],
        counted: bool,
    ) -> None:
        self._case, self._context = case, context
        self._ordered, self._subset, self._interleaved = keys.ordered, keys.subset, keys.interleaved
        self._distinct = [*self._group_keys(keys.distinct), *unnamed]
        tracked = [*keys.ordered, *keys.subset]
        self._min_ticks, self._max_ticks = case.min_properties, case.max_properties
        if not counted:  # the counter can then check that all required distinct keys come
            ticking = [entry for entry in self._distinct if entry.required]
            self._min_ticks, self._max_ticks = sum(entry.required for entry in keys.distinct), None
        elif keys.distinct:  # every tracked key is required
            ticking = self._distinct
            self._min_ticks = max(0, case.min_properties - len(tracked))
            self._max_ticks = (
                None if case.max_properties is None else case.max_properties - len(tracked)
            )
        else:
            ticking = tracked + self._distinct
        self._ticking = set(map(id, ticking))
        self._subset_names = {entry.name for entry in self._subset}
        self._subset_required = self._subset_names & case.required
        ends = (at + 1 for at, entry in enumerate(self._ordered) if entry.required)
        self._first_end = max(ends, default=0)
        self._members: dict[tuple[int, tuple[int, ...]], ir.Expr] = {}
        self._requires, self._forbids = _index_dependencies(case, self._ordered)
        self._start = _ObjectState(True, 0, tuple(range(len(case.exists))))

    def _group_keys(self, entries: Sequence[ObjectKey]) -> Iterator[ObjectKey]:
        """Merges keys with equal constraints into one rule, so the matcher follows fewer rules."""
        groups: dict[_KeyTraits, list[ir.Expr]] = defaultdict(list)
        for entry in entries:
            groups[entry.value, entry.exists_indexes, entry.types, entry.required].append(entry.key)
        for (value, exists_indexes, types, required), keys in groups.items():
            rule = self._context.get_distinct_rule(
                ir.Alt(tuple(keys)), self._case.place or "#", roles.FIXED
            )
            yield ObjectKey(ir.Call(rule), value, exists_indexes, types, required=required)

    def build_rule(self) -> ir.Rule:
        place = self._case.place or "#"
        # After an ordered key, any later one up to the next required key may follow.
        runs = groupby(self._ordered, lambda entry: entry.required)
        pairs = sum(len(list(run)) ** 2 // 2 for required, run in runs if not required)
        if pairs > LIMITS.ordered_pairs:
            raise GrammarError(
                "this object has too many optional keys to keep them in order; split it, or use "
                f'key_order="auto" with up to {LIMITS.unordered_values:,} different schemas among '
                "its keys and no dependencies between them",
                place,
            )
        return self._wrap_in_braces(
            build_graph(self._start, self._transitions, CompileBudget(place, _TOO_MANY_STATES))
        )

    def build_rule_within_budget(self) -> ir.Rule | None:
        """Returns the rule, or None if its graph is too large.

        Each key is allowed some edges, and any more come out of a budget for the whole schema. The
        work limit is raised to cover the graph, so that a schema which compiles in the declared
        order compiles in this order too.
        """
        context = self._context
        key_count = len(self._ordered) + len(self._subset) + len(self._distinct)
        allowance = _EDGES_PER_KEY * (key_count + 1)
        max_edges = allowance + min(LIMITS.unordered_edges, context.spare_edges)
        members = build_bounded_graph(self._start, self._transitions, max_edges)
        context.spare_edges -= max(0, (len(members.edges) if members else max_edges) - allowance)
        if members is None:
            return None
        CompileBudget("").allow(EDGE_COMPILE_STEPS * len(members.edges))
        return self._wrap_in_braces(members)

    def _wrap_in_braces(self, members: ir.Graph) -> ir.Rule:
        case = self._case
        may_be_empty = not (case.min_properties or case.required or case.exists)
        inner = ir.optional(members) if may_be_empty else members
        syntax, gap = self._context.style.syntax, self._context.whitespace.gap
        body = ir.seq(ir.Text(syntax.opening), gap, inner, ir.Text(syntax.closing))
        return ir.Rule(body, "", self._min_ticks, self._max_ticks)

    def _transitions(self, state: _ObjectState) -> Iterator[tuple[ir.Expr, _ObjectState | None]]:
        if not state.expects_member:
            yield self._context.whitespace.comma, state._replace(expects_member=True)
            has_required = (
                state.position >= self._first_end and self._subset_required <= state.written
            )
            if has_required and not state.pending and not state.unmet:
                yield ir.EMPTY, None
            return
        if state.position < len(self._ordered):
            entry = self._ordered[state.position]
            later = state._replace(
                position=state.position + 1, forbidden=state.forbidden - {entry.name}
            )
            if entry.name not in state.forbidden:
                yield from self._iter_member_edges(entry, later)
            if not entry.required and entry.name not in state.pending:
                forbidden = later.forbidden | self._forbids[entry.name]
                yield ir.EMPTY, later._replace(forbidden=forbidden, just_skipped=self._interleaved)
        else:
            for entry in self._subset:
                if entry.name not in state.written and entry.name not in state.forbidden:
                    yield from self._iter_member_edges(
                        entry, state._replace(written=state.written | {entry.name})
                    )
        if not state.just_skipped and (self._interleaved or state.position == len(self._ordered)):
            for entry in self._distinct:
                yield from self._iter_member_edges(entry, state)

    def _iter_member_edges(
        self, entry: ObjectKey, state: _ObjectState
    ) -> Iterator[tuple[ir.Expr, _ObjectState]]:
        """Yields an edge for the key, for each set of `exists` constraints that it may satisfy."""
        pending = (state.pending | self._requires[entry.name]) - state.written - {entry.name}
        satisfiable = [at for at in entry.exists_indexes if at in state.unmet]
        free = [at for at in satisfiable if self._case.exists[at].value is TRUE]
        costly = [at for at in satisfiable if at not in free]
        if len(costly) > LIMITS.demands:
            raise GrammarError(_TOO_MANY_STATES, self._case.place or "#")
        for size in range(len(costly) + 1):
            for chosen in combinations(costly, size):
                unmet = tuple(at for at in state.unmet if at not in chosen and at not in free)
                after = state._replace(
                    expects_member=False, unmet=unmet, pending=pending, just_skipped=False
                )
                yield self._lower_member(entry, chosen), after

    def _lower_member(self, entry: ObjectKey, meets: tuple[int, ...]) -> ir.Expr:
        if (id(entry), meets) not in self._members:
            whitespace, syntax = self._context.whitespace, self._context.style.syntax
            value = conjoin(*entry.value, *(self._case.exists[at].value for at in meets))
            tick = ir.Tick() if id(entry) in self._ticking else ir.EMPTY
            key = ir.seq(ir.Text(syntax.before_key), entry.key) if syntax.before_key else entry.key
            after = ir.Text(syntax.after_value) if syntax.after_value else whitespace.gap
            rest = ir.seq(whitespace.colon, self._context.lower_value(value, entry.types), after)
            if len(self._subset) > 2 and entry.name in self._subset_names:
                # A rule of its own, so that its text is not copied for each subset of the keys.
                member = ir.seq(ir.Call(ir.Rule(ir.seq(key, rest), self._case.place)), tick)
            else:
                member = ir.seq(key, tick, rest)
            self._members[id(entry), meets] = member
        return self._members[id(entry), meets]
