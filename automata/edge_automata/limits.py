"""Every limit on a grammar, in one record. Each lies above what real grammars need."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    source_bytes: int = 64 << 20
    """The size of one grammar file."""
    aliased_characters: int = 4_000_000
    """What the aliases of one YAML file stand for, written out."""
    nesting: int = 100
    """Levels of schemas within schemas, or of groups within groups."""
    count: int = 1_000_000_000
    """A bound on a length or a number of repeats. An upper bound above it cannot be reached."""
    pattern_ranges: int = 500_000
    """The characters and class ranges of one regular expression, with properties spelled out."""
    token_references: int = 20_000
    """The token ids that one GBNF grammar names, with ranges spelled out."""
    schema_cases: int = 2_000
    """The alternatives that one value of a JSON Schema multiplies into."""
    schema_steps: int = 300_000
    """The intersections that expanding one JSON Schema takes."""
    key_groups: int = 256
    """The groups that the patterns of one object cut its keys into."""
    spelled_length: int = 4_096
    """A bound on the length of keys or of unique items, which no counter can hold."""
    demands: int = 8
    """What some item of one array, or some member of one object, must match."""
    unordered: int = 10
    """The keys in any order, or unique items, that take a state for each subset of them."""
    unordered_edges: int = 8_000
    """The edges that `key_order="auto"` spends on those subsets in one object."""
    unordered_edges_in_all: int = 40_000
    """The same for one schema. Past either, the keys that need those subsets keep their order."""
    unordered_values: int = 1_000
    """The different schemas among the keys in any order of one object. The matcher follows each."""
    ordered_pairs: int = 3_000_000
    """The pairs of optional keys of one object that may follow each other in the declared order."""
    compile_steps: int = 8_000_000
    """The work of one whole compile, beyond what the source's literal text needs."""
    shortest_answer_bytes: int = 4 << 20
    """The shortest text that a grammar matches."""
    stored_row_tokens: int = 50_000_000
    """The tokens that a compile visits to work out masks ahead, which bounds its time."""
    stored_row_bytes: int = 16 << 20
    """The masks that a compile works out ahead. The rest are worked out when first needed."""
    overlay_row_bytes: int = 16 << 20
    """The masks that one grammar keeps of those worked out later."""


LIMITS = Limits()
