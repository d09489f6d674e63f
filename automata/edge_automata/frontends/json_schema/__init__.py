"""Compiles a JSON Schema to IR in four stages. Each folder imports only from those before it.

1. `document`: the schema as written. Drafts, references, keywords, formats, and likely mistakes.
2. `formula`: reads the document into a boolean formula, in which drafts and URIs no longer appear.
   Its leaves hold *cases*: sets of instances of one kind, such as "integers from 1 to 5".
3. `normal_form`: expands a formula into a union of cases, which removes `not`, `oneOf` and `if`.
4. `lower`: turns each case into IR rules that match its text, as JSON or as a call's arguments.

`pipeline.lower_schema` runs the stages. Stage 4 calls stage 3 for each item and property that it
reaches, so a recursive schema is never expanded in full.
"""

from edge_automata.frontends.json_schema.document.external_refs import embed_references
from edge_automata.frontends.json_schema.lower.context import JSON_STYLE, ValueStyle
from edge_automata.frontends.json_schema.lower.strings import Quotes
from edge_automata.frontends.json_schema.pipeline import lower_schema

__all__ = ["JSON_STYLE", "Quotes", "ValueStyle", "embed_references", "lower_schema"]
