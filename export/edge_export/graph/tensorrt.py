"""The graph for TensorRT: a Llama-like decoder in standard ONNX operators.

TensorRT cannot write to an input. So the graph reads the KV cache and outputs the new rows, which
the runtime binds to the next rows of the same buffer. This is the `appending` interface of the
bundle format.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.checkpoint.loader import Checkpoint
from edge_export.errors import ExportError
from edge_export.families import find_untuned_reason
from edge_export.graph.builder import GraphBuilder
from edge_export.graph.decoder import compute_rotary_tables, stack_linears
from edge_export.quantization.blockwise import Floats

_HEADROOM = 16  # scales a projection down, against overflow. A power of two adds no rounding
_ROW_MULTIPLE = 128  # float16 values. TensorRT binds only addresses that are multiples of 256
_MAX_ELEMENTS = 2**31 - 1  # in one of TensorRT's tensors


class _MixedPrecisionBuilder(GraphBuilder):
    """Adds mixed-precision arithmetic, for a compiler that keeps to the declared types.

    Only the weights and the inputs and outputs of matrix multiplications are float16. The rest is
    float32: a small model's residual stream comes near float16's limit, and its squares go far past
    it.
    """

    def to_float16(self, x: ir.Value) -> ir.Value:
        return self.cast(x, np.float32, np.float16)

    def to_float32(self, x: ir.Value) -> ir.Value:
        return self.cast(x, np.float16, np.float32)

    def multiply(
        self, op_type: str, left: ir.Value, right: ir.Value, **attributes: int
    ) -> ir.Value:
        """Multiplies two float16 tensors, and returns the result as float32.

        The casts around the node make TensorRT choose a float16 kernel that accumulates in float32.
        """
        result = self.op(op_type, self.to_float32(left), self.to_float32(right), **attributes)
        return self.to_float32(self.to_float16(result))

    def project(self, name: str, x: ir.Value, *layers: Any) -> ir.Value:
        """Applies linear layers that share an input, and returns their outputs concatenated."""
        weight, bias = stack_linears(*layers)
        x = self.to_float16(self.op("Mul", x, self.constant(1 / _HEADROOM, np.float32)))
        y = self.multiply("Gemm", x, self.weight(name, weight, np.float16), transB=1)
        y = self.op("Mul", y, self.constant(_HEADROOM, np.float32))
        return y if bias is None else self.op("Add", y, self.weight(f"{name}.bias", bias))

    def project_each(self, name: str, x: ir.Value, *layers: Any) -> Sequence[ir.Value]:
        """Applies linear layers in one multiplication, and returns the output of each."""
        widths = self.constant([layer.out_features for layer in layers])
        return self.ops("Split", len(layers), self.project(name, x, *layers), widths, axis=1)

    def norm(self, name: str, x: ir.Value, norm: Any) -> ir.Value:
        """Applies RMSNorm along the last axis."""
        mean = self.op("ReduceMean", self.op("Mul", x, x), axes=[-1])
        epsilon = self.constant(norm.variance_epsilon, np.float32)
        rms = self.op("Sqrt", self.op("Add", mean, epsilon))
        return self.op("Mul", self.op("Div", x, rms), self.weight(name, norm.weight.numpy()))

    def reshape(self, x: ir.Value, *shape: int) -> ir.Value:
        return self.op("Reshape", x, self.constant(shape))

    def length(self, x: ir.Value) -> ir.Value:
        """Returns the size of the first axis, as a scalar."""
        return self.op("Gather", self.op("Shape", x), self.constant(0))

    def arange(self, stop: ir.Value) -> ir.Value:
        return self.op("Range", self.constant(0), stop, self.constant(1))


def check_tensorrt_support(checkpoint: Checkpoint, precision: str) -> None:
    """Raises unless this model and precision have a graph for TensorRT."""
    reason = find_untuned_reason(checkpoint.model, checkpoint.context)
    if reason is not None:
        raise ExportError(
            f"{checkpoint.name}: has no graph for TensorRT: {reason}. Export it with --device cuda."
        )
    if precision != "fp16":
        raise ExportError(
            f"the graph for TensorRT has fp16 weights, not {precision}. Export with --precision "
            "fp16, or with --device cuda."
        )
    max_context = _MAX_ELEMENTS // _compute_row_width(checkpoint.model)
    if checkpoint.context > max_context:
        raise ExportError(
            f"{checkpoint.name}: a cache of {checkpoint.context} positions is too large for a "
            f"TensorRT tensor. Give the profile a context of at most {max_context}."
        )


class TensorRTDecoder:
    """Builds the graph. Its methods take and return float32 [tokens, ...] unless they say so."""

    interface = "appending"

    def __init__(self, checkpoint: Checkpoint) -> None:
        graph = ir.Graph([], [], nodes=[], opset_imports={"": 17}, name="decoder")
        self._builder = builder = _MixedPrecisionBuilder(graph)
        self._model = checkpoint.model
        self._width = _compute_row_width(checkpoint.model)
        self._ids = builder.input("input_ids", np.int64, ["tokens"])
        self._logit_positions = builder.input("logit_positions", np.int64, ["rows"])
        self._past = builder.input("past", np.float16, ["cached", self._width])
        self._new: list[ir.Value] = []  # float16 [tokens, channels]: keys, then values, by layer
        # Row 0 of the cache holds no token, so that `past` is never empty. Position p is row p + 1.
        cached, tokens = builder.length(self._past), builder.length(self._ids)
        query_rows = builder.op("Add", builder.arange(tokens), cached)
        self._mask = self._make_causal_mask(
            query_rows, builder.arange(builder.op("Add", cached, tokens))
        )
        positions = builder.op("Sub", query_rows, builder.constant(1))
        self._rotary = [
            builder.op("Gather", builder.weight(name, table[:, None]), positions)
            for name, table in compute_rotary_tables(checkpoint).items()
        ]

    def build(self, head_scales: Floats | None) -> ir.Model:
        """Returns the graph. `head_scales` is the result of `smooth_channels`, if that was run."""
        builder, op, body = self._builder, self._builder.op, self._model.model
        head = builder.weight("embedding", body.embed_tokens.weight.numpy(), np.float16)
        residual = builder.to_float32(op("Gather", head, self._ids))
        if self._model.lm_head.weight is not body.embed_tokens.weight:
            head = builder.weight("head", self._model.lm_head.weight.numpy(), np.float16)
        elif head_scales is not None:
            residual = op("Div", residual, builder.weight("embedding.grown", head_scales))
        for index, layer in enumerate(body.layers):
            x = builder.norm(f"{index}.norm1", residual, layer.input_layernorm)
            x = self._attend(index, x, layer.self_attn)
            if layer is body.layers[-1]:  # the KV cache is complete: keep only the logit positions
                x, residual = (
                    op("Gather", value, self._logit_positions) for value in (x, residual)
                )
            update = builder.project(f"{index}.out", x, layer.self_attn.o_proj)
            residual = op("Add", residual, update)
            x = builder.norm(f"{index}.norm2", residual, layer.post_attention_layernorm)
            residual = op("Add", residual, self._feed_forward(index, x, layer.mlp))
        x = builder.to_float16(builder.norm("norm", residual, body.norm))
        logits = builder.multiply("Gemm", x, head, transB=1)
        builder.output(logits, "logits", np.float32, ["rows", self._model.lm_head.out_features])
        builder.output(self._concat_new_rows(), "new", np.float16, ["tokens", self._width])
        return ir.Model(builder.graph, ir_version=8, producer_name="edge-decode")

    def _attend(self, index: int, x: ir.Value, attention: Any) -> ir.Value:
        """Applies attention. A group's queries lie along the token axis, so no key is repeated."""
        builder, op = self._builder, self._builder.op
        heads, size = self._model.config.num_key_value_heads, attention.head_dim
        parts = (attention.q_proj, attention.k_proj, attention.v_proj)
        query, key, value = (
            builder.reshape(part, 0, -1, size)
            for part in builder.project_each(f"{index}.qkv", x, *parts)
        )
        if hasattr(attention, "q_norm"):
            query = builder.norm(f"{index}.q_norm", query, attention.q_norm)
            key = builder.norm(f"{index}.k_norm", key, attention.k_norm)
        query = op(
            "Mul", self._apply_rope(query, size), builder.constant(attention.scaling, np.float32)
        )
        query = op("Transpose", builder.reshape(query, 0, heads, -1, size), perm=[1, 0, 2, 3])
        key = self._apply_rope(key, size)
        keys = op("Transpose", self._append_to_cache(key, heads, size), perm=[1, 2, 0])
        values = op("Transpose", self._append_to_cache(value, heads, size), perm=[1, 0, 2])
        scores = op("MatMul", builder.reshape(query, 0, -1, size), builder.to_float32(keys))
        weights = op("Softmax", op("Add", scores, self._mask), axis=2)
        attended = builder.multiply("MatMul", builder.to_float16(weights), values)
        attended = builder.reshape(attended, 0, -1, attention.num_key_value_groups * size)
        return builder.reshape(op("Transpose", attended, perm=[1, 0, 2]), 0, -1)

    def _append_to_cache(self, new: ir.Value, heads: int, size: int) -> ir.Value:
        """Gives `new` the next columns of the KV cache, and returns their old and new rows.

        The result is float16 [cached + tokens, heads, size].
        """
        builder, op = self._builder, self._builder.op
        start, stop = (
            builder.constant([(len(self._new) + step) * heads * size]) for step in (0, 1)
        )
        self._new.append(builder.to_float16(builder.reshape(new, 0, -1)))
        old = op("Slice", self._past, start, stop, builder.constant([1]))
        return builder.reshape(op("Concat", old, self._new[-1], axis=0), 0, heads, size)

    def _concat_new_rows(self) -> ir.Value:
        """Returns the new cache rows as float16, padded with repeated values that nothing reads."""
        builder, op = self._builder, self._builder.op
        rows = op("Concat", *self._new, axis=1)
        used = _count_kv_channels(self._model)
        if used == self._width:
            return rows
        return op("Gather", rows, builder.constant(np.arange(self._width) % used), axis=1)

    def _make_causal_mask(self, query_rows: ir.Value, rows: ir.Value) -> ir.Value:
        """Returns the mask to add to the scores: [tokens * queries in a group, cached + tokens]."""
        builder, op = self._builder, self._builder.op
        group = self._model.model.layers[0].self_attn.num_key_value_groups
        for_each_query = op(
            "Add", builder.reshape(query_rows, -1, 1), builder.constant([0] * group)
        )
        later = op("Greater", rows, builder.reshape(for_each_query, -1, 1))
        masked = op("Or", later, op("Equal", rows, builder.constant(0)))
        return op(
            "Where", masked, builder.constant(-1e30, np.float32), builder.constant(0, np.float32)
        )

    def _apply_rope(self, x: ir.Value, size: int) -> ir.Value:
        op, (cosines, sines) = self._builder.op, self._rotary
        a, b = self._builder.ops("Split", 2, x, self._builder.constant([size // 2] * 2), axis=2)
        first = op("Sub", op("Mul", a, cosines), op("Mul", b, sines))
        second = op("Add", op("Mul", b, cosines), op("Mul", a, sines))
        return op("Concat", first, second, axis=2)

    def _feed_forward(self, index: int, x: ir.Value, mlp: Any) -> ir.Value:
        builder, op = self._builder, self._builder.op
        gate, up = builder.project_each(f"{index}.gate_up", x, mlp.gate_proj, mlp.up_proj)
        x = op("Mul", op("Mul", gate, op("Sigmoid", gate)), up)
        return builder.project(f"{index}.down", x, mlp.down_proj)


def _count_kv_channels(model: Any) -> int:
    return sum(2 * layer.self_attn.k_proj.out_features for layer in model.model.layers)


def _compute_row_width(model: Any) -> int:
    """Returns the width of a cache row: one position's keys and values in all layers, padded."""
    used = _count_kv_channels(model)
    return used + -used % _ROW_MULTIPLE
