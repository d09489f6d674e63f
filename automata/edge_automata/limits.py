"""All limits on the size of a grammar. Each is set above what real grammars need."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GrammarLimits:
    source_bytes: int = 64 << 20
    """The size of one grammar file."""
    aliased_characters: int = 4_000_000
    """The total size of the aliases in one YAML file, once expanded."""
    nesting: int = 100
    """Levels of schemas within schemas, or of groups within groups."""
    count: int = 1_000_000_000
    """The largest length or repeat count. A larger upper bound is treated as unreachable."""
    pattern_ranges: int = 500_000
    """The characters and class ranges in one regex, with Unicode properties expanded."""
    token_references: int = 20_000
    """The token ids that one GBNF or Lark grammar names, with ranges expanded."""
    schema_cases: int = 2_000
    """The alternatives for one value of a JSON Schema, after its combinators are expanded."""
    schema_steps: int = 300_000
    """The intersections computed while expanding one JSON Schema."""
    key_groups: int = 256
    """The disjoint groups into which the patterns of one object divide its keys."""
    spelled_length: int = 4_096
    """The largest length bound on keys or unique items, which is unrolled into states."""
    demands: int = 8
    """The conditions like `contains` on one array or object, each met by any item or member."""
    unordered: int = 10
    """The unordered keys or unique items that are tracked with one state per subset."""
    unordered_edges: int = 8_000
    """The edges that `key_order="auto"` may spend on such subsets in one object."""
    unordered_edges_in_all: int = 40_000
    """Those edges in a whole schema. Past either limit, the keys keep their declared order."""
    unordered_values: int = 1_000
    """The distinct value schemas among one object's unordered keys. The matcher tracks each."""
    ordered_pairs: int = 3_000_000
    """The pairs of optional keys of one object that may follow each other in the declared order."""
    compile_steps: int = 8_000_000
    """The work of one whole compile, beyond what the source's literal text needs."""
    shortest_answer_bytes: int = 4 << 20
    """The length of the shortest text that a grammar matches."""
    stored_row_tokens: int = 50_000_000
    """The tokens that a compile visits to precompute masks. This bounds the compile time."""
    stored_row_bytes: int = 16 << 20
    """The size of the precomputed masks. Other masks are computed when first needed."""
    overlay_row_bytes: int = 16 << 20
    """The size of one grammar's cache of masks that were computed while decoding."""


LIMITS = GrammarLimits()
