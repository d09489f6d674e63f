"""The tuned graph for int8 on the CPU. All its linear layers use the integer GEMM."""

from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.checkpoint.loader import Checkpoint
from edge_export.graph.blockwise import MatMulBuilder
from edge_export.graph.decoder import FusedDecoder, LinearWeights, stack_linears
from edge_export.graph.int8_matmul import Int8Head, Int8MatMulBuilder
from edge_export.quantization.blockwise import Floats
from edge_export.quantization.hadamard import make_hadamard, rotate_rows
from edge_export.quantization.smoothing import Activations

_ROTATION_SIZE = 32  # for rotations at run time. 64 is a little more exact, and slower
_VALUE_ROTATION_SIZE = 128  # for the rotation that is folded into the weights


class Int8Decoder(FusedDecoder):
    interface = "preoptimized"  # as "tuned", but loaded without ONNX Runtime's graph optimizer

    def __init__(self, checkpoint: Checkpoint, activations: Activations) -> None:
        super().__init__(checkpoint)
        self._activations = {layer: sample.numpy() for layer, sample in activations.items()}
        self._matmul = Int8MatMulBuilder(self.builder)
        head = self.model.lm_head
        rotation = make_hadamard(head.in_features, _ROTATION_SIZE)
        self._lm_head = Int8Head(
            self.builder, head.weight.numpy(), self._activations[head], rotation
        )

    def _embed(self) -> ir.Value:
        if self.tied:
            return self._lm_head.look_up(self.ids)
        matmul = MatMulBuilder(self.builder, np.float32, "cpu")
        table = matmul.store("embedding", self.model.model.embed_tokens.weight.numpy(), 8)
        return matmul.look_up(self.ids, table)

    def _project_qkv(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        """Projects, with a rotation folded into the value weights.

        Attention only averages values, so the input of `_project_out` then arrives rotated at no
        cost.
        """
        weight, bias = stack_linears(attention.q_proj, attention.k_proj, attention.v_proj)
        values = slice(-attention.v_proj.out_features, None)
        rotation = _make_value_rotation(attention)
        weight[values] = rotate_rows(weight[values].T, rotation).T
        if bias is not None:
            bias[values] = rotate_rows(bias[values], rotation)
        return self._rotate_and_project(name, x, attention.q_proj, (weight, bias))

    def _project_out(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        layer = attention.o_proj
        return self._project(name, x, layer, _make_value_rotation(attention), stack_linears(layer))

    def _project_gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._rotate_and_project(
            name, x, mlp.gate_proj, stack_linears(mlp.gate_proj, mlp.up_proj)
        )

    def _project_down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._rotate_and_project(name, x, mlp.down_proj, stack_linears(mlp.down_proj))

    def _add_lm_head(self, x: ir.Value) -> None:
        self._lm_head.add_logits(x)

    def _rotate_and_project(
        self, name: str, x: ir.Value, layer: Any, linear: LinearWeights
    ) -> ir.Value:
        rotation = make_hadamard(layer.in_features, _ROTATION_SIZE)
        x = self._matmul.rotate(x, layer.in_features, rotation)
        return self._project(name, x, layer, rotation, linear)

    def _project(
        self, name: str, x: ir.Value, layer: Any, rotation: Floats, linear: LinearWeights
    ) -> ir.Value:
        """Applies `linear` to `x`, which is the input of `layer` rotated by `rotation`."""
        weight, bias = linear
        sample = rotate_rows(self._activations[layer], rotation)
        y = self._matmul.multiply(name, x, rotate_rows(weight, rotation), sample)
        return self._add_bias(name, y, bias)


def _make_value_rotation(attention: Any) -> Floats:
    return make_hadamard(attention.head_dim, _VALUE_ROTATION_SIZE)
