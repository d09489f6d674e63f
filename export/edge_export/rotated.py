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

from edge_export.quantize import Floats
from edge_export.rounding import TOP, round_weights
from edge_export.tape import Tape

_ZERO = 128  # of the inputs, which the kernel wants unsigned


@dataclass(frozen=True)
class Weights:
    codes: ir.Value
    """int8 [inputs, outputs]"""
    scales: ir.Value
    """float32 [outputs]: the step of the codes, divided by `TOP`."""


@dataclass(frozen=True)
class Inputs:
    codes: ir.Value
    """uint8 [1, tokens, inputs]"""
    peak: ir.Value
    """What a code of `TOP` above zero stands for: [1, tokens, 1], or one number for all tokens."""


class Rotated:
    """Writes the steps of such products. No token's result depends on the others in its pass."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._zero = tape.constant(_ZERO, np.uint8)

    def store(self, name: str, weight: Floats, sample: Floats, turn: Floats) -> Weights:
        """A weight of [outputs, inputs], for inputs like `sample` once they are turned."""
        codes, scales = round_weights(turned(weight, turn), turned(sample, turn))
        store = self._tape.weight
        return Weights(store(f"{name}.codes", codes), store(f"{name}.scales", scales / TOP))

    def select(self, weights: Weights, outputs: ir.Value) -> Weights:
        op = self._tape.op
        codes = op("Gather", weights.codes, outputs, axis=1)
        return Weights(codes, op("Gather", weights.scales, outputs))

    def look_up(self, weights: Weights, ids: ir.Value, width: int, turn: Floats) -> ir.Value:
        """Rows of the weight that was stored, so that a tied head and embedding are stored once."""
        tape, columns = self._tape, self.select(weights, ids)
        codes = tape.op("Mul", tape.cast(columns.codes, np.int8, np.float32), columns.scales)
        return self.turn(tape.op("Transpose", codes, perm=[1, 2, 0]), width, turn.T * TOP)

    def turn(self, x: ir.Value, width: int, turn: Floats) -> ir.Value:
        op, constant = self._tape.op, self._tape.constant
        x = op("MatMul", op("Reshape", x, constant([-1, len(turn)])), constant(turn, np.float32))
        return op("Reshape", x, constant([1, -1, width]))

    def quantize(self, x: ir.Value, peak: float) -> Inputs:
        """With one scale for all tokens. Values beyond `peak` are clipped."""
        constant = self._tape.constant
        codes = self._tape.op("QuantizeLinear", x, constant(peak / TOP, np.float32), self._zero)
        return Inputs(codes, constant(peak, np.float32))

    def quantize_each(self, x: ir.Value) -> Inputs:
        """With a scale for each token, at the price of three more operators."""
        op = self._tape.op
        peaks = op("ReduceMax", op("Abs", x), self._tape.constant([-1]))
        # A row of zeros divides to NaN, but whatever code that gets is multiplied by its peak, 0.
        return Inputs(self.quantize(op("Div", x, peaks), 1.0).codes, peaks)

    def multiply(self, x: Inputs, weights: Weights) -> ir.Value:
        """The last bits differ if there is a scale for each token, and only one token."""
        operands = (x.codes, weights.codes, x.peak, weights.scales, self._zero)
        return self._tape.op("MatMulIntegerToFloat", *operands)

    def multiply_any(self, x: Inputs, weights: Weights) -> ir.Value:
        """The same to the bit for any number of tokens, at the price of one more operator."""
        unscaled = Inputs(x.codes, self._tape.constant(1, np.float32))
        return self._tape.op("Mul", self.multiply(unscaled, weights), x.peak)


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
