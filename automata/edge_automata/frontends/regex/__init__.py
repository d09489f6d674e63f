"""The regex front end: `parser` builds a syntax tree, and `lowering` turns it into IR."""

from edge_automata import ir
from edge_automata.frontends.regex.dialects import Dialect
from edge_automata.frontends.regex.lookaround import make_assertion_budget
from edge_automata.frontends.regex.lowering import lower_tree
from edge_automata.frontends.regex.parser import parse_pattern

__all__ = ["Dialect", "lower_regex", "parse"]


def parse(pattern: str, *, search: bool, dialect: Dialect = Dialect.ECMA) -> ir.Expr:
    """Returns regular IR for the texts that fully match `pattern`, or contain a match if `search`.

    The place of a `GrammarError` is "column N", counted in code points.
    """
    return lower_tree(parse_pattern(pattern, dialect), search, search, make_assertion_budget())


def lower_regex(pattern: str) -> ir.Rule:
    """Returns the root rule of a `Regex` spec. Classes mean what they do in Python's `re`."""
    return ir.Rule(parse(pattern, search=False, dialect=Dialect.PYTHON), "column 1")
