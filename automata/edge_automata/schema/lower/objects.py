"""Objects as graphs: the ordered keys first, and then the rest in any order, each at most once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from edge_automata import ir
from edge_automata.automaton.work import Work
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.graphs import explore
from edge_automata.schema.lower.keys import Slot, slots_of
from edge_automata.schema.nodes import TRUE, term

_LOOSE_KEYS = 4
"""Up to this many keys in any order take a state for each subset of them."""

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
    """Of the keys in any order."""
    owed: _Names = _NONE
    """The keys that one already written needs."""
    barred: _Names = _NONE
    """The keys yet to come that need one that was passed over."""


def object_rule(case: Objects, context: Context) -> ir.Rule:
    return _Object(case, context).rule()


def _ties(case: Objects, ordered: list[Slot]) -> tuple[_Ties, _Ties]:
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
    def __init__(self, case: Objects, context: Context) -> None:
        self._case, self._context = case, context
        named, self._unnamed = slots_of(case, context)
        if not self._unnamed and len(named) < case.least:
            context.starved.append(case)
        may_pass = case.most is not None and (self._unnamed or len(named) > case.most)
        self._counted = bool(may_pass) or case.least > max(1, len(case.required))
        self._least, self._most = (case.least, case.most) if self._counted else (0, None)
        self._ordered, self._loose = self._by_order(named)
        if len(self._loose) > _LOOSE_KEYS and self._is_plain:
            # Too many for a state per subset. Like unnamed keys they may then not repeat, and the
            # required ones are counted.
            self._unnamed = [*map(self._as_distinct, self._loose), *self._unnamed]
            self._least, self._loose = sum(slot.required for slot in self._loose), []
        self._loose_names = {slot.name for slot in self._loose}
        self._loose_required = self._loose_names & case.required
        ends = (at + 1 for at, slot in enumerate(self._ordered) if slot.required)
        self._first_end = max(ends, default=0)
        self._members: dict[tuple[int, tuple[int, ...]], ir.Expr] = {}
        self._owes, self._bars = _ties(case, self._ordered)

    @property
    def _is_plain(self) -> bool:
        return not (self._counted or self._case.needs or self._case.some)

    def _as_distinct(self, slot: Slot) -> Slot:
        key = ir.Call(self._context.distinct(slot.key, self._case.place or "#"))
        return replace(slot, key=ir.seq(key, ir.Tick()) if slot.required else key)

    def _by_order(self, named: list[Slot]) -> tuple[list[Slot], list[Slot]]:
        """The keys that come in their order, and those that come in any."""
        if self._context.spec.key_order == "any":
            if len(named) > LIMITS.unordered and not self._is_plain:
                raise GrammarError(
                    f'key_order="any" takes up to {LIMITS.unordered} named keys in an object that '
                    f"also counts its keys or ties them to each other, and this one has "
                    f'{len(named)}; split it, or use key_order="declared"',
                    self._case.place or "#",
                )
            return [], named
        declared = set(self._case.declared or ())
        count = sum(slot.name in declared for slot in named)
        if len(named) - count > _LOOSE_KEYS and not self._is_plain:
            return named, []
        return named[:count], named[count:]

    def rule(self) -> ir.Rule:
        case, gap = self._case, self._context.layout.gap
        start = _State(True, 0, tuple(range(len(case.some))))
        members = explore(start, self._moves, Work(case.place or "#", _TOO_MANY_STATES))
        may_be_empty = not (case.least or case.required or case.some)
        inner = ir.optional(members) if may_be_empty else members
        body = ir.seq(ir.Text("{"), gap, inner, ir.Text("}"))
        return ir.Rule(body, "", self._least, self._most)

    def _moves(self, state: _State) -> Iterator[tuple[ir.Expr, _State | None]]:
        if not state.in_member:
            yield self._context.layout.comma, state._replace(in_member=True)
            has_required = (
                state.position >= self._first_end and self._loose_required <= state.written
            )
            if has_required and not state.owed and not state.unmet:
                yield ir.EMPTY, None
        elif state.position < len(self._ordered):
            slot = self._ordered[state.position]
            later = state._replace(position=state.position + 1, barred=state.barred - {slot.name})
            if slot.name not in state.barred:
                yield from self._write(slot, later)
            if not slot.required and slot.name not in state.owed:
                yield ir.EMPTY, later._replace(barred=later.barred | self._bars[slot.name])
        else:
            for slot in self._loose:
                if slot.name not in state.written and slot.name not in state.barred:
                    yield from self._write(
                        slot, state._replace(written=state.written | {slot.name})
                    )
            for slot in self._unnamed:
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
                after = state._replace(in_member=False, unmet=unmet, owed=owed)
                yield self._member(slot, chosen), after

    def _member(self, slot: Slot, meets: tuple[int, ...]) -> ir.Expr:
        if (id(slot), meets) not in self._members:
            layout = self._context.layout
            value = term(*slot.value, *(self._case.some[at].value for at in meets))
            tick = ir.Tick() if self._counted else ir.EMPTY
            rest = ir.seq(layout.colon, self._context.value(value), layout.gap)
            if len(self._loose) > 2 and slot.name in self._loose_names:
                # Called, so that its text is not spelled out again for each subset of the keys.
                member = ir.seq(ir.Call(ir.Rule(ir.seq(slot.key, rest), self._case.place)), tick)
            else:
                member = ir.seq(slot.key, tick, rest)
            self._members[id(slot), meets] = member
        return self._members[id(slot), meets]
