"""What the rules of arrays and objects need from the rest of the lowering."""

from collections.abc import Callable
from dataclasses import dataclass, field

from edge_automata import ir
from edge_automata.limits import LIMITS
from edge_automata.schema.algebra import Algebra
from edge_automata.schema.containers import Objects
from edge_automata.schema.lower.layout import Layout
from edge_automata.schema.nodes import Term
from edge_automata.specs import JsonSchema


@dataclass
class Context:
    spec: JsonSchema
    algebra: Algebra
    layout: Layout
    value: Callable[[Term], ir.Expr]
    """Any value of a term, as a call. `ir.NOTHING` itself where the term plainly has none."""
    distinct: Callable[[ir.Expr, str, str], ir.Rule]
    """The distinct rule for a regular expression, given the place to name and its role."""
    starved: list[Objects] = field(default_factory=list)
    """The objects that need more keys than may be written."""
    spare_edges: int = LIMITS.unordered_edges_in_all
    """What is left for objects that take a state for each subset of many keys."""
