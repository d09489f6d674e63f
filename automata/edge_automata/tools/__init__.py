"""Tools: their definitions, the formats that models write calls in, and both as IR."""
