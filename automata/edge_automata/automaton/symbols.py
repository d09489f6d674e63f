"""The symbols on an automaton's edges: text first, then control tokens, then calls."""

TOKEN = 1 << 24
"""Symbol `TOKEN + t` is control token t. Below it lie code points or, once spelled out, bytes."""

CALL = 1 << 30
"""Symbol `CALL + r` is a call to rule r."""
