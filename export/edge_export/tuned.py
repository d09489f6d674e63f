"""The tuned graph of a Llama-like decoder: fused attention, norms and projections.

Attention, norms, projections and head all differ from the traced graph's, so it is written straight
from the weights. docs/export.md lists its inputs and outputs.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
import torch

from edge_export.products import BITS, Products
from edge_export.quantize import Floats
from edge_export.rotated import rotated_product
from edge_export.source import Source
from edge_export.tape import CONTRIB, Tape

_FAMILIES = ("llama", "qwen2", "qwen3")
_HEAD_MULTIPLE = 16  # GroupQueryAttention's rotary embedding takes no other size


def obstacle(source: Source) -> str | None:
    """Why the tuned graph would not compute what this model does, or None if it would."""
    config = source.model.config
    if config.model_type not in _FAMILIES:
        return f"only Llama, Qwen2 and Qwen3 are tuned, and this is {config.model_type}"
    if config.hidden_act not in ("silu", "swish"):
        return f"its activation is {config.hidden_act}, not SiLU"
    for layer in source.model.model.layers:
        window = getattr(layer.self_attn, "sliding_window", None)
        if window is not None and window < source.context:
            return f"it attends within a sliding window of {window} tokens"
        if layer.self_attn.head_dim % _HEAD_MULTIPLE:
            return f"its head size, {layer.self_attn.head_dim}, is no multiple of {_HEAD_MULTIPLE}"
    return None


def tuned_graph(source: Source, precision: str, device: str, grown: Floats | None) -> ir.Model:
    """`grown` is what `balance` returned, if the model went through it."""
    graph = ir.Graph([], [], nodes=[], opset_imports={"": 18, CONTRIB: 1}, name="decoder")
    _Decoder(Tape(graph), source, BITS[precision], device).write(grown)
    return ir.Model(graph, ir_version=9, producer_name="edge-decode")


class _Decoder:
    """The residual stream is float32 everywhere: small models take it near float16's limit."""

    def __init__(self, tape: Tape, source: Source, bits: int, device: str) -> None:
        self.tape = tape
        self.model = source.model
        self.config = source.model.config
        self.bits = bits
        self.rotated = (bits, device) == (8, "cpu")
        # CUDA has no float32 kernel for GroupQueryAttention.
        self.cache_type = np.float16 if device == "cuda" else np.float32
        self.work_type = np.float32 if bits == 32 else self.cache_type
        # At 8 bits, larger blocks are faster on the CPU and about as exact.
        self.products = Products(tape, self.work_type, device, 64 if self.rotated else 32)
        self.ids = tape.input("input_ids", np.int64, [1, "tokens"])
        self.read = tape.input("logit_positions", np.int64, ["rows"])
        self.lengths = (
            tape.input("last_position", np.int32, [1]),
            tape.input("total_length", np.int32, []),
        )
        self.rotary = self._rotary_tables(source.context)

    def write(self, grown: Floats | None) -> None:
        body, op = self.model.model, self.tape.op
        table_bits = max(self.bits, 8)
        embedding = body.embed_tokens.weight
        table = head = self.products.store("embedding", embedding.numpy(), table_bits)
        tied = self.model.lm_head.weight is embedding
        if not tied:
            head = self.products.store("head", self.model.lm_head.weight.numpy(), table_bits)

        stream = self.tape.cast(self.products.look_up(self.ids, table), self.work_type, np.float32)
        if tied and grown is not None:
            stream = op("Div", stream, self.tape.weight("embedding.grown", grown))
        update = None
        for index, layer in enumerate(body.layers):
            x, stream = self._add_norm(f"{index}.norm1", stream, update, layer.input_layernorm)
            x = self._attention(index, x, layer.self_attn)
            if layer is body.layers[-1]:  # the cache is whole: what follows serves only the logits
                x, stream = (op("Gather", value, self.read, axis=1) for value in (x, stream))
            update = self._project(f"{index}.out", x, layer.self_attn.o_proj)
            norm = layer.post_attention_layernorm
            x, stream = self._add_norm(f"{index}.norm2", stream, update, norm)
            update = self._feed_forward(index, x, layer.mlp)
        x, _ = self._add_norm("norm", stream, update, body.norm)
        logits = self.tape.cast(self.products.multiply(x, head), self.work_type, np.float32)
        self.tape.output(logits, "logits", np.float32, [1, "rows", head.outputs])

    def _add_norm(
        self, name: str, stream: ir.Value, update: ir.Value | None, norm: Any
    ) -> tuple[ir.Value, ir.Value]:
        """The normalised sum of stream and update, and the sum itself."""
        tape, epsilon = self.tape, float(norm.variance_epsilon)
        gain = tape.weight(name, norm.weight.numpy())
        if update is None:
            x = tape.op("SimplifiedLayerNormalization", stream, gain, epsilon=epsilon)
        else:
            update = tape.cast(update, self.work_type, np.float32)
            x, mean, deviation, stream = tape.ops(
                "SkipSimplifiedLayerNormalization", 4, stream, update, gain, epsilon=epsilon
            )
            mean.name = deviation.name = ""
        return tape.cast(x, np.float32, self.work_type), stream

    def _attention(self, index: int, x: ir.Value, attention: Any) -> ir.Value:
        tape, size = self.tape, attention.head_dim
        parts = (attention.q_proj, attention.k_proj, attention.v_proj)
        packed = self._project(f"{index}.qkv", x, *parts)
        qkv: list[ir.Value | None] = [
            tape.cast(packed, self.work_type, self.cache_type),
            None,
            None,
        ]
        if hasattr(attention, "q_norm"):
            widths = tape.constant([part.out_features for part in parts])
            query, key, value = tape.ops("Split", 3, qkv[0], widths, axis=2)
            query = self._norm_heads(f"{index}.q_norm", query, attention.q_norm)
            qkv = [query, self._norm_heads(f"{index}.k_norm", key, attention.k_norm), value]
        shape: list[int | str] = [1, self.config.num_key_value_heads, "context", size]
        names = (f"{index}.key", f"{index}.value")
        mixed, *present = tape.ops(
            "GroupQueryAttention",
            3,
            *qkv,
            *(tape.input(f"past.{name}", self.cache_type, shape) for name in names),
            *self.lengths,
            *self.rotary,
            num_heads=self.config.num_attention_heads,
            kv_num_heads=self.config.num_key_value_heads,
            scale=float(attention.scaling),
            do_rotary=1,
        )
        for name, value in zip(names, present, strict=True):
            tape.output(value, f"present.{name}", self.cache_type, shape)
        return tape.cast(mixed, self.cache_type, self.work_type)

    def _norm_heads(self, name: str, x: ir.Value, norm: Any) -> ir.Value:
        op, constant = self.tape.op, self.tape.constant
        gain = self.tape.weight(name, norm.weight.numpy(), self.cache_type)
        heads = op("Reshape", x, constant([0, 0, -1, len(norm.weight)]))
        heads = op("SimplifiedLayerNormalization", heads, gain, epsilon=norm.variance_epsilon)
        return op("Reshape", heads, constant([0, 0, -1]))

    def _feed_forward(self, index: int, x: ir.Value, mlp: Any) -> ir.Value:
        op = self.tape.op
        # Only the largest product: in a pass of one token, the rotation's small operators would
        # cost the others more than the integer GEMM gains.
        parts = (mlp.gate_proj, mlp.up_proj)
        both = self._project(f"{index}.gate_up", x, *parts, rotated=self.rotated)
        gate, up = self.tape.ops("Split", 2, both, axis=2, num_outputs=2)
        hidden = op("Mul", op("QuickGelu", gate, alpha=1.0), up)  # SiLU, when alpha is 1
        return self._project(f"{index}.down", hidden, mlp.down_proj)

    def _project(self, name: str, x: ir.Value, *parts: Any, rotated: bool = False) -> ir.Value:
        """Linear layers with one input, as one product whose outputs lie side by side."""
        weights = [part.weight.numpy() for part in parts]
        weight = np.concatenate(weights) if len(weights) > 1 else weights[0]
        if rotated:
            y = rotated_product(self.tape, name, x, weight)
        else:
            y = self.products.multiply(x, self.products.store(name, weight, self.bits))
        if parts[0].bias is None:
            return y
        bias = np.concatenate([part.bias.numpy() for part in parts])
        return self.tape.op("Add", y, self.tape.weight(f"{name}.bias", bias, self.work_type))

    def _rotary_tables(self, context: int) -> list[ir.Value]:
        """Cosines and sines of [context, head size / 2] from the model's own code."""
        tables = self.model.model.rotary_emb(torch.zeros(1), torch.arange(context)[None])
        return [
            self.tape.weight(name, table[0, :, : table.shape[2] // 2].numpy(), self.cache_type)
            for name, table in zip(("cosines", "sines"), tables, strict=True)
        ]
