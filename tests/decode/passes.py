"""Cuts a sequence into passes in every way that drafting and prefix reuse may."""

import random

import numpy as np

from edge_decode.session import Read

# Tokens, and how many of them are read.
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
    """Every logit that is read, from either head, equals that of one long pass to the bit."""
    session.trim(0)
    expected = session.score(tokens)
    session.trim(0)
    draw = random.Random(1)
    for count, rows in _PASSES:
        start = session.length
        piece = tokens[start : start + count]
        if not piece:
            break
        places = draw.sample(range(len(piece)), min(len(piece), rows))
        reads = [Read(place, _allowed(draw, session)) for place in sorted(places)]
        rejected = [7] * draw.choice([0, 0, 3])
        for (place, allowed), row in zip(reads, session.read(piece + rejected, reads), strict=True):
            ids = slice(None) if allowed is None else allowed
            np.testing.assert_array_equal(row[ids], expected[start + place, ids])
        session.trim(start + len(piece))


def _allowed(draw, session):
    count = draw.choice([None, None, 1, 5, session.few, session.few + 1])
    return count and np.array(draw.sample(range(session.width), count), np.int32)
