"""Objects as graphs: the ordered keys first, and then the rest in any order, each at most once."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.graphs import explore
from edge_automata.schema.lower.keys import Slot, named_slots, unnamed_slots
from edge_automata.schema.nodes import TRUE, term

_LOOSE_KEYS = 4
"""Up to this many keys that are named but not declared may come in any order."""


class _State(NamedTuple):
    in_member: bool
    """A member comes next, and not a comma or the end."""
    position: int
    """The first ordered key that may still come."""
    written: frozenset[int]
    """Of the keys in any order."""
    unmet: tuple[int, ...]
    """Of the demands for `some` member."""


def object_rule(case: Objects, context: Context) -> ir.Rule:
    return _Object(case, context).rule()


class _Object:
    def __init__(self, case: Objects, context: Context) -> None:
        self._case, self._context = case, context
        named = named_slots(case, context)
        self._unnamed = unnamed_slots(case, context)
        ordered = self._count_ordered(named)
        self._ordered, self._loose = named[:ordered], named[ordered:]
        needed = [at + 1 for at, slot in enumerate(self._ordered) if slot.required]
        self._first_end = max(needed, default=0)
        self._loose_needed = {at for at, slot in enumerate(self._loose) if slot.required}
        may_pass = case.most is not None and (self._unnamed or len(named) > case.most)
        self._counted = bool(may_pass) or case.least > max(1, len(case.required))
        self._members: dict[tuple[int, tuple[int, ...]], ir.Expr] = {}

    def _count_ordered(self, named: list[Slot]) -> int:
        if self._context.spec.key_order == "any":
            if len(named) > LIMITS.unordered:
                raise GrammarError(
                    f'key_order="any" takes up to {LIMITS.unordered} named keys in an object, and '
                    f'this one has {len(named)}; split it, or use key_order="declared"',
                    self._case.place or "#",
                )
            return 0
        declared = set(self._case.declared or ())
        count = sum(slot.name in declared for slot in named)
        return count if len(named) - count <= _LOOSE_KEYS else len(named)

    def rule(self) -> ir.Rule:
        case, gap = self._case, self._context.layout.gap
        start = _State(True, 0, frozenset(), tuple(range(len(case.some))))
        refusal = GrammarError(
            "this object has too many states; tell the branches of oneOf apart by a required "
            "constant property",
            case.place or "#",
        )
        members = explore(start, self._moves, self._context.budget, refusal)
        may_be_empty = not (case.least or case.required or case.some)
        inner = ir.optional(members) if may_be_empty else members
        body = ir.seq(ir.Text("{"), gap, inner, ir.Text("}"))
        return ir.Rule(body, "", case.least, case.most) if self._counted else ir.Rule(body)

    def _moves(self, state: _State) -> Iterator[tuple[ir.Expr, _State | None]]:
        _, position, written, unmet = state
        if not state.in_member:
            yield self._context.layout.comma, _State(True, position, written, unmet)
            if position >= self._first_end and self._loose_needed <= written and not unmet:
                yield ir.EMPTY, None
        elif position < len(self._ordered):
            slot = self._ordered[position]
            for member, left in self._ways(slot, unmet):
                yield member, _State(False, position + 1, written, left)
            if not slot.required:
                yield ir.EMPTY, _State(True, position + 1, written, unmet)
        else:
            for at, slot in enumerate(self._loose):
                for member, left in () if at in written else self._ways(slot, unmet):
                    yield member, _State(False, position, written | {at}, left)
            for slot in self._unnamed:
                for member, left in self._ways(slot, unmet):
                    yield member, _State(False, position, written, left)

    def _ways(
        self, slot: Slot, unmet: tuple[int, ...]
    ) -> Iterator[tuple[ir.Expr, tuple[int, ...]]]:
        """A member for each choice of the demands that it is to meet, and the demands left."""
        open_to = [at for at in slot.answers if at in unmet]
        free = [at for at in open_to if self._case.some[at].value is TRUE]
        costly = [at for at in open_to if at not in free]
        for size in range(len(costly) + 1):
            for chosen in combinations(costly, size):
                left = tuple(at for at in unmet if at not in chosen and at not in free)
                yield self._member(slot, chosen), left

    def _member(self, slot: Slot, meets: tuple[int, ...]) -> ir.Expr:
        if (id(slot), meets) not in self._members:
            layout = self._context.layout
            value = term(*slot.value, *(self._case.some[at].value for at in meets))
            tick = ir.Tick() if self._counted else ir.EMPTY
            rest = ir.seq(layout.colon, self._context.value(value), layout.gap)
            if slot.name is not None and len(self._loose) > _LOOSE_KEYS:
                # Called, so that its text is not spelled out again for each subset of the keys.
                member = ir.seq(ir.Call(ir.Rule(ir.seq(slot.key, rest), self._case.place)), tick)
            else:
                member = ir.seq(slot.key, tick, rest)
            self._members[id(slot), meets] = member
        return self._members[id(slot), meets]
