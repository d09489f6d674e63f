"""Matrix products with stored weights, and token lookups, at one precision."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from edge_export.conversion.graphs.tape import Tape
from edge_export.conversion.weights.quantize import Floats, quantize_blocks

BITS = {"fp32": 32, "fp16": 16, "int8": 8, "int4": 4}

_BLOCK = 32  # quantized weights that share a scale
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy_level; the CPU's other levels expand the weights


@dataclass(frozen=True)
class Matrix:
    """A weight of [outputs, inputs] in the graph. Without scales, `values` is its transpose."""

    outputs: int
    inputs: int
    bits: int
    values: ir.Value
    scales: ir.Value | None = None


class Products:
    """Takes and gives tensors of `dtype`."""

    def __init__(self, tape: Tape, dtype: type[np.floating], device: str) -> None:
        self._tape = tape
        self._dtype = dtype
        self._level = _INT8_ACTIVATIONS if device == "cpu" else 0

    def store(self, name: str, weight: Floats, bits: int) -> Matrix:
        outputs, inputs = weight.shape
        if bits >= 16:
            return Matrix(outputs, inputs, bits, self._tape.weight(name, weight.T, self._dtype))
        blocks = quantize_blocks(weight, bits, _BLOCK)
        codes = self._tape.weight(f"{name}.codes", blocks.codes)
        scales = self._tape.weight(f"{name}.scales", blocks.scales, self._dtype)
        return Matrix(outputs, inputs, bits, codes, scales)

    def multiply(self, x: ir.Value, matrix: Matrix) -> ir.Value:
        if matrix.scales is None:
            return self._tape.op("MatMul", x, matrix.values)
        return self._tape.op(
            "MatMulNBits",
            x,
            matrix.values,
            matrix.scales,
            K=matrix.inputs,
            N=matrix.outputs,
            bits=matrix.bits,
            block_size=_BLOCK,
            accuracy_level=self._level,
        )

    def look_up(self, ids: ir.Value, matrix: Matrix) -> ir.Value:
        """Rows of a matrix of 8 bits or more, so that a tied head and embedding are stored once."""
        op, constant = self._tape.op, self._tape.constant
        if matrix.scales is None:
            return op("Transpose", op("Gather", matrix.values, ids, axis=1), perm=[1, 2, 0])
        codes = self._tape.cast(op("Gather", matrix.values, ids), np.uint8, self._dtype)
        scales = op("Unsqueeze", op("Gather", matrix.scales, ids), constant([-1]))
        rows = op("Mul", op("Sub", codes, constant(128, self._dtype)), scales)
        rows = op("Reshape", rows, constant([0, 0, -1]))
        if matrix.inputs % _BLOCK:
            rows = op("Slice", rows, constant([0]), constant([matrix.inputs]), constant([2]))
        return rows
