"""Pieces of an element's content, in a row, as alternatives and repeated."""

from dataclasses import dataclass

from edge_automata import ir
from edge_automata.regex.bounds import Bounds, repeat_bounds
from edge_automata.xml.subset import Node, place_of, setting

_UNROLLED = 8
"""More copies than this are counted, which costs the same however many they are."""


@dataclass(frozen=True)
class Piece:
    expr: ir.Expr
    may_be_empty: bool


def in_a_row(parts: list[Piece]) -> Piece:
    return Piece(ir.seq(*(part.expr for part in parts)), all(part.may_be_empty for part in parts))


def one_of(parts: list[Piece]) -> Piece:
    return Piece(ir.alt(*(part.expr for part in parts)), any(part.may_be_empty for part in parts))


def occurs(particle: Node) -> Bounds:
    least, most = (setting(particle, name, "1") for name in ("minOccurs", "maxOccurs"))
    return repeat_bounds(least, "" if most == "unbounded" else most, place_of(particle))


def repeated(once: Piece, particle: Node) -> Piece:
    least, most = occurs(particle)
    least = 0 if once.may_be_empty else least
    copies = least if most is None else most
    item, place = once.expr, place_of(particle)
    if copies > 1:
        item = ir.Call(ir.Rule(item, place))
    if copies <= _UNROLLED or once.may_be_empty:  # a tick must not land on an empty call
        return Piece(ir.Repeat(item, least, most), least == 0)
    counter = ir.Rule(ir.Repeat(ir.seq(item, ir.Tick())), place, least, most)
    return Piece(ir.Call(counter), least == 0)
