"""Objects as graphs, in which each key comes at most once. `order.py` says in which order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from typing import NamedTuple

from edge_automata import ir
from edge_automata.automaton.work import Work
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.graphs import explore, explore_within
from edge_automata.schema.lower.keys import Slot, slots_of
from edge_automata.schema.lower.order import (
    Arrangement,
    in_any_order,
    in_declared_order,
    in_free_orders,
)
from edge_automata.schema.nodes import TRUE, Term, term
from edge_automata.terms import roles

_EDGES_PER_KEY = 24
_EDGE_STEPS = 250
"""What it takes to make an automaton of one edge of an object's graph."""

_TOO_MANY_STATES = (
    "this object has too many states; tell the branches of oneOf apart by a required "
    "constant property, and declare keys next to those that they depend on"
)

_Names = frozenset[str | None]
_NONE: _Names = frozenset()
_Ties = dict[str | None, _Names]


class _State(NamedTuple):
    in_member: bool
    """A member comes next, and not a comma or the end."""
    position: int
    """The first ordered key that may still come."""
    unmet: tuple[int, ...]
    """Of the demands for `some` member."""
    written: _Names = _NONE
    """Of the subset keys."""
    owed: _Names = _NONE
    """The keys that one already written needs."""
    barred: _Names = _NONE
    """The keys yet to come that need one that was passed over."""
    passing: bool = False
    """An ordered key was just passed over, in an interleaved arrangement."""


def object_rule(case: Objects, context: Context, has_optional_keys: bool) -> ir.Rule:
    """`has_optional_keys` is for a case that requires a key which another case does not."""
    named, unnamed = slots_of(case, context)
    if not unnamed and len(named) < case.least:
        context.starved.append(case)
    may_pass = case.most is not None and (unnamed or len(named) > case.most)
    counted = bool(may_pass) or case.least > max(1, len(case.required))

    def arranged(keys: Arrangement) -> _Object:
        return _Object(case, context, keys, unnamed, counted)

    order = context.spec.key_order
    if order == "any":
        return arranged(in_any_order(case, named, counted)).rule()
    if order == "auto" and (has_optional_keys or not all(slot.required for slot in named)):
        for keys in in_free_orders(case, named, counted):
            if rule := arranged(keys).rule_within_budget():
                return rule
    return arranged(in_declared_order(case, named, counted)).rule()


def _ties(case: Objects, ordered: Sequence[Slot]) -> tuple[_Ties, _Ties]:
    """By key: the keys that writing it makes owed, and those that passing it over bars.

    Where one key needs another, whichever comes first leaves the mark.
    """
    owes: _Ties = defaultdict(frozenset)
    bars: _Ties = defaultdict(frozenset)
    positions = {slot.name: at for at, slot in enumerate(ordered)}
    for key, needed in case.needs:
        if positions.get(needed, len(ordered)) < positions.get(key, len(ordered)):
            bars[needed] |= {key}
        else:
            owes[key] |= {needed}
    return owes, bars


class _Object:
    def __init__(
        self, case: Objects, context: Context, keys: Arrangement, unnamed: list[Slot], counted: bool
    ) -> None:
        self._case, self._context = case, context
        self._ordered, self._subset, self._interleaved = keys.ordered, keys.subset, keys.interleaved
        self._distinct = [*self._grouped(keys.distinct), *unnamed]
        tracked = [*keys.ordered, *keys.subset]
        self._least, self._most = case.least, case.most
        if not counted:  # the counter is free to see that every required distinct key comes
            ticking = [slot for slot in self._distinct if slot.required]
            self._least, self._most = sum(slot.required for slot in keys.distinct), None
        elif keys.distinct:  # every tracked key is required
            ticking = self._distinct
            self._least = max(0, case.least - len(tracked))
            self._most = None if case.most is None else case.most - len(tracked)
        else:
            ticking = tracked + self._distinct
        self._ticking = set(map(id, ticking))
        self._subset_names = {slot.name for slot in self._subset}
        self._subset_required = self._subset_names & case.required
        ends = (at + 1 for at, slot in enumerate(self._ordered) if slot.required)
        self._first_end = max(ends, default=0)
        self._members: dict[tuple[int, tuple[int, ...]], ir.Expr] = {}
        self._owes, self._bars = _ties(case, self._ordered)
        self._start = _State(True, 0, tuple(range(len(case.some))))

    def _grouped(self, slots: Sequence[Slot]) -> Iterator[Slot]:
        """Keys that are treated alike share a rule, so that the matcher follows few at a time."""
        groups: dict[tuple[Term, tuple[int, ...], bool], list[ir.Expr]] = defaultdict(list)
        for slot in slots:
            groups[slot.value, slot.answers, slot.required].append(slot.key)
        for (value, answers, required), keys in groups.items():
            rule = self._context.distinct(ir.Alt(tuple(keys)), self._case.place or "#", roles.FIXED)
            yield Slot(ir.Call(rule), value, answers, required=required)

    def rule(self) -> ir.Rule:
        place = self._case.place or "#"
        # After an ordered key, any later one up to the next required key may follow.
        runs = groupby(self._ordered, lambda slot: slot.required)
        pairs = sum(len(list(run)) ** 2 // 2 for required, run in runs if not required)
        if pairs > LIMITS.ordered_pairs:
            raise GrammarError(
                "this object has too many optional keys to keep them in order; split it, or use "
                f'key_order="auto" with up to {LIMITS.unordered_values:,} different schemas among '
                "its keys and no dependencies between them",
                place,
            )
        return self._braced(explore(self._start, self._moves, Work(place, _TOO_MANY_STATES)))

    def rule_within_budget(self) -> ir.Rule | None:
        """None if it is too large. It takes none of the steps that the declared order would leave.

        Each key pays for some edges. Any more come out of a budget for the whole schema.
        """
        context = self._context
        own = _EDGES_PER_KEY * (len(self._ordered) + len(self._subset) + len(self._distinct) + 1)
        most = own + min(LIMITS.unordered_edges, context.spare_edges)
        members = explore_within(self._start, self._moves, most)
        context.spare_edges -= max(0, (len(members.edges) if members else most) - own)
        if members is None:
            return None
        Work("").allow(_EDGE_STEPS * len(members.edges))
        return self._braced(members)

    def _braced(self, members: ir.Graph) -> ir.Rule:
        case = self._case
        may_be_empty = not (case.least or case.required or case.some)
        inner = ir.optional(members) if may_be_empty else members
        body = ir.seq(ir.Text("{"), self._context.layout.gap, inner, ir.Text("}"))
        return ir.Rule(body, "", self._least, self._most)

    def _moves(self, state: _State) -> Iterator[tuple[ir.Expr, _State | None]]:
        if not state.in_member:
            yield self._context.layout.comma, state._replace(in_member=True)
            has_required = (
                state.position >= self._first_end and self._subset_required <= state.written
            )
            if has_required and not state.owed and not state.unmet:
                yield ir.EMPTY, None
            return
        if state.position < len(self._ordered):
            slot = self._ordered[state.position]
            later = state._replace(position=state.position + 1, barred=state.barred - {slot.name})
            if slot.name not in state.barred:
                yield from self._write(slot, later)
            if not slot.required and slot.name not in state.owed:
                barred = later.barred | self._bars[slot.name]
                yield ir.EMPTY, later._replace(barred=barred, passing=self._interleaved)
        else:
            for slot in self._subset:
                if slot.name not in state.written and slot.name not in state.barred:
                    yield from self._write(
                        slot, state._replace(written=state.written | {slot.name})
                    )
        if not state.passing and (self._interleaved or state.position == len(self._ordered)):
            for slot in self._distinct:
                yield from self._write(slot, state)

    def _write(self, slot: Slot, state: _State) -> Iterator[tuple[ir.Expr, _State]]:
        """A member for each choice of the demands that it is to meet."""
        owed = (state.owed | self._owes[slot.name]) - state.written - {slot.name}
        open_to = [at for at in slot.answers if at in state.unmet]
        free = [at for at in open_to if self._case.some[at].value is TRUE]
        costly = [at for at in open_to if at not in free]
        if len(costly) > LIMITS.demands:
            raise GrammarError(_TOO_MANY_STATES, self._case.place or "#")
        for size in range(len(costly) + 1):
            for chosen in combinations(costly, size):
                unmet = tuple(at for at in state.unmet if at not in chosen and at not in free)
                after = state._replace(in_member=False, unmet=unmet, owed=owed, passing=False)
                yield self._member(slot, chosen), after

    def _member(self, slot: Slot, meets: tuple[int, ...]) -> ir.Expr:
        if (id(slot), meets) not in self._members:
            layout = self._context.layout
            value = term(*slot.value, *(self._case.some[at].value for at in meets))
            tick = ir.Tick() if id(slot) in self._ticking else ir.EMPTY
            rest = ir.seq(layout.colon, self._context.value(value), layout.gap)
            if len(self._subset) > 2 and slot.name in self._subset_names:
                # Called, so that its text is not spelled out again for each subset of the keys.
                member = ir.seq(ir.Call(ir.Rule(ir.seq(slot.key, rest), self._case.place)), tick)
            else:
                member = ir.seq(slot.key, tick, rest)
            self._members[id(slot), meets] = member
        return self._members[id(slot), meets]
