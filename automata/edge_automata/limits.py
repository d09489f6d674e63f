"""Every limit on a grammar, in one record. Each lies above what real grammars need."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    source_bytes: int = 64 << 20
    """The size of one grammar file."""
    nesting: int = 100
    """Levels of schemas within schemas, or of groups within groups."""
    count: int = 1_000_000_000
    """A bound on a length or a number of repeats. An upper bound above it cannot be reached."""
    automaton_steps: int = 6_000_000
    """The work of building one automaton, beyond what its literal text needs."""
    stored_row_bytes: int = 16 << 20
    """The masks that a compile works out ahead. The rest are worked out when first needed."""
    overlay_row_bytes: int = 16 << 20
    """The masks that one grammar keeps of those worked out later."""


LIMITS = Limits()
