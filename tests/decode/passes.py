"""Cuts a sequence into forward passes in the ways that drafts and the prefix cache do."""

import random

import numpy as np

# The number of tokens in each pass, and the number of logit positions.
_PASSES = [
    (1, 1),
    (1, 0),
    (2, 1),
    (3, 0),
    (1, 1),
    (8, 8),
    (129, 6),
    (1, 1),
    (5, 2),
    (45, 1),
    (1, 1),
]


def assert_passes_do_not_matter(session, tokens):
    """Asserts that every logit equals that of one long forward pass, to the bit."""
    session.trim(0)
    expected = session.score(tokens)
    session.trim(0)
    draw = random.Random(1)
    for count, rows in _PASSES:
        start = session.length
        piece = tokens[start : start + count]
        if not piece:
            break
        positions = draw.sample(range(len(piece)), min(len(piece), rows))
        rejected = [7] * draw.choice([0, 0, 3])
        rows = session.forward(piece + rejected, sorted(positions))
        np.testing.assert_array_equal(rows, expected[start:][sorted(positions)])
        session.trim(start + len(piece))
