"""The graph for TensorRT: a decoder in standard ONNX operators.

TensorRT cannot write to an input. So the graph reads the KV cache and outputs the new rows, which
the runtime binds to the next rows of the same buffer. This is the `appending` interface of the
bundle format.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir

from edge_export.checkpoint.loader import Checkpoint
from edge_export.errors import ExportError
from edge_export.families.decoder import (
    Attention,
    Decoder,
    FeedForward,
    Linear,
    Norm,
    Rotary,
    Table,
)
from edge_export.families.llama import get_head_size
from edge_export.graph.builder import GraphBuilder
from edge_export.graph.fused import stack_linears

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

    def project(self, name: str, x: ir.Value, *layers: Linear) -> ir.Value:
        """Applies linear layers that share an input, and returns their outputs concatenated."""
        weight, bias = stack_linears(*layers)
        x = self.to_float16(self.op("Mul", x, self.constant(1 / _HEADROOM, np.float32)))
        y = self.multiply("Gemm", x, self.weight(name, weight, np.float16), transB=1)
        y = self.op("Mul", y, self.constant(_HEADROOM, np.float32))
        return y if bias is None else self.op("Add", y, self.weight(f"{name}.bias", bias))

    def project_each(self, name: str, x: ir.Value, *layers: Linear) -> Sequence[ir.Value]:
        """Applies linear layers in one multiplication, and returns the output of each."""
        widths = self.constant([len(layer.weight) for layer in layers])
        return self.ops("Split", len(layers), self.project(name, x, *layers), widths, axis=1)

    def norm(self, name: str, x: ir.Value, norm: Norm | None) -> ir.Value:
        """Applies RMSNorm along the last axis, if there is one."""
        if norm is None:
            return x
        mean = self.op("ReduceMean", self.op("Mul", x, x), axes=[-1])
        epsilon = self.constant(norm.epsilon, np.float32)
        rms = self.op("Sqrt", self.op("Add", mean, epsilon))
        return self.op("Mul", self.op("Div", x, rms), self.weight(name, norm.gain.numpy()))

    def table(self, name: str, table: Table) -> ir.Value:
        return self.weight_from_slices(name, (rows.half().numpy() for rows in table.read_rows()))

    def reshape(self, x: ir.Value, *shape: int) -> ir.Value:
        return self.op("Reshape", x, self.constant(shape))

    def length(self, x: ir.Value) -> ir.Value:
        """Returns the size of the first axis, as a scalar."""
        return self.op("Gather", self.op("Shape", x), self.constant(0))

    def arange(self, stop: ir.Value) -> ir.Value:
        return self.op("Range", self.constant(0), stop, self.constant(1))


def check_tensorrt_support(checkpoint: Checkpoint, precision: str) -> None:
    """Raises unless this model and precision have a graph for TensorRT."""
    config, reason = checkpoint.config, checkpoint.untuned_reason
    if "conv" in (getattr(config, "layer_types", None) or ()):
        reason = "it has convolution layers"
    if reason is not None:
        raise ExportError(
            f"{checkpoint.name}: has no graph for TensorRT: {reason}. Export it with --device cuda."
        )
    if precision != "fp16":
        raise ExportError(
            f"the graph for TensorRT has fp16 weights, not {precision}. Export with --precision "
            "fp16, or with --device cuda."
        )
    channels = 2 * config.num_hidden_layers * config.num_key_value_heads * get_head_size(config)
    max_context = _MAX_ELEMENTS // _pad_row(channels)
    if checkpoint.context > max_context:
        raise ExportError(
            f"{checkpoint.name}: a cache of {checkpoint.context} positions is too large for a "
            f"TensorRT tensor. Give the profile a context of at most {max_context}."
        )


class TensorRTDecoder:
    """Builds the graph. Its methods take and return float32 [tokens, ...] unless they say so."""

    interface = "appending"

    def __init__(self, decoder: Decoder, path: Path) -> None:
        graph = ir.Graph([], [], nodes=[], opset_imports={"": 17}, name="decoder")
        self._builder = builder = _MixedPrecisionBuilder(graph, path)
        self._decoder = decoder
        self._channels = 2 * decoder.layer_count * decoder.kv_heads * decoder.head_size
        self._width = _pad_row(self._channels)
        self._ids = builder.input("input_ids", np.int64, ["tokens"])
        self._logit_positions = builder.input("logit_positions", np.int64, ["rows"])
        self._past = builder.input("past", np.float16, ["cached", self._width])
        self._new: list[ir.Value] = []  # float16 [tokens, channels]: keys, then values, by layer
        # Row 0 of the cache holds no token, so that `past` is never empty. Position p is row p + 1.
        cached, tokens = builder.length(self._past), builder.length(self._ids)
        self._query_rows = builder.op("Add", builder.arange(tokens), cached)
        self._rows = builder.arange(builder.op("Add", cached, tokens))
        self._masks: dict[int | None, ir.Value] = {}  # by window
        self._rotaries: dict[Rotary, list[ir.Value]] = {}

    def write(self, on_layer: Callable[[int], None]) -> None:
        """Builds and saves the graph. Calls `on_layer` with the number of layers done."""
        builder, op, decoder = self._builder, self._builder.op, self._decoder
        embedding = builder.table("embedding", decoder.embedding)
        residual = builder.to_float32(op("Gather", embedding, self._ids))
        if (divisor := decoder.embedding_divisor) is not None:
            residual = op("Div", residual, builder.weight("embedding.divisor", divisor.numpy()))
        for index in range(decoder.layer_count):
            residual = self._add_layer(index, residual)
            on_layer(index + 1)
        head = embedding if decoder.is_tied else builder.table("head", decoder.head)
        x = builder.to_float16(builder.norm("norm", residual, decoder.norm))
        logits = builder.multiply("Gemm", x, head, transB=1)
        builder.output(logits, "logits", np.float32, ["rows", len(decoder.head.stored)])
        builder.output(self._concat_new_rows(), "new", np.float16, ["tokens", self._width])
        builder.save(ir.Model(builder.graph, ir_version=8, producer_name="edge-decode"))

    def _add_layer(self, index: int, residual: ir.Value) -> ir.Value:
        builder, op, layer = self._builder, self._builder.op, self._decoder.read_layer(index)
        assert isinstance(layer.mixer, Attention)
        x = builder.norm(f"{index}.norm1", residual, layer.mixer_norm)
        x = self._attend(index, x, layer.mixer)
        if index == self._decoder.layer_count - 1:
            # The KV cache is complete: keep only the logit positions.
            x, residual = (op("Gather", value, self._logit_positions) for value in (x, residual))
        x = builder.project(f"{index}.out", x, layer.mixer.output)
        residual = op(
            "Add", residual, builder.norm(f"{index}.out.norm", x, layer.mixer_output_norm)
        )
        x = builder.norm(f"{index}.norm2", residual, layer.feed_forward_norm)
        x = self._feed_forward(index, x, layer.feed_forward)
        x = builder.norm(f"{index}.down.norm", x, layer.feed_forward_output_norm)
        return op("Add", residual, x)

    def _attend(self, index: int, x: ir.Value, attention: Attention) -> ir.Value:
        """Applies attention. A group's queries lie along the token axis, so no key is repeated."""
        builder, op = self._builder, self._builder.op
        heads, size = self._decoder.kv_heads, self._decoder.head_size
        parts = (attention.query, attention.key, attention.value)
        query, key, value = (
            builder.reshape(part, 0, -1, size)
            for part in builder.project_each(f"{index}.qkv", x, *parts)
        )
        query = builder.norm(f"{index}.q_norm", query, attention.query_norm)
        key = builder.norm(f"{index}.k_norm", key, attention.key_norm)
        if attention.rotary is not None:
            query, key = (self._apply_rope(part, attention.rotary) for part in (query, key))
        query = op("Mul", query, builder.constant(attention.scale, np.float32))
        query = op("Transpose", builder.reshape(query, 0, heads, -1, size), perm=[1, 0, 2, 3])
        keys = op("Transpose", self._append_to_cache(key, heads, size), perm=[1, 2, 0])
        values = op("Transpose", self._append_to_cache(value, heads, size), perm=[1, 0, 2])
        scores = op("MatMul", builder.reshape(query, 0, -1, size), builder.to_float32(keys))
        if attention.window not in self._masks:
            self._masks[attention.window] = self._make_mask(attention.window)
        weights = op("Softmax", op("Add", scores, self._masks[attention.window]), axis=2)
        attended = builder.multiply("MatMul", builder.to_float16(weights), values)
        attended = builder.reshape(attended, 0, -1, self._decoder.heads // heads * size)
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
        if self._channels == self._width:
            return rows
        return op("Gather", rows, builder.constant(np.arange(self._width) % self._channels), axis=1)

    def _make_mask(self, window: int | None) -> ir.Value:
        """Returns the mask to add to the scores: [tokens * queries in a group, cached + tokens]."""
        builder, op, constant = self._builder, self._builder.op, self._builder.constant
        group = self._decoder.heads // self._decoder.kv_heads
        for_each_query = op("Add", builder.reshape(self._query_rows, -1, 1), constant([0] * group))
        own_row = builder.reshape(for_each_query, -1, 1)
        masked = op("Or", op("Greater", self._rows, own_row), op("Equal", self._rows, constant(0)))
        if window is not None:
            first_row = op("Sub", own_row, constant(window - 1))
            masked = op("Or", masked, op("Greater", first_row, self._rows))
        return op("Where", masked, constant(-1e30, np.float32), constant(0, np.float32))

    def _apply_rope(self, x: ir.Value, rotary: Rotary) -> ir.Value:
        builder, op = self._builder, self._builder.op
        if rotary not in self._rotaries:
            positions, number = (
                op("Sub", self._query_rows, builder.constant(1)),
                len(self._rotaries),
            )
            self._rotaries[rotary] = [
                op("Gather", builder.weight(f"{name}.{number}", table.numpy()[:, None]), positions)
                for name, table in (("cosines", rotary.cosines), ("sines", rotary.sines))
            ]
        (cosines, sines), half = self._rotaries[rotary], rotary.cosines.shape[1]
        widths = [width for width in (half, half, self._decoder.head_size - 2 * half) if width]
        a, b, *unrotated = builder.ops("Split", len(widths), x, builder.constant(widths), axis=2)
        first = op("Sub", op("Mul", a, cosines), op("Mul", b, sines))
        second = op("Add", op("Mul", b, cosines), op("Mul", a, sines))
        return op("Concat", first, second, *unrotated, axis=2)

    def _feed_forward(self, index: int, x: ir.Value, network: FeedForward) -> ir.Value:
        builder, op = self._builder, self._builder.op
        gate, up = builder.project_each(f"{index}.gate_up", x, network.gate, network.up)
        inner = gate
        if network.activation == "gelu_tanh":  # (1 + tanh(u)) / 2 is sigmoid(2u)
            slope = 2 * math.sqrt(2 / math.pi)
            cubic = op("Mul", op("Mul", gate, gate), builder.constant(0.044715 * slope, np.float32))
            inner = op("Mul", gate, op("Add", cubic, builder.constant(slope, np.float32)))
        x = op("Mul", op("Mul", gate, op("Sigmoid", inner)), up)
        return builder.project(f"{index}.down", x, network.down)


def _pad_row(channels: int) -> int:
    """Returns the width of a cache row that holds one position's keys and values in all layers."""
    return channels + -channels % _ROW_MULTIPLE
