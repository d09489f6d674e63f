"""The front end for Lark grammars, in the syntax of the lark library or of llguidance.

`parser` builds a syntax tree. `terminals` and `lowering` turn it into rules over terminals, and
`lexing` makes the terminals end where a lexer would end them.
"""

from edge_automata import ir
from edge_automata.frontends.gbnf.optimizer import convert_recursion_to_loops, inline_lexical_rules
from edge_automata.frontends.lark.lexing import enforce_longest_match
from edge_automata.frontends.lark.lowering import lower_rules
from edge_automata.frontends.lark.parser import parse_lark

__all__ = ["lower_lark"]


def lower_lark(source: str) -> ir.Rule:
    """Returns the root rule of a grammar. The place of a `GrammarError` is "line N, column M"."""
    rules = lower_rules(parse_lark(source))
    convert_recursion_to_loops(rules.root, rules.opaque | rules.terminals)
    root = enforce_longest_match(rules)
    inline_lexical_rules(root, rules.opaque)
    return root
