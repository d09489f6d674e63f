"""The graph for TensorRT: a Llama-like decoder in standard operators.

TensorRT cannot write to an input, so the graph reads the cached rows and gives the new ones, which
the runtime binds to the next rows of the same buffer. docs/tensorrt.md lists inputs and outputs.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.conversion.graphs.decoder import obstacle, rotary_tables
from edge_export.conversion.graphs.mixed import MixedTape
from edge_export.conversion.source import Source
from edge_export.conversion.weights.quantize import Floats
from edge_export.errors import ExportError

_ROW_MULTIPLE = 128  # of float16 values: TensorRT binds only addresses that are multiples of 256
_MAX_ELEMENTS = 2**31 - 1  # in one of TensorRT's tensors


def require_support(source: Source, precision: str) -> None:
    reason = obstacle(source)
    if reason is not None:
        raise ExportError(
            f"{source.name}: has no graph for TensorRT: {reason}. Export it with --device cuda."
        )
    if precision != "fp16":
        raise ExportError(
            f"the graph for TensorRT has fp16 weights, not {precision}. Export with --precision "
            "fp16, or with --device cuda."
        )
    most = _MAX_ELEMENTS // _row_width(source.model)
    if source.context > most:
        raise ExportError(
            f"{source.name}: a cache of {source.context} positions is too large for a TensorRT "
            f"tensor. Give the profile a context of at most {most}."
        )


class StandardDecoder:
    """Writes one graph. Its methods take and give float32 of [tokens, ...], unless they say so."""

    interface = "appending"

    def __init__(self, source: Source) -> None:
        graph = ir.Graph([], [], nodes=[], opset_imports={"": 17}, name="decoder")
        self._tape = tape = MixedTape(graph)
        self._model = source.model
        self._width = _row_width(source.model)
        self._ids = tape.input("input_ids", np.int64, ["tokens"])
        self._read = tape.input("logit_positions", np.int64, ["rows"])
        self._past = tape.input("past", np.float16, ["cached", self._width])
        self._new: list[ir.Value] = []  # float16 of [tokens, channels]: keys and values, in turn
        # Row 0 of the cache holds no token, so that `past` is never empty. Position p is row p + 1.
        cached, tokens = tape.length(self._past), tape.length(self._ids)
        own_rows = tape.op("Add", tape.count(tokens), cached)
        self._mask = self._causal_mask(own_rows, tape.count(tape.op("Add", cached, tokens)))
        positions = tape.op("Sub", own_rows, tape.constant(1))
        self._rotary = [
            tape.op("Gather", tape.weight(name, table[:, None]), positions)
            for name, table in rotary_tables(source).items()
        ]

    def write(self, grown: Floats | None) -> ir.Model:
        """`grown` is what `balance` returned, if the model went through it."""
        tape, op, body = self._tape, self._tape.op, self._model.model
        head = tape.weight("embedding", body.embed_tokens.weight.numpy(), np.float16)
        stream = tape.widen(op("Gather", head, self._ids))
        if self._model.lm_head.weight is not body.embed_tokens.weight:
            head = tape.weight("head", self._model.lm_head.weight.numpy(), np.float16)
        elif grown is not None:
            stream = op("Div", stream, tape.weight("embedding.grown", grown))
        for index, layer in enumerate(body.layers):
            x = tape.norm(f"{index}.norm1", stream, layer.input_layernorm)
            x = self._attention(index, x, layer.self_attn)
            if layer is body.layers[-1]:  # the cache is whole: what follows serves only the logits
                x, stream = (op("Gather", value, self._read) for value in (x, stream))
            stream = op("Add", stream, tape.project(f"{index}.out", x, layer.self_attn.o_proj))
            x = tape.norm(f"{index}.norm2", stream, layer.post_attention_layernorm)
            stream = op("Add", stream, self._feed_forward(index, x, layer.mlp))
        x = tape.narrow(tape.norm("norm", stream, body.norm))
        logits = tape.product("Gemm", x, head, transB=1)
        tape.output(logits, "logits", np.float32, ["rows", self._model.lm_head.out_features])
        tape.output(self._new_rows(), "new", np.float16, ["tokens", self._width])
        return ir.Model(tape.graph, ir_version=8, producer_name="edge-decode")

    def _attention(self, index: int, x: ir.Value, attention: Any) -> ir.Value:
        """The queries of a group lie along the tokens' axis, so no key or value is repeated."""
        tape, op = self._tape, self._tape.op
        heads, size = self._model.config.num_key_value_heads, attention.head_dim
        parts = (attention.q_proj, attention.k_proj, attention.v_proj)
        query, key, value = (
            tape.reshape(part, 0, -1, size) for part in tape.project_each(f"{index}.qkv", x, *parts)
        )
        if hasattr(attention, "q_norm"):
            query = tape.norm(f"{index}.q_norm", query, attention.q_norm)
            key = tape.norm(f"{index}.k_norm", key, attention.k_norm)
        query = op("Mul", self._rotate(query, size), tape.constant(attention.scaling, np.float32))
        query = op("Transpose", tape.reshape(query, 0, heads, -1, size), perm=[1, 0, 2, 3])
        keys = op("Transpose", self._cache(self._rotate(key, size), heads, size), perm=[1, 2, 0])
        values = op("Transpose", self._cache(value, heads, size), perm=[1, 0, 2])
        scores = op("MatMul", tape.reshape(query, 0, -1, size), tape.widen(keys))
        weights = op("Softmax", op("Add", scores, self._mask), axis=2)
        mixed = tape.product("MatMul", tape.narrow(weights), values)
        mixed = tape.reshape(mixed, 0, -1, attention.num_key_value_groups * size)
        return tape.reshape(op("Transpose", mixed, perm=[1, 0, 2]), 0, -1)

    def _cache(self, new: ir.Value, heads: int, size: int) -> ir.Value:
        """Takes the next columns of the cache. Float16 of [cached + tokens, heads, size]."""
        tape, op = self._tape, self._tape.op
        start, stop = (tape.constant([(len(self._new) + step) * heads * size]) for step in (0, 1))
        self._new.append(tape.narrow(tape.reshape(new, 0, -1)))
        old = op("Slice", self._past, start, stop, tape.constant([1]))
        return tape.reshape(op("Concat", old, self._new[-1], axis=0), 0, heads, size)

    def _new_rows(self) -> ir.Value:
        """Float16. What pads a row is never read, so it is any part of the row again."""
        tape, op = self._tape, self._tape.op
        rows = op("Concat", *self._new, axis=1)
        used = _used_width(self._model)
        if used == self._width:
            return rows
        return op("Gather", rows, tape.constant(np.arange(self._width) % used), axis=1)

    def _causal_mask(self, own_rows: ir.Value, rows: ir.Value) -> ir.Value:
        """To add to the scores: [tokens * queries in a group, cached + tokens]."""
        tape, op = self._tape, self._tape.op
        group = self._model.model.layers[0].self_attn.num_key_value_groups
        for_each_query = op("Add", tape.reshape(own_rows, -1, 1), tape.constant([0] * group))
        later = op("Greater", rows, tape.reshape(for_each_query, -1, 1))
        hidden = op("Or", later, op("Equal", rows, tape.constant(0)))
        return op("Where", hidden, tape.constant(-1e30, np.float32), tape.constant(0, np.float32))

    def _rotate(self, x: ir.Value, size: int) -> ir.Value:
        op, (cosines, sines) = self._tape.op, self._rotary
        a, b = self._tape.ops("Split", 2, x, self._tape.constant([size // 2] * 2), axis=2)
        first = op("Sub", op("Mul", a, cosines), op("Mul", b, sines))
        second = op("Add", op("Mul", b, cosines), op("Mul", a, sines))
        return op("Concat", first, second, axis=2)

    def _feed_forward(self, index: int, x: ir.Value, mlp: Any) -> ir.Value:
        tape, op = self._tape, self._tape.op
        gate, up = tape.project_each(f"{index}.gate_up", x, mlp.gate_proj, mlp.up_proj)
        x = op("Mul", op("Mul", gate, op("Sigmoid", gate)), up)
        return tape.project(f"{index}.down", x, mlp.down_proj)


def _used_width(model: Any) -> int:
    return sum(2 * layer.self_attn.k_proj.out_features for layer in model.model.layers)


def _row_width(model: Any) -> int:
    used = _used_width(model)
    return used + -used % _ROW_MULTIPLE
