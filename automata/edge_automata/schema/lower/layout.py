"""JSON's punctuation, with the whitespace that each option puts around it."""

from dataclasses import dataclass

from edge_automata import ir

_LONGEST_RUN = 64


@dataclass(frozen=True)
class Layout:
    gap: ir.Expr
    """After an opening bracket, after a value, and around the whole text."""
    comma: ir.Expr
    """With what follows it. The gap before it belongs to the value."""
    colon: ir.Expr


_BLANK = ir.Chars(((0x09, 0x0A), (0x0D, 0x0D), (0x20, 0x20)))
_RUN = ir.Rule(ir.Repeat(ir.seq(_BLANK, ir.Tick()), 1), most=_LONGEST_RUN)
_GAP = ir.optional(ir.Call(_RUN))

LAYOUTS = {
    "spaced": Layout(ir.EMPTY, ir.Text(", "), ir.Text(": ")),
    "compact": Layout(ir.EMPTY, ir.Text(","), ir.Text(":")),
    "flexible": Layout(_GAP, ir.seq(ir.Text(","), _GAP), ir.seq(_GAP, ir.Text(":"), _GAP)),
}
