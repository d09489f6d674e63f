"""The options and shared state that the lowering of arrays and objects needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from edge_automata import ir
from edge_automata.frontends.argument_types import ALL_TYPES, ArgumentTypes, Types
from edge_automata.frontends.json_schema.formula.containers import ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import Conjunction
from edge_automata.frontends.json_schema.lower.strings import JSON_QUOTES, Quotes
from edge_automata.frontends.json_schema.normal_form.exact import SchemaNormalizer
from edge_automata.frontends.json_schema.schema_spec import SchemaSpec
from edge_automata.frontends.value_syntax import JSON, Syntax
from edge_automata.limits import LIMITS

_MAX_WHITESPACE = 64


@dataclass(frozen=True)
class WhitespaceStyle:
    """JSON's separators, with the whitespace that one value of the `whitespace` option allows."""

    gap: ir.Expr
    """The whitespace after an opening bracket, after a value, and around the whole text."""
    comma: ir.Expr
    """A comma and the whitespace after it. The whitespace before it belongs to the value."""
    colon: ir.Expr


_WHITESPACE_CHAR = ir.Chars(((0x09, 0x0A), (0x0D, 0x0D), (0x20, 0x20)))
_WHITESPACE_RUN = ir.Rule(ir.Repeat(ir.seq(_WHITESPACE_CHAR, ir.Tick()), 1), most=_MAX_WHITESPACE)
_GAP = ir.optional(ir.Call(_WHITESPACE_RUN))

WHITESPACE_STYLES = {
    "spaced": WhitespaceStyle(ir.EMPTY, ir.Text(", "), ir.Text(": ")),
    "compact": WhitespaceStyle(ir.EMPTY, ir.Text(","), ir.Text(":")),
    "flexible": WhitespaceStyle(_GAP, ir.seq(ir.Text(","), _GAP), ir.seq(_GAP, ir.Text(":"), _GAP)),
}


@dataclass(frozen=True)
class ValueStyle:
    """The syntax in which a schema's values are written, with what lowering needs beside it."""

    syntax: Syntax = JSON
    quotes: tuple[Quotes, ...] = (JSON_QUOTES,)
    """One for each of the syntax's quotings."""
    types: ArgumentTypes | None = None
    """How the root's properties are read back, if the syntax does not quote strings."""

    def get_whitespace(self, option: str) -> WhitespaceStyle:
        """In a syntax other than JSON, what follows a key is lowered as a part of that key."""
        if self.syntax is JSON:
            return WHITESPACE_STYLES[option]
        return WhitespaceStyle(ir.EMPTY, ir.Text(self.syntax.comma), ir.EMPTY)

    def get_types(self, name: str | None) -> Types:
        return self.types.get(name) if self.types else ALL_TYPES


JSON_STYLE = ValueStyle()


@dataclass
class LoweringContext:
    spec: SchemaSpec
    normalizer: SchemaNormalizer
    style: ValueStyle
    whitespace: WhitespaceStyle
    lower_value: Callable[[Conjunction, Types], ir.Expr]
    """Lowers the schema of an item or property, given the types that it is read back as.

    Returns `ir.NOTHING` itself if it has no case.
    """
    get_distinct_rule: Callable[[ir.Expr, str, str], ir.Rule]
    """Takes a regular expression, a place and a role, and returns their shared distinct rule.

    The matcher lets such a rule match each text only once in an array or object.
    """
    lower_unique_item: Callable[[LoweringContext, Conjunction, ir.Expr, str], list[ir.Expr]]
    """Takes this context, the schema of an item, the tick after each, and a place.

    Returns the ways to spell the items. One array keeps to one of them.
    """
    may_call: bool = True
    """False within a unique item, where no rule can be called and nothing counted."""
    short_of_keys: list[ObjectCase] = field(default_factory=list)
    """The objects whose `minProperties` exceeds the number of keys that may be generated."""
    spare_edges: int = LIMITS.unordered_edges_in_all
    """The schema's remaining budget of graph edges for objects whose keys come in any order."""
