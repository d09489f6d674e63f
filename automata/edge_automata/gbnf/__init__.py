"""llama.cpp's GBNF: source text, to a syntax tree, to rules, to fewer calls between them."""

from edge_automata import ir
from edge_automata.gbnf.inlining import inline_lexical_rules
from edge_automata.gbnf.loops import turn_recursion_into_loops

__all__ = ["lower_gbnf"]


def lower_gbnf(source: str) -> ir.Rule:
    """The `root` rule. The place of a `GrammarError` is "line N, column M"."""
    # These import lark, which a device that only loads grammars need not wait for.
    from edge_automata.gbnf.lowering import lower_definitions
    from edge_automata.gbnf.parser import parse_definitions

    root = lower_definitions(parse_definitions(source))
    turn_recursion_into_loops(root)
    inline_lexical_rules(root)
    return root
