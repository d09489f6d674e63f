"""8-bit products on ONNX Runtime's integer GEMM, which is fast for several tokens at once.

That kernel takes one scale for each token and one for each output, so a single large value would
drown the rest of its row. Inputs and weights are therefore both turned by a Hadamard matrix, block
by block: the product stays the same, and the large value is spread over its block.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import torch

from edge_export.conversion.graphs.tape import Tape
from edge_export.conversion.weights.quantize import Floats
from edge_export.conversion.weights.rounding import TOP, round_weights

ZERO = 128
"""The code of an input of 0: the kernel wants inputs unsigned."""


@dataclass(frozen=True)
class Inputs:
    codes: ir.Value
    """uint8 [1, tokens, inputs]"""
    peak: ir.Value
    """float32 [1, tokens, 1]: what a code of `TOP` above zero stands for."""


class Rotated:
    """Writes the steps of such products. No token's result depends on the others in its pass."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._zero = tape.constant(ZERO, np.uint8)

    def turn(self, x: ir.Value, width: int, turn: Floats) -> ir.Value:
        op, constant = self._tape.op, self._tape.constant
        x = op("MatMul", op("Reshape", x, constant([-1, len(turn)])), constant(turn, np.float32))
        return op("Reshape", x, constant([1, -1, width]))

    def quantize(self, x: ir.Value) -> Inputs:
        """With a scale for each token: one for all would clip rare ones, such as a turn's end."""
        op, constant = self._tape.op, self._tape.constant
        # The axis is not -1, which ONNX Runtime 1.23 ignores when there are no tokens.
        peaks = op("ReduceMax", op("Abs", x), constant([2]))
        # A row of zeros divides to NaN, but whatever code that gets is multiplied by its peak, 0.
        codes = op("QuantizeLinear", op("Div", x, peaks), constant(1 / TOP, np.float32), self._zero)
        return Inputs(codes, peaks)

    def multiply(self, name: str, x: ir.Value, weight: Floats, sample: Floats) -> ir.Value:
        """By `weight.T`, rounded for inputs like `sample`. All three are turned already.

        The last bits differ if there is only one token.
        """
        tape, inputs = self._tape, self.quantize(x)
        codes, scales = round_weights(weight, sample)
        stored = tape.weight(f"{name}.codes", codes)
        steps = tape.weight(f"{name}.scales", scales / TOP)
        return tape.op("MatMulIntegerToFloat", inputs.codes, stored, inputs.peak, steps, self._zero)


def turned(rows: Floats, turn: Floats) -> Floats:
    blocks = torch.from_numpy(rows).reshape(-1, len(turn)) @ torch.from_numpy(turn)
    return blocks.reshape(rows.shape).numpy()


def hadamard(width: int, most: int) -> Floats:
    """The largest orthonormal block that divides `width`, up to `most`, which is a power of two.

    Its rows' signs are scrambled, or a constant input would become one spike.
    """
    size = math.gcd(width, most)
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.random.RandomState(0).choice([-1, 1], (size, 1))  # a stream that numpy never changes
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)
