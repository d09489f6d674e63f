"""8-bit matrix multiplications on ONNX Runtime's integer GEMM, which is fast for several tokens.

Weights and activations are both rotated first: see `quantization/hadamard.py`.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from edge_export.families.decoder import SLICE_VALUES, Table
from edge_export.graph.builder import GraphBuilder
from edge_export.quantization.blockwise import Floats
from edge_export.quantization.gptq import MAX_CODE, quantize_gptq
from edge_export.quantization.hadamard import rotate_rows

_ZERO_POINT = 128  # the kernel takes unsigned activations

# ONNX Runtime packs a copy of the LM head as it loads, and keeps scratch memory of the size of the
# largest tensor that it packed. Slices keep that small. They also let it unmap the original, of
# which only the rows that the embedding looks up are then read back into memory.
_SLICE_BYTES = 4 << 20


@dataclass(frozen=True)
class QuantizedActivations:
    codes: ir.Value
    """uint8 [1, tokens, inputs]"""
    peak: ir.Value
    """float32 [1, tokens, 1]: each token's largest magnitude, which maps to `MAX_CODE`."""


class Int8MatMulBuilder:
    """Adds the nodes that rotate, quantize and multiply. No token affects another's result."""

    def __init__(self, builder: GraphBuilder) -> None:
        self._builder = builder
        self._zero = builder.constant(_ZERO_POINT, np.uint8)

    def rotate(self, x: ir.Value, width: int, rotation: Floats) -> ir.Value:
        """Rotates each block of `x`, which is [1, tokens, width]."""
        op, constant = self._builder.op, self._builder.constant
        blocks = op("Reshape", x, constant([-1, len(rotation)]))
        x = op("MatMul", blocks, constant(rotation, np.float32))
        return op("Reshape", x, constant([1, -1, width]))

    def quantize(self, x: ir.Value) -> QuantizedActivations:
        """Quantizes with a scale for each token. One for all would clip rare ones, such as EOS."""
        op, constant = self._builder.op, self._builder.constant
        # The axis is not -1, which ONNX Runtime 1.23 ignores when there are no tokens.
        peaks = op("ReduceMax", op("Abs", x), constant([2]))
        # A row of zeros divides to NaN, but whatever code that gets is multiplied by its peak, 0.
        codes = op(
            "QuantizeLinear", op("Div", x, peaks), constant(1 / MAX_CODE, np.float32), self._zero
        )
        return QuantizedActivations(codes, peaks)

    def multiply(
        self, name: str, x: ir.Value, weight: Floats, sample: Floats, rotation: Floats
    ) -> ir.Value:
        """Multiplies `x` by `weight.T`, which is quantized with the calibration inputs `sample`.

        `x` alone must be rotated already. A pass of one token differs in the last bits from a
        longer one.
        """
        builder, inputs = self._builder, self.quantize(x)
        slices = np.array_split(weight, math.ceil(weight.size / SLICE_VALUES))
        parts = zip(*_quantize_slices(slices, sample, rotation), strict=True)
        codes, scales = (np.concatenate(part, axis=-1) for part in parts)
        stored = builder.weight(f"{name}.codes", codes)
        steps = builder.weight(f"{name}.scales", scales / MAX_CODE)
        return builder.op(
            "MatMulIntegerToFloat", inputs.codes, stored, inputs.peak, steps, self._zero
        )


class Int8Head:
    """The 8-bit LM head, whose table also serves as a tied embedding.

    The table has a row for each token, so that a lookup is cheap. QGemm is the integer GEMM
    operator that takes its weights in that layout.
    """

    def __init__(
        self, builder: GraphBuilder, head: Table, rotation: Floats, slice_bytes: int = _SLICE_BYTES
    ) -> None:
        assert head.sample is not None
        self._builder, self._matmul, self._rotation = builder, Int8MatMulBuilder(builder), rotation
        self._vocab_size, self._hidden_size = head.stored.shape
        self._slice_rows = math.ceil(slice_bytes / self._hidden_size)
        slices, sample, scales = (
            (rows.numpy() for rows in head.read_rows()),
            head.sample.numpy(),
            [],
        )

        def quantize_rows() -> Iterator[NDArray[np.int8]]:
            for codes, steps in _quantize_slices(slices, sample, rotation):
                scales.append(steps)
                yield codes.T

        self._codes = builder.weight_from_slices("head.codes", quantize_rows())
        self._scales = builder.weight("head.scales", np.concatenate(scales))
        self._zeros = builder.weight("head.zeros", np.zeros(self._vocab_size, np.int8))

    def look_up(self, ids: ir.Value) -> ir.Value:
        """Returns the float32 embeddings of `ids`: their rows, dequantized and rotated back."""
        builder, op = self._builder, self._builder.op
        codes = builder.cast(op("Gather", self._codes, ids), np.int8, np.float32)
        scales = op("Unsqueeze", op("Gather", self._scales, ids), builder.constant([2]))
        return self._matmul.rotate(op("Mul", codes, scales), self._hidden_size, self._rotation.T)

    def add_logits(self, x: ir.Value) -> None:
        """Computes the logits of the hidden states `x`, and declares them as the graph's output."""
        builder, op, constant = self._builder, self._builder.op, self._builder.constant
        rows = self._matmul.quantize(self._matmul.rotate(x, self._hidden_size, self._rotation))
        codes = op("Squeeze", rows.codes, constant([0]))
        step, zero = constant(1 / MAX_CODE, np.float32), constant(_ZERO_POINT, np.uint8)
        sums = []
        for start in range(0, self._vocab_size, self._slice_rows):
            table = (self._codes, self._scales, self._zeros)
            part = [builder.slice_rows(whole, start, start + self._slice_rows) for whole in table]
            sums.append(op("QGemm", codes, step, zero, *part, transB=1))
        logits = op("Mul", op("Concat", *sums, axis=1) if len(sums) > 1 else sums[0], rows.peak)
        builder.output(logits, "logits", np.float32, [1, "rows", self._vocab_size])


def _quantize_slices(
    slices: Iterable[Floats], sample: Floats, rotation: Floats
) -> Iterator[tuple[NDArray[np.int8], Floats]]:
    """Rotates and quantizes each slice of a weight's rows, and yields its codes and scales."""
    sample = rotate_rows(sample, rotation)
    return (quantize_gptq(rotate_rows(rows, rotation), sample) for rows in slices)
