"""The front end for GBNF, as llama.cpp and XGrammar read it: `parser`, `lowering`, `optimizer`."""

from edge_automata import ir
from edge_automata.frontends.gbnf.optimizer import convert_recursion_to_loops, inline_lexical_rules

__all__ = ["lower_gbnf"]


def lower_gbnf(source: str) -> ir.Rule:
    """Returns the `root` rule of a grammar. The place of a `GrammarError` is "line N, column M"."""
    # Imported lazily, so that a device that only loads tables skips lark.
    from edge_automata.frontends.gbnf.lowering import lower_definitions
    from edge_automata.frontends.gbnf.parser import parse_definitions

    root = lower_definitions(parse_definitions(source))
    convert_recursion_to_loops(root)
    inline_lexical_rules(root)
    return root
