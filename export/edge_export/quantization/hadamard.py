"""Hadamard rotations, which spread outliers over a block of channels before quantization.

ONNX Runtime's integer GEMM takes one scale for each token and one for each output, so a single
large value would leave no precision for the rest of its row. Rotating both the inputs and the
weights by an orthonormal matrix, block by block, leaves their product unchanged.
"""

import math

import numpy as np
import torch

from edge_export.quantization.blockwise import Floats


def rotate_rows(rows: Floats, rotation: Floats) -> Floats:
    """Multiplies each block of `len(rotation)` values along the last axis by `rotation`."""
    blocks = torch.from_numpy(rows).reshape(-1, len(rotation)) @ torch.from_numpy(rotation)
    return blocks.reshape(rows.shape).numpy()


def make_hadamard(width: int, max_size: int) -> Floats:
    """Returns the largest orthonormal Hadamard matrix whose size divides `width`.

    `max_size` limits the size, and is a power of two. The rows get random signs, or else a constant
    input would become one spike.
    """
    size = math.gcd(width, max_size)
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.random.RandomState(0).choice([-1, 1], (size, 1))  # numpy never changes this stream
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)
