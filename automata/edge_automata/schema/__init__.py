"""JSON Schema to IR: `reader` makes a formula, `algebra` its normal form, and `lower` the rules."""

from edge_automata.schema.embedding import embed_references
from edge_automata.schema.pipeline import lower_schema

__all__ = ["embed_references", "lower_schema"]
