"""The regex front end: `parser` builds a syntax tree, and `lowering` turns it into IR."""

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.regex.dialects import Dialect
from edge_automata.frontends.regex.lookaround import make_assertion_budget
from edge_automata.frontends.regex.lowering import lower_tree
from edge_automata.frontends.regex.parser import parse_pattern
from edge_automata.places import locate_offset

__all__ = ["Dialect", "lower_regex", "parse"]


def parse(pattern: str, *, search: bool, dialect: Dialect = Dialect.ECMA) -> ir.Expr:
    """Returns regular IR for the texts that fully match `pattern`, or contain a match if `search`.

    The place of a `GrammarError` is "column N", counted in code points.
    """
    return lower_tree(parse_pattern(pattern, dialect), search, search, make_assertion_budget())


def lower_regex(pattern: str) -> ir.Rule:
    """Returns the root rule of a `Regex` spec. Classes mean what they do in Python's `re`."""
    try:
        return ir.Rule(parse(pattern, search=False, dialect=Dialect.PYTHON), "column 1")
    except GrammarError as error:
        if "\n" not in pattern or not error.place:
            raise
        offset = int(error.place.removeprefix("column ")) - 1
        raise GrammarError(error.reason, locate_offset(pattern, offset)) from None
