"""Lowers a choice between fixed strings to IR."""

from edge_automata import ir
from edge_automata.errors import GrammarError


def lower_choice(options: tuple[str, ...]) -> ir.Rule:
    if not options:
        raise GrammarError("a choice has no options; give at least one")
    for number, option in enumerate(options, 1):
        try:
            option.encode()
        except UnicodeEncodeError:
            raise GrammarError(
                "it holds a lone surrogate, which is not valid Unicode; remove it",
                f"option {number}",
            ) from None
    return ir.Rule(ir.Alt(tuple(map(ir.Text, options))))
