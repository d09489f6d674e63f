"""Regular expressions: source text, to a syntax tree, to IR."""

from edge_automata import ir
from edge_automata.regex.dialects import Dialect
from edge_automata.regex.lowering import lower
from edge_automata.regex.nfa import assertion_work
from edge_automata.regex.parser import parse_pattern

__all__ = ["Dialect", "lower_regex", "parse"]


def parse(pattern: str, *, search: bool, dialect: Dialect = Dialect.ECMA) -> ir.Expr:
    """The texts that match `pattern` as a whole, or that hold a match anywhere if `search`.

    The result is regular. The place of a `GrammarError` is "column N", counted in code points.
    """
    return lower(parse_pattern(pattern, dialect), search, search, assertion_work())


def lower_regex(pattern: str) -> ir.Rule:
    return ir.Rule(parse(pattern, search=False, dialect=Dialect.PYTHON), "column 1")
