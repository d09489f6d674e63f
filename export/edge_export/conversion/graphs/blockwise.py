"""The tuned graph for CUDA, and for fp32 and int4: weights as floats, or quantized in blocks."""

from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.conversion.graphs.decoder import Decoder, stacked
from edge_export.conversion.graphs.products import BITS, Products
from edge_export.conversion.source import Source


class BlockwiseDecoder(Decoder):
    interface = "tuned"

    def __init__(self, source: Source, precision: str, device: str) -> None:
        self._bits = BITS[precision]
        # CUDA has no float32 kernel for GroupQueryAttention.
        self.cache_type = np.float16 if device == "cuda" else np.float32
        self.work_type = np.float32 if self._bits == 32 else self.cache_type
        super().__init__(source)
        self._products = Products(self.tape, self.work_type, device)
        store, bits = self._products.store, max(self._bits, 8)
        self._table = store("embedding", self.model.model.embed_tokens.weight.numpy(), bits)
        self._logits = (
            self._table if self.tied else store("head", self.model.lm_head.weight.numpy(), bits)
        )

    def _embed(self) -> ir.Value:
        rows = self._products.look_up(self.ids, self._table)
        return self.tape.cast(rows, self.work_type, np.float32)

    def _qkv(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        return self._project(name, x, attention.q_proj, attention.k_proj, attention.v_proj)

    def _out(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        return self._project(name, x, attention.o_proj)

    def _gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._project(name, x, mlp.gate_proj, mlp.up_proj)

    def _down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        return self._project(name, x, mlp.down_proj)

    def _head(self, x: ir.Value) -> None:
        logits = self._products.multiply(x, self._logits)
        logits = self.tape.cast(logits, self.work_type, np.float32)
        self.tape.output(logits, "logits", np.float32, [1, "rows", self._logits.outputs])

    def _project(self, name: str, x: ir.Value, *parts: Any) -> ir.Value:
        weight, bias = stacked(*parts)
        y = self._products.multiply(x, self._products.store(name, weight, self._bits))
        return self._add_bias(name, y, bias)
