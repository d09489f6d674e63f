"""Templates: their text, to slots and the fixed text between them, to IR."""
