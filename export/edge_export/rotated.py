"""8-bit products on ONNX Runtime's integer GEMM, which is fast for several tokens at once.

That kernel takes one scale for each token and one for each output, so a single large value would
drown the rest of its row. Inputs and weights are therefore both turned by a Hadamard matrix, block
by block: the product stays the same, and the large value is spread over its block.
"""

import math

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from edge_export.quantize import Floats
from edge_export.tape import Tape

_BLOCK = 64
_TOP = 127
_ZERO = 128  # of the inputs, which the kernel wants unsigned
_TINY = 1e-30


def rotated_product(tape: Tape, name: str, x: ir.Value, weight: Floats) -> ir.Value:
    """`x @ weight.T`. No token's result depends on the others in its pass."""
    op, constant = tape.op, tape.constant
    outputs, inputs = weight.shape
    block = math.gcd(inputs, _BLOCK)
    turn = hadamard(block)

    # In float32 the last bits would depend on how many threads share the sum.
    turned = (weight.reshape(-1, block).astype(np.float64) @ turn).astype(np.float32)
    codes, scales = quantize_rows(turned.reshape(outputs, inputs))

    x = op("MatMul", op("Reshape", x, constant([-1, block])), constant(turn, np.float32))
    x = op("Reshape", x, constant([1, -1, inputs]))
    peak = op("ReduceMax", op("Abs", x), constant([-1]))
    zero = constant(_ZERO, np.uint8)
    # A row of zeros divides to NaN, but whatever code that gets is multiplied by its peak, 0.
    x = op("QuantizeLinear", op("Div", x, peak), constant(1 / _TOP, np.float32), zero)
    return op(
        "MatMulIntegerToFloat",
        x,
        tape.weight(f"{name}.codes", codes.T),
        peak,
        tape.weight(f"{name}.scales", scales / _TOP, np.float32),
        zero,
    )


def quantize_rows(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Signed codes, and a scale for each row.

    Without VNNI, x86 adds the products of columns 2k and 2k + 1 in 16 bits. Inputs reach 255, so
    that sum saturates unless the two codes add up to 128 at most. Bounding the pair costs half a
    bit; giving each code 7 bits would cost a whole one.
    """
    pairs = weight[:, 0:-1:2] + weight[:, 1::2]
    peaks = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1, initial=_TINY))
    scales = peaks / np.float32(_TOP)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


def hadamard(size: int) -> Floats:
    """Orthonormal. Its rows' signs are scrambled, or a constant input would become one spike."""
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.random.RandomState(0).choice([-1, 1], (size, 1))  # a stream that numpy never changes
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)
