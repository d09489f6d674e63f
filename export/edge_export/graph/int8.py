"""The tuned graph for int8 on the CPU. All its linear layers use the integer GEMM."""

from pathlib import Path

import numpy as np
import onnx_ir as ir

from edge_export.families.decoder import Attention, Decoder, Linear
from edge_export.graph.blockwise import MatMulBuilder
from edge_export.graph.fused import FusedDecoder, stack_linears
from edge_export.graph.int8_matmul import Int8Head, Int8MatMulBuilder
from edge_export.quantization.blockwise import Floats
from edge_export.quantization.hadamard import make_hadamard, rotate_rows

_ROTATION_SIZE = 32  # for rotations at run time. 64 is a little more exact, and slower
_VALUE_ROTATION_SIZE = 128  # for the rotation that is folded into the weights


class Int8Decoder(FusedDecoder):
    """Needs a smoothed decoder, whose layers have their calibration samples."""

    interface = "preoptimized"  # as "tuned", but loaded without ONNX Runtime's graph optimizer

    def __init__(self, decoder: Decoder, path: Path) -> None:
        super().__init__(decoder, path)
        self._matmul = Int8MatMulBuilder(self.builder)
        self._value_rotation = make_hadamard(decoder.head_size, _VALUE_ROTATION_SIZE)
        rotation = make_hadamard(decoder.head.stored.shape[1], _ROTATION_SIZE)
        self._lm_head = Int8Head(self.builder, decoder.head, rotation)

    def _embed(self) -> ir.Value:
        if self.decoder.is_tied:
            return self._lm_head.look_up(self.ids)
        matmul = MatMulBuilder(self.builder, np.float32, "cpu")
        return matmul.look_up(self.ids, matmul.store_table("embedding", self.decoder.embedding, 8))

    def _project(self, name: str, x: ir.Value, *parts: Linear) -> ir.Value:
        width = parts[0].weight.shape[1]
        rotation = make_hadamard(width, _ROTATION_SIZE)
        return self._project_rotated(
            name, self._matmul.rotate(x, width, rotation), rotation, *parts
        )

    def _project_qkv(self, name: str, x: ir.Value, attention: Attention) -> ir.Value:
        """Projects, with a rotation folded into the value weights.

        Attention only averages values, so the input of `_project_attended` then arrives rotated at
        no cost.
        """
        weight, bias = attention.value.weight.numpy(), attention.value.bias
        weight[:] = rotate_rows(weight.T, self._value_rotation).T
        if bias is not None:
            bias.numpy()[:] = rotate_rows(bias.numpy(), self._value_rotation)
        return super()._project_qkv(name, x, attention)

    def _project_attended(self, name: str, x: ir.Value, attention: Attention) -> ir.Value:
        return self._project_rotated(name, x, self._value_rotation, attention.output)

    def _add_lm_head(self, x: ir.Value) -> None:
        self._lm_head.add_logits(x)

    def _project_rotated(
        self, name: str, x: ir.Value, rotation: Floats, *parts: Linear
    ) -> ir.Value:
        """Applies linear layers to `x`, which is their input rotated by `rotation`."""
        (weight, bias), sample = stack_linears(*parts), parts[0].sample
        assert sample is not None
        y = self._matmul.multiply(name, x, weight, sample.numpy(), rotation)
        return self._add_bias(name, y, bias)
