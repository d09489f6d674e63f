"""Combines the children or attributes of an element: in sequence, as a choice or in any order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edge_automata import ir, roles
from edge_automata.frontends.json_schema.lower.graphs import EDGE_COMPILE_STEPS, build_graph
from edge_automata.frontends.json_schema.lower.key_order import (
    ALWAYS_SUBSET_KEYS,
    get_max_subset_keys,
)
from edge_automata.frontends.regex.scanner import RepeatBounds, parse_repeat_bounds
from edge_automata.frontends.xml.document import XmlNode, format_place, get_attribute
from edge_automata.fsm.compile_budget import CompileBudget

_MAX_UNROLLED_COPIES = 8
"""A longer repeat uses a counter, whose cost does not depend on the count."""
_DISTINCT_ITEM_STEPS = 4 * EDGE_COMPILE_STEPS
"""The cost of compiling one item's distinct rule, in steps of the compile's work limit."""
_MAX_LARGEST_SUBSETS = 16
"""Under required phrases, a schema's subset graphs may total this many of the largest size."""


@dataclass(frozen=True)
class Fragment:
    """The IR for a part of an element, and whether it can match the empty text."""

    expr: ir.Expr
    may_be_empty: bool


def concatenate(parts: list[Fragment]) -> Fragment:
    return Fragment(
        ir.seq(*(part.expr for part in parts)), all(part.may_be_empty for part in parts)
    )


def alternate(parts: list[Fragment]) -> Fragment:
    return Fragment(
        ir.alt(*(part.expr for part in parts)), any(part.may_be_empty for part in parts)
    )


def read_occurs(particle: XmlNode) -> RepeatBounds:
    """Returns the `minOccurs` and `maxOccurs` of a particle."""
    least, most = (get_attribute(particle, name, "1") for name in ("minOccurs", "maxOccurs"))
    return parse_repeat_bounds(least, "" if most == "unbounded" else most, format_place(particle))


def apply_occurs(once: Fragment, particle: XmlNode) -> Fragment:
    """Repeats a fragment as often as the particle's `minOccurs` and `maxOccurs` allow."""
    least, most = read_occurs(particle)
    least = 0 if once.may_be_empty else least
    copies = least if most is None else most
    item, place = once.expr, format_place(particle)
    if copies > 1:
        item = ir.Call(ir.Rule(item, place))
    if copies <= _MAX_UNROLLED_COPIES or once.may_be_empty:  # an empty match cannot be counted
        return Fragment(ir.Repeat(item, least, most), least == 0)
    counter = ir.Rule(ir.Repeat(ir.seq(item, ir.Tick())), place, least, most)
    return Fragment(ir.Call(counter), least == 0)


@dataclass(frozen=True)
class NamedItem:
    """An attribute, or a child of `xs:all`. It is written as `opening`, `name` and `rest`."""

    opening: str
    name: str
    """The fixed text that tells it from the other items of its element."""
    rest: ir.Expr
    required: bool


class AnyOrderLowerer:
    """Lets the attributes of an element, or the children of `xs:all`, come in any order.

    In a fixed order, a model that wrote a later item first could no longer write an optional
    earlier one. As with the keys of a JSON object (see `json_schema.lower.key_order`), a few items
    are tracked with a state for each subset, and more with distinct rules. Required phrases rule
    out distinct rules, so a long list then keeps the declared order.
    """

    def __init__(self) -> None:
        self._max_subset = get_max_subset_keys()
        self._spare_edges = _MAX_LARGEST_SUBSETS * _count_subset_edges(self._max_subset or 0)

    def lower(self, items: Sequence[NamedItem], place: str) -> ir.Expr | None:
        """Returns IR in which each item comes at most once, or None to keep the declared order.

        If all items are required, none can be lost, and a fixed order lets more text be forced.
        """
        if len(items) < 2 or all(item.required for item in items):
            return None
        if len({item.name for item in items}) < len(items):  # distinct rules share no text
            return None
        if self._max_subset is None and len(items) > ALWAYS_SUBSET_KEYS:
            return _lower_distinct(items, place)
        edges = _count_subset_edges(len(items))
        if self._max_subset is not None:
            if len(items) > self._max_subset or edges > self._spare_edges:
                return None
            self._spare_edges -= edges
        # A schema that compiles in the declared order must compile in this one too.
        CompileBudget(place).allow(EDGE_COMPILE_STEPS * edges)
        return _lower_subsets(items, place)


def _count_subset_edges(size: int) -> int:
    return size * (1 << max(size - 1, 0))


def _lower_subsets(items: Sequence[NamedItem], place: str) -> ir.Expr:
    """Returns a graph whose state is the bitmask of the items that have been written."""
    # Each item is a rule of its own, so that its text is not copied for each subset.
    calls = [
        ir.Call(ir.Rule(ir.seq(ir.Text(it.opening + it.name), it.rest), place)) for it in items
    ]
    required = sum(item.required << at for at, item in enumerate(items))

    def iter_transitions(written: int) -> Iterator[tuple[ir.Expr, int | None]]:
        if written & required == required:
            yield ir.EMPTY, None
        for at, call in enumerate(calls):
            if not written >> at & 1:
                yield call, written | 1 << at

    return build_graph(0, iter_transitions, CompileBudget(place))


def _lower_distinct(items: Sequence[NamedItem], place: str) -> ir.Expr:
    """Returns a loop in which the matcher keeps names from repeating, and counts required ones."""
    CompileBudget(place).allow(_DISTINCT_ITEM_STEPS * len(items))
    choices = []
    for item in items:
        name = ir.Rule(ir.Text(item.name), place, distinct=True, role=roles.FIXED)
        tick = ir.Tick() if item.required else ir.EMPTY
        choices.append(ir.seq(ir.Text(item.opening), ir.Call(name), tick, item.rest))
    required = sum(item.required for item in items)
    return ir.Call(ir.Rule(ir.Repeat(ir.alt(*choices)), place, least=required))
