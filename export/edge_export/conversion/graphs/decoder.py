"""What every tuned graph of a Llama-like decoder shares: fused attention and norms.

Attention, norms, projections and head all differ from the traced graph's, so it is written straight
from the weights. docs/export.md lists its inputs and outputs.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import onnx_ir as ir
import torch

from edge_export.conversion.graphs.tape import CONTRIB, Tape
from edge_export.conversion.source import Source
from edge_export.conversion.weights.quantize import Floats

Linear = tuple[Floats, Floats | None]
"""A weight of [outputs, inputs], and its bias."""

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


class Decoder(ABC):
    """Writes one graph. A subclass supplies the products with stored weights.

    The residual stream is float32 everywhere: small models take it near float16's limit.
    """

    work_type: type[np.floating] = np.float32
    """Of what the products take and give."""
    cache_type: type[np.floating] = np.float32

    def __init__(self, source: Source) -> None:
        graph = ir.Graph([], [], nodes=[], opset_imports={"": 18, CONTRIB: 1}, name="decoder")
        self.tape = tape = Tape(graph)
        self.model = source.model
        self.config = source.model.config
        self.tied = self.model.lm_head.weight is self.model.model.embed_tokens.weight
        self.ids = tape.input("input_ids", np.int64, [1, "tokens"])
        self._read = tape.input("logit_positions", np.int64, ["rows"])
        self._lengths = (
            tape.input("last_position", np.int32, [1]),
            tape.input("total_length", np.int32, []),
        )
        self._rotary = [
            tape.weight(name, table, self.cache_type)
            for name, table in rotary_tables(source).items()
        ]

    def write(self, grown: Floats | None) -> ir.Model:
        """`grown` is what `balance` returned, if the model went through it."""
        body, op = self.model.model, self.tape.op
        stream = self._embed()
        if self.tied and grown is not None:
            stream = op("Div", stream, self.tape.weight("embedding.grown", grown))
        update = None
        for index, layer in enumerate(body.layers):
            x, stream = self._add_norm(f"{index}.norm1", stream, update, layer.input_layernorm)
            x = self._attention(index, x, layer.self_attn)
            if layer is body.layers[-1]:  # the cache is whole: what follows serves only the logits
                x, stream = (op("Gather", value, self._read, axis=1) for value in (x, stream))
            update = self._out(f"{index}.out", x, layer.self_attn)
            norm = layer.post_attention_layernorm
            x, stream = self._add_norm(f"{index}.norm2", stream, update, norm)
            x = self._gate_up(f"{index}.gate_up", x, layer.mlp)
            gate, up = self.tape.ops("Split", 2, x, axis=2, num_outputs=2)
            x = op("Mul", op("QuickGelu", gate, alpha=1.0), up)  # SiLU, when alpha is 1
            update = self._down(f"{index}.down", x, layer.mlp)
        self._head(self._add_norm("norm", stream, update, body.norm)[0])
        return ir.Model(self.tape.graph, ir_version=9, producer_name="edge-decode")

    @abstractmethod
    def _embed(self) -> ir.Value:
        """The embedding's float32 rows for `ids`."""

    @abstractmethod
    def _qkv(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        """Queries, keys and values, side by side."""

    @abstractmethod
    def _out(self, name: str, x: ir.Value, attention: Any) -> ir.Value: ...

    @abstractmethod
    def _gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        """Both products, side by side."""

    @abstractmethod
    def _down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value: ...

    @abstractmethod
    def _head(self, x: ir.Value) -> None:
        """Declares the logits as outputs."""

    def _add_bias(self, name: str, y: ir.Value, bias: Floats | None) -> ir.Value:
        if bias is None:
            return y
        return self.tape.op("Add", y, self.tape.weight(f"{name}.bias", bias, self.work_type))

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
        packed = self._qkv(f"{index}.qkv", x, attention)
        qkv: list[ir.Value | None] = [
            tape.cast(packed, self.work_type, self.cache_type),
            None,
            None,
        ]
        if hasattr(attention, "q_norm"):
            parts = (attention.q_proj, attention.k_proj, attention.v_proj)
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
            *self._lengths,
            *self._rotary,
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


def rotary_tables(source: Source) -> dict[str, Floats]:
    """Cosines and sines of [context, head size / 2] from the model's own code."""
    tables = source.model.model.rotary_emb(torch.zeros(1), torch.arange(source.context)[None])
    halves = (table[0, :, : table.shape[2] // 2].numpy() for table in tables)
    return dict(zip(("cosines", "sines"), halves, strict=True))


def stacked(*parts: Any) -> Linear:
    """Linear layers with one input as one, their outputs side by side."""
    weight = np.concatenate([part.weight.numpy() for part in parts])
    if parts[0].bias is None:
        return weight, None
    return weight, np.concatenate([part.bias.numpy() for part in parts])
