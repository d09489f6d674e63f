"""The layers of a Llama-like decoder, in ONNX Runtime's fused attention and norm operators.

The graph is written straight from the weights, without tracing. Its inputs and outputs are the
`tuned` interface of the bundle format.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import onnx_ir as ir
import torch

from edge_export.checkpoint.loader import Checkpoint
from edge_export.graph.builder import CONTRIB_DOMAIN, GraphBuilder
from edge_export.quantization.blockwise import Floats

LinearWeights = tuple[Floats, Floats | None]
"""A weight of [outputs, inputs], and its bias."""


class FusedDecoder(ABC):
    """Builds one tuned graph. A subclass supplies the embedding and the linear layers.

    The residual stream is always float32, because small models take it near float16's limit.
    """

    compute_type: type[np.floating] = np.float32
    """The type of the linear layers' inputs and outputs."""
    cache_type: type[np.floating] = np.float32

    def __init__(self, checkpoint: Checkpoint) -> None:
        graph = ir.Graph(
            [], [], nodes=[], opset_imports={"": 18, CONTRIB_DOMAIN: 1}, name="decoder"
        )
        self.builder = builder = GraphBuilder(graph)
        self.model = checkpoint.model
        self.config = checkpoint.model.config
        self.tied = self.model.lm_head.weight is self.model.model.embed_tokens.weight
        self.ids = builder.input("input_ids", np.int64, [1, "tokens"])
        self._logit_positions = builder.input("logit_positions", np.int64, ["rows"])
        self._lengths = (
            builder.input("last_position", np.int32, [1]),
            builder.input("total_length", np.int32, []),
        )
        self._rotary = [
            builder.weight(name, table, self.cache_type)
            for name, table in compute_rotary_tables(checkpoint).items()
        ]

    def build(self, head_scales: Floats | None) -> ir.Model:
        """Returns the graph. `head_scales` is the result of `smooth_channels`, if that was run."""
        body, op = self.model.model, self.builder.op
        residual = self._embed()
        if self.tied and head_scales is not None:
            residual = op("Div", residual, self.builder.weight("embedding.grown", head_scales))
        update = None
        for index, layer in enumerate(body.layers):
            x, residual = self._add_norm(f"{index}.norm1", residual, update, layer.input_layernorm)
            x = self._attend(index, x, layer.self_attn)
            if layer is body.layers[-1]:  # the KV cache is complete: keep only the logit positions
                x, residual = (
                    op("Gather", value, self._logit_positions, axis=1) for value in (x, residual)
                )
            update = self._project_out(f"{index}.out", x, layer.self_attn)
            norm = layer.post_attention_layernorm
            x, residual = self._add_norm(f"{index}.norm2", residual, update, norm)
            x = self._project_gate_up(f"{index}.gate_up", x, layer.mlp)
            gate, up = self.builder.ops("Split", 2, x, axis=2, num_outputs=2)
            x = op("Mul", op("QuickGelu", gate, alpha=1.0), up)  # SiLU, when alpha is 1
            update = self._project_down(f"{index}.down", x, layer.mlp)
        self._add_lm_head(self._add_norm("norm", residual, update, body.norm)[0])
        return ir.Model(self.builder.graph, ir_version=9, producer_name="edge-decode")

    @abstractmethod
    def _embed(self) -> ir.Value:
        """Looks up `self.ids` in the embedding, as float32."""

    @abstractmethod
    def _project_qkv(self, name: str, x: ir.Value, attention: Any) -> ir.Value:
        """Returns the queries, keys and values, concatenated along the last axis."""

    @abstractmethod
    def _project_out(self, name: str, x: ir.Value, attention: Any) -> ir.Value: ...

    @abstractmethod
    def _project_gate_up(self, name: str, x: ir.Value, mlp: Any) -> ir.Value:
        """Returns the gate and up projections, concatenated along the last axis."""

    @abstractmethod
    def _project_down(self, name: str, x: ir.Value, mlp: Any) -> ir.Value: ...

    @abstractmethod
    def _add_lm_head(self, x: ir.Value) -> None:
        """Computes the logits, and declares them as the graph's output."""

    def _add_bias(self, name: str, y: ir.Value, bias: Floats | None) -> ir.Value:
        if bias is None:
            return y
        return self.builder.op(
            "Add", y, self.builder.weight(f"{name}.bias", bias, self.compute_type)
        )

    def _add_norm(
        self, name: str, residual: ir.Value, update: ir.Value | None, norm: Any
    ) -> tuple[ir.Value, ir.Value]:
        """Adds `update` to the residual stream. Returns the RMSNorm of the sum, and the sum."""
        builder, epsilon = self.builder, float(norm.variance_epsilon)
        gain = builder.weight(name, norm.weight.numpy())
        if update is None:
            x = builder.op("SimplifiedLayerNormalization", residual, gain, epsilon=epsilon)
        else:
            update = builder.cast(update, self.compute_type, np.float32)
            x, mean, deviation, residual = builder.ops(
                "SkipSimplifiedLayerNormalization", 4, residual, update, gain, epsilon=epsilon
            )
            mean.name = deviation.name = ""
        return builder.cast(x, np.float32, self.compute_type), residual

    def _attend(self, index: int, x: ir.Value, attention: Any) -> ir.Value:
        builder, size = self.builder, attention.head_dim
        packed = self._project_qkv(f"{index}.qkv", x, attention)
        qkv: list[ir.Value | None] = [
            builder.cast(packed, self.compute_type, self.cache_type),
            None,
            None,
        ]
        if hasattr(attention, "q_norm"):
            parts = (attention.q_proj, attention.k_proj, attention.v_proj)
            widths = builder.constant([part.out_features for part in parts])
            query, key, value = builder.ops("Split", 3, qkv[0], widths, axis=2)
            query = self._norm_heads(f"{index}.q_norm", query, attention.q_norm)
            qkv = [query, self._norm_heads(f"{index}.k_norm", key, attention.k_norm), value]
        shape: list[int | str] = [1, self.config.num_key_value_heads, "context", size]
        names = (f"{index}.key", f"{index}.value")
        attended, *present = builder.ops(
            "GroupQueryAttention",
            3,
            *qkv,
            *(builder.input(f"past.{name}", self.cache_type, shape) for name in names),
            *self._lengths,
            *self._rotary,
            num_heads=self.config.num_attention_heads,
            kv_num_heads=self.config.num_key_value_heads,
            scale=float(attention.scaling),
            do_rotary=1,
        )
        for name, value in zip(names, present, strict=True):
            builder.output(value, f"present.{name}", self.cache_type, shape)
        return builder.cast(attended, self.cache_type, self.compute_type)

    def _norm_heads(self, name: str, x: ir.Value, norm: Any) -> ir.Value:
        op, constant = self.builder.op, self.builder.constant
        gain = self.builder.weight(name, norm.weight.numpy(), self.cache_type)
        heads = op("Reshape", x, constant([0, 0, -1, len(norm.weight)]))
        heads = op("SimplifiedLayerNormalization", heads, gain, epsilon=norm.variance_epsilon)
        return op("Reshape", heads, constant([0, 0, -1]))


def compute_rotary_tables(checkpoint: Checkpoint) -> dict[str, Floats]:
    """Returns RoPE's cosines and sines, [context, head size / 2], from the model's own code."""
    tables = checkpoint.model.model.rotary_emb(
        torch.zeros(1), torch.arange(checkpoint.context)[None]
    )
    halves = (table[0, :, : table.shape[2] // 2].numpy() for table in tables)
    return dict(zip(("cosines", "sines"), halves, strict=True))


def stack_linears(*parts: Any) -> LinearWeights:
    """Merges linear layers that share an input into one, whose output concatenates theirs."""
    weight = np.concatenate([part.weight.numpy() for part in parts])
    if parts[0].bias is None:
        return weight, None
    return weight, np.concatenate([part.bias.numpy() for part in parts])
