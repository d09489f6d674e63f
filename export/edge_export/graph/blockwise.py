"""The tuned graph for CUDA, and for fp32 and int4 on the CPU.

Float weights use MatMul. Quantized weights use MatMulNBits, with one scale for each block.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from edge_export.families.decoder import Decoder, Linear, Table
from edge_export.graph.builder import GraphBuilder
from edge_export.graph.fused import FusedDecoder, stack_linears
from edge_export.quantization.blockwise import Floats, quantize_blocks

BITS = {"fp32": 32, "fp16": 16, "int8": 8, "int4": 4}

_BLOCK_SIZE = 32  # quantized weights that share a scale
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy_level; the CPU's other levels expand the weights


@dataclass(frozen=True)
class StoredMatrix:
    """A weight of [outputs, inputs] that is stored in the graph.

    A float weight has no `scales`, and `values` is its transpose. Otherwise `values` holds the
    codes.
    """

    outputs: int
    inputs: int
    bits: int
    values: ir.Value
    scales: ir.Value | None = None


class MatMulBuilder:
    """Adds weights, matrix multiplications and embedding lookups. Activations have type `dtype`."""

    def __init__(self, builder: GraphBuilder, dtype: type[np.floating], provider: str) -> None:
        self._builder = builder
        self._dtype = dtype
        self._accuracy_level = _INT8_ACTIVATIONS if provider == "cpu" else 0

    def store(self, name: str, weight: Floats, bits: int) -> StoredMatrix:
        outputs, inputs = weight.shape
        if bits >= 16:
            return StoredMatrix(
                outputs, inputs, bits, self._builder.weight(name, weight.T, self._dtype)
            )
        blocks = quantize_blocks(weight, bits, _BLOCK_SIZE)
        codes = self._builder.weight(f"{name}.codes", blocks.codes)
        scales = self._builder.weight(f"{name}.scales", blocks.scales, self._dtype)
        return StoredMatrix(outputs, inputs, bits, codes, scales)

    def store_table(self, name: str, table: Table, bits: int) -> StoredMatrix:
        """As `store`, but reads and writes a slice at a time."""
        builder, (outputs, inputs) = self._builder, table.stored.shape
        if bits >= 16:
            columns = (part.numpy().astype(self._dtype, "C") for part in table.read_columns())
            return StoredMatrix(outputs, inputs, bits, builder.weight_from_slices(name, columns))
        scales = []

        def quantize_slices() -> Iterator[NDArray[np.uint8]]:
            for rows in table.read_rows():
                blocks = quantize_blocks(rows.numpy(), bits, _BLOCK_SIZE)
                scales.append(blocks.scales)
                yield blocks.codes

        codes = builder.weight_from_slices(f"{name}.codes", quantize_slices())
        stored = builder.weight(f"{name}.scales", np.concatenate(scales), self._dtype)
        return StoredMatrix(outputs, inputs, bits, codes, stored)

    def multiply(self, x: ir.Value, matrix: StoredMatrix) -> ir.Value:
        if matrix.scales is None:
            return self._builder.op("MatMul", x, matrix.values)
        return self._builder.op(
            "MatMulNBits",
            x,
            matrix.values,
            matrix.scales,
            K=matrix.inputs,
            N=matrix.outputs,
            bits=matrix.bits,
            block_size=_BLOCK_SIZE,
            accuracy_level=self._accuracy_level,
        )

    def look_up(self, ids: ir.Value, matrix: StoredMatrix) -> ir.Value:
        """Gathers rows of a matrix of 8 bits or more, so that a tied embedding is stored once."""
        op, constant = self._builder.op, self._builder.constant
        if matrix.scales is None:
            return op("Transpose", op("Gather", matrix.values, ids, axis=1), perm=[1, 2, 0])
        codes = self._builder.cast(op("Gather", matrix.values, ids), np.uint8, self._dtype)
        scales = op("Unsqueeze", op("Gather", matrix.scales, ids), constant([-1]))
        rows = op("Mul", op("Sub", codes, constant(128, self._dtype)), scales)
        rows = op("Reshape", rows, constant([0, 0, -1]))
        if matrix.inputs % _BLOCK_SIZE:
            rows = op("Slice", rows, constant([0]), constant([matrix.inputs]), constant([2]))
        return rows


class BlockwiseDecoder(FusedDecoder):
    interface = "tuned"

    def __init__(self, decoder: Decoder, path: Path, precision: str, provider: str) -> None:
        self._bits = BITS[precision]
        # CUDA has no float32 kernel for GroupQueryAttention.
        self.cache_type = np.float16 if provider == "cuda" else np.float32
        self.compute_type = np.float32 if self._bits == 32 else self.cache_type
        super().__init__(decoder, path)
        self._matmul = MatMulBuilder(self.builder, self.compute_type, provider)
        store, bits = self._matmul.store_table, max(self._bits, 8)
        self._embedding = store("embedding", decoder.embedding, bits)
        self._lm_head = self._embedding if decoder.is_tied else store("head", decoder.head, bits)

    def _embed(self) -> ir.Value:
        rows = self._matmul.look_up(self.ids, self._embedding)
        return self.builder.cast(rows, self.compute_type, np.float32)

    def _add_lm_head(self, x: ir.Value) -> None:
        logits = self._matmul.multiply(x, self._lm_head)
        logits = self.builder.cast(logits, self.compute_type, np.float32)
        self.builder.output(logits, "logits", np.float32, [1, "rows", self._lm_head.outputs])

    def _project(self, name: str, x: ir.Value, *parts: Linear) -> ir.Value:
        weight, bias = stack_linears(*parts)
        y = self._matmul.multiply(x, self._matmul.store(name, weight, self._bits))
        return self._add_bias(name, y, bias)
