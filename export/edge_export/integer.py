"""The tuned graph for int8 on the CPU: every product, the head's too, on the integer GEMM."""

from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.calibration import Samples
from edge_export.decoder import Decoder, stacked
from edge_export.products import Products
from edge_export.quantize import Floats
from edge_export.rotated import Inputs, Rotated, hadamard, turned
from edge_export.source import Source

_BLOCK = 32  # of the turns that the graph computes. 64 is a little more exact, and 5% slower
_HEAD_BLOCK = 128  # of the turn that is folded into the weights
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
        sample = self._samples[head]
        self._table = self._rotated.store("head", head.weight.numpy(), sample, self._turn)

    def _embed(self) -> ir.Value:
        if self.tied:
            return self._rotated.look_up(self._table, self.ids, self._width, self._turn)
        products = Products(self.tape, np.float32, "cpu")
        table = products.store("embedding", self.model.model.embed_tokens.weight.numpy(), 8)
        return products.look_up(self.ids, table)

    def _qkv(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        """Attention only mixes values, so turning them here turns the input of `_out` for free."""
        weight, bias = stacked(attention.q_proj, attention.k_proj, attention.v_proj)
        values, turn = slice(-attention.v_proj.out_features, None), _head_turn(attention)
        weight[values] = turned(weight[values].T, turn).T
        if bias is not None:
            bias[values] = turned(bias[values], turn)
        return self._after_norm(name, x, attention.q_proj, weight, bias)

    def _out(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        return self._after_turn(name, x, attention.o_proj, _head_turn(attention))

    def _gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._after_norm(name, x, mlp.gate_proj, *stacked(mlp.gate_proj, mlp.up_proj))

    def _down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        width = mlp.down_proj.in_features
        turn = hadamard(width, _BLOCK)
        return self._after_turn(name, self._rotated.turn(x, width, turn), mlp.down_proj, turn)

    def _head(self, x: ir.Value) -> None:
        """Both heads do the same integer sums, so they agree to the bit."""
        tape, rotated = self.tape, self._rotated
        whole_rows = tape.input("whole_rows", np.int64, ["whole"])
        shortlist = tape.input("shortlist", np.int64, ["listed"])
        rows = rotated.quantize_each(rotated.turn(x, self._width, self._turn))
        whole = Inputs(*(tape.op("Gather", y, whole_rows, axis=1) for y in (rows.codes, rows.peak)))
        logits = rotated.multiply_any(whole, self._table)
        tape.output(logits, "logits", np.float32, [1, "whole", self.model.lm_head.out_features])
        listed = rotated.multiply_any(rows, rotated.select(self._table, shortlist))
        tape.output(listed, "shortlist_logits", np.float32, [1, "rows", "listed"])

    def _after_norm(
        self, name: str, x: ir.Value, reader: Any, weight: Floats, bias: Floats | None
    ) -> ir.Value:
        rotated, sample = self._rotated, self._samples[reader]
        peak = float(np.abs(turned(sample, self._turn)).max()) * _RANGE
        inputs = rotated.quantize(rotated.turn(x, self._width, self._turn), peak)
        weights = rotated.store(name, weight, sample, self._turn)
        return self._add_bias(name, rotated.multiply(inputs, weights), bias)

    def _after_turn(self, name: str, x: ir.Value, reader: Any, turn: Floats) -> ir.Value:
        rotated, (weight, bias) = self._rotated, stacked(reader)
        weights = rotated.store(name, weight, self._samples[reader], turn)
        return self._add_bias(name, rotated.multiply(rotated.quantize_each(x), weights), bias)


def _head_turn(attention: Any) -> Floats:
    return hadamard(attention.head_dim, _HEAD_BLOCK)
