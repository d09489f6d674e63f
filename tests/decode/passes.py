"""Cuts a sequence into forward passes in the ways that drafts and the prefix cache do."""

import random

import numpy as np

from edge_decode.model.cpu.backend import KernelBackend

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


def assert_passes_do_not_matter(session, tokens, share=0.15):
    """Asserts that logits equal those of one long forward pass, to the bit on the kernels.

    ONNX Runtime rounds a lone token differently, and quantized activations magnify that.
    """
    is_exact = isinstance(session.backend, KernelBackend)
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
        tolerance = 0 if is_exact else share * expected.std()
        np.testing.assert_allclose(rows, expected[start:][sorted(positions)], 0, tolerance)
        session.trim(start + len(piece))
