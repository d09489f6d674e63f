"""The tuned graph for int8 on the CPU: every product, the head's too, on the integer GEMM."""

from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.calibration import Samples
from edge_export.decoder import Decoder, stacked
from edge_export.head import Head
from edge_export.products import Products
from edge_export.quantize import Floats
from edge_export.rotated import Rotated, hadamard, turned
from edge_export.source import Source

_BLOCK = 32  # of the turns that the graph computes. 64 is a little more exact, and 5% slower
_VALUES_BLOCK = 128  # of the turn that is folded into the weights
_RANGE = 0.9  # of the sample's largest value. Clipping the rare larger one buys finer steps


class IntegerDecoder(Decoder):
    """A norm's output is of much the same size for every token, so it gets one measured scale.

    The other inputs get a scale for each token.
    """

    interface = "shortlist"

    def __init__(self, source: Source, samples: Samples) -> None:
        super().__init__(source, source.context + 1)  # a pass may end in a token of padding
        self._samples = {layer: sample.numpy() for layer, sample in samples.items()}
        self._rotated = Rotated(self.tape)
        self._width = self.config.hidden_size
        self._turn = hadamard(self._width, _BLOCK)
        head = self.model.lm_head
        self._table = Head(self.tape, head.weight.numpy(), self._samples[head], self._turn)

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
        return self._after_norm(name, x, attention.q_proj, weight, bias)

    def _out(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        return self._after_turn(name, x, attention.o_proj, _values_turn(attention))

    def _gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._after_norm(name, x, mlp.gate_proj, *stacked(mlp.gate_proj, mlp.up_proj))

    def _down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        width = mlp.down_proj.in_features
        turn = hadamard(width, _BLOCK)
        return self._after_turn(name, self._rotated.turn(x, width, turn), mlp.down_proj, turn)

    def _head(self, x: ir.Value) -> None:
        self._table.write(x)

    def _after_norm(
        self, name: str, x: ir.Value, reader: Any, weight: Floats, bias: Floats | None
    ) -> ir.Value:
        rotated, turn = self._rotated, self._turn
        sample = turned(self._samples[reader], turn)
        peak = float(np.abs(sample).max()) * _RANGE
        inputs = rotated.quantize(rotated.turn(x, self._width, turn), peak)
        y = rotated.multiply(name, inputs, turned(weight, turn), sample)
        return self._add_bias(name, y, bias)

    def _after_turn(self, name: str, x: ir.Value, reader: Any, turn: Floats) -> ir.Value:
        rotated, (weight, bias) = self._rotated, stacked(reader)
        sample = turned(self._samples[reader], turn)
        y = rotated.multiply(name, rotated.quantize_each(x), turned(weight, turn), sample)
        return self._add_bias(name, y, bias)


def _values_turn(attention: Any) -> Floats:
    return hadamard(attention.head_dim, _VALUES_BLOCK)
