"""The tuned graph for int8 on the CPU: every product, the head's too, on the integer GEMM."""

from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.conversion.graphs.decoder import Decoder, Linear, stacked
from edge_export.conversion.graphs.head import Head
from edge_export.conversion.graphs.products import Products
from edge_export.conversion.graphs.rotated import Rotated, hadamard, turned
from edge_export.conversion.source import Source
from edge_export.conversion.weights.calibration import Samples
from edge_export.conversion.weights.quantize import Floats

_BLOCK = 32  # of the turns that the graph computes. 64 is a little more exact, and slower
_VALUES_BLOCK = 128  # of the turn that is folded into the weights


class IntegerDecoder(Decoder):
    interface = "shortlist"

    def __init__(self, source: Source, samples: Samples) -> None:
        super().__init__(source)
        self._samples = {layer: sample.numpy() for layer, sample in samples.items()}
        self._rotated = Rotated(self.tape)
        head = self.model.lm_head
        turn = hadamard(head.in_features, _BLOCK)
        self._table = Head(self.tape, head.weight.numpy(), self._samples[head], turn)

    def _embed(self) -> ir.Value:
        if self.tied:
            return self._table.look_up(self.ids)
        products = Products(self.tape, np.float32, "cpu")
        table = products.store("embedding", self.model.model.embed_tokens.weight.numpy(), 8)
        return products.look_up(self.ids, table)

    def _qkv(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        """Attention only mixes values, so turning them here turns the input of `_out` for free."""
        weight, bias = stacked(attention.q_proj, attention.k_proj, attention.v_proj)
        values, turn = slice(-attention.v_proj.out_features, None), _values_turn(attention)
        weight[values] = turned(weight[values].T, turn).T
        if bias is not None:
            bias[values] = turned(bias[values], turn)
        return self._turn_and_project(name, x, attention.q_proj, (weight, bias))

    def _out(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        reader = attention.o_proj
        return self._project(name, x, reader, _values_turn(attention), stacked(reader))

    def _gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._turn_and_project(name, x, mlp.gate_proj, stacked(mlp.gate_proj, mlp.up_proj))

    def _down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._turn_and_project(name, x, mlp.down_proj, stacked(mlp.down_proj))

    def _head(self, x: ir.Value) -> None:
        self._table.write(x)

    def _turn_and_project(self, name: str, x: ir.Value, reader: Any, linear: Linear) -> ir.Value:
        turn = hadamard(reader.in_features, _BLOCK)
        x = self._rotated.turn(x, reader.in_features, turn)
        return self._project(name, x, reader, turn, linear)

    def _project(
        self, name: str, x: ir.Value, reader: Any, turn: Floats, linear: Linear
    ) -> ir.Value:
        """`x` is what `reader` takes in, after `turn`."""
        weight, bias = linear
        sample = turned(self._samples[reader], turn)
        y = self._rotated.multiply(name, x, turned(weight, turn), sample)
        return self._add_bias(name, y, bias)


def _values_turn(attention: Any) -> Floats:
    return hadamard(attention.head_dim, _VALUES_BLOCK)
