"""The layers of a decoder, in ONNX Runtime's fused attention and norm operators.

The graph is written straight from the decoder's description, without tracing. Its inputs and
outputs are the `tuned` interface of the bundle format.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from edge_export.families.decoder import (
    Attention,
    Decoder,
    FeedForward,
    Linear,
    Norm,
    Rotary,
    ShortConvolution,
)
from edge_export.graph.builder import CONTRIB_DOMAIN, GraphBuilder
from edge_export.quantization.blockwise import Floats


class FusedDecoder(ABC):
    """Builds one tuned graph. A subclass supplies the embedding and the linear layers.

    The residual stream is always float32, because small models take it near float16's limit.
    """

    compute_type: type[np.floating] = np.float32
    """The type of the linear layers' inputs and outputs."""
    cache_type: type[np.floating] = np.float32

    def __init__(self, decoder: Decoder, path: Path) -> None:
        graph = ir.Graph(
            [], [], nodes=[], opset_imports={"": 18, CONTRIB_DOMAIN: 1}, name="decoder"
        )
        self.builder = builder = GraphBuilder(graph, path)
        self.decoder = decoder
        self.ids = builder.input("input_ids", np.int64, [1, "tokens"])
        self._logit_positions = builder.input("logit_positions", np.int64, ["rows"])
        self._last_position = builder.input("last_position", np.int32, [1])
        self._total_length = builder.input("total_length", np.int32, [])
        self._cache_shape: list[int | str] = [1, decoder.kv_heads, "context", decoder.head_size]
        self._rotaries: dict[Rotary, list[ir.Value]] = {}

    def write(self, on_layer: Callable[[int], None]) -> None:
        """Builds and saves the graph. Calls `on_layer` with the number of layers done."""
        builder, residual, update = self.builder, self._embed(), None
        if (divisor := self.decoder.embedding_divisor) is not None:
            stored = builder.weight("embedding.divisor", divisor.numpy())
            residual = builder.op("Div", residual, stored)
        for index in range(self.decoder.layer_count):
            residual, update = self._add_layer(index, residual, update)
            on_layer(index + 1)
        self._add_lm_head(self._add_norm("norm", residual, update, self.decoder.norm)[0])
        builder.save(ir.Model(builder.graph, ir_version=9, producer_name="edge-decode"))

    @abstractmethod
    def _embed(self) -> ir.Value:
        """Looks up `self.ids` in the embedding, as float32."""

    @abstractmethod
    def _project(self, name: str, x: ir.Value, *parts: Linear) -> ir.Value:
        """Applies linear layers that share an input, and returns their outputs concatenated."""

    @abstractmethod
    def _add_lm_head(self, x: ir.Value) -> None:
        """Computes the logits, and declares them as the graph's output."""

    def _project_qkv(self, name: str, x: ir.Value, attention: Attention) -> ir.Value:
        return self._project(name, x, attention.query, attention.key, attention.value)

    def _project_attended(self, name: str, x: ir.Value, attention: Attention) -> ir.Value:
        return self._project(name, x, attention.output)

    def _add_bias(self, name: str, y: ir.Value, bias: Floats | None) -> ir.Value:
        if bias is None:
            return y
        return self.builder.op(
            "Add", y, self.builder.weight(f"{name}.bias", bias, self.compute_type)
        )

    def _add_layer(
        self, index: int, residual: ir.Value, update: ir.Value | None
    ) -> tuple[ir.Value, ir.Value]:
        """Takes and returns the residual stream, and the update that is yet to be added to it."""
        layer = self.decoder.read_layer(index)
        mixer = layer.mixer
        x, residual = self._add_norm(f"{index}.norm1", residual, update, layer.mixer_norm)
        if isinstance(mixer, Attention):
            x = self._attend(index, x, mixer)
        else:
            x = self._convolve(index, x, mixer)
        if index == self.decoder.layer_count - 1:
            # The KV cache is complete: keep only the logit positions.
            x, residual = (
                self.builder.op("Gather", value, self._logit_positions, axis=1)
                for value in (x, residual)
            )
        if isinstance(mixer, Attention):
            x = self._project_attended(f"{index}.out", x, mixer)
        else:
            x = self._project(f"{index}.out", x, mixer.output)
        update = self._finish_block(f"{index}.out.norm", x, layer.mixer_output_norm)
        x, residual = self._add_norm(f"{index}.norm2", residual, update, layer.feed_forward_norm)
        x = self._feed_forward(index, x, layer.feed_forward)
        return residual, self._finish_block(f"{index}.down.norm", x, layer.feed_forward_output_norm)

    # Norms

    def _add_norm(
        self, name: str, residual: ir.Value, update: ir.Value | None, norm: Norm
    ) -> tuple[ir.Value, ir.Value]:
        """Adds `update` to the residual stream. Returns the RMSNorm of the sum, and the sum."""
        builder = self.builder
        if update is None:
            x = self._normalize(name, residual, norm, np.float32)
        else:
            gain = builder.weight(name, norm.gain.numpy())
            x, mean, deviation, residual = builder.ops(
                "SkipSimplifiedLayerNormalization", 4, residual, update, gain, epsilon=norm.epsilon
            )
            mean.name = deviation.name = ""
        return builder.cast(x, np.float32, self.compute_type), residual

    def _finish_block(self, name: str, x: ir.Value, norm: Norm | None) -> ir.Value:
        """Turns the output of a block into its float32 update of the residual stream."""
        x = self.builder.cast(x, self.compute_type, np.float32)
        return x if norm is None else self._normalize(name, x, norm, np.float32)

    def _normalize(self, name: str, x: ir.Value, norm: Norm, dtype: type[np.floating]) -> ir.Value:
        gain = self.builder.weight(name, norm.gain.numpy(), dtype)
        return self.builder.op("SimplifiedLayerNormalization", x, gain, epsilon=norm.epsilon)

    def _normalize_heads(self, name: str, x: ir.Value, norm: Norm | None) -> ir.Value:
        if norm is None:
            return x
        heads = self._reshape(x, 0, 0, -1, self.decoder.head_size)
        return self._reshape(self._normalize(name, heads, norm, self.cache_type), 0, 0, -1)

    # Blocks

    def _feed_forward(self, index: int, x: ir.Value, network: FeedForward) -> ir.Value:
        op = self.builder.op
        x = self._project(f"{index}.gate_up", x, network.gate, network.up)
        gate, up = self.builder.ops("Split", 2, x, axis=2, num_outputs=2)
        is_silu = network.activation == "silu"  # QuickGelu is SiLU when its alpha is 1
        gate = op("QuickGelu", gate, alpha=1.0) if is_silu else op("FastGelu", gate)
        return self._project(f"{index}.down", op("Mul", gate, up), network.down)

    def _attend(self, index: int, x: ir.Value, attention: Attention) -> ir.Value:
        builder = self.builder
        packed = self._project_qkv(f"{index}.qkv", x, attention)
        packed = builder.cast(packed, self.compute_type, self.cache_type)
        qkv: list[ir.Value | None] = [packed, None, None]
        if attention.query_norm or attention.key_norm:
            parts = (attention.query, attention.key, attention.value)
            widths = builder.constant([len(part.weight) for part in parts])
            query, key, value = builder.ops("Split", 3, packed, widths, axis=2)
            query = self._normalize_heads(f"{index}.q_norm", query, attention.query_norm)
            qkv = [query, self._normalize_heads(f"{index}.k_norm", key, attention.key_norm), value]
        names = (f"{index}.key", f"{index}.value")
        options: dict[str, Any] = {"do_rotary": int(attention.rotary is not None)}
        if attention.window is not None and attention.window < self.decoder.context:
            options["local_window_size"] = attention.window
        attended, *present = builder.ops(
            "GroupQueryAttention",
            3,
            *qkv,
            *map(self._declare_past, names),
            self._last_position,
            self._total_length,
            *(self._store_rotary(attention.rotary) if attention.rotary else ()),
            num_heads=self.decoder.heads,
            kv_num_heads=self.decoder.kv_heads,
            scale=attention.scale,
            **options,
        )
        for name, value in zip(names, present, strict=True):
            self._declare_present(name, value)
        return builder.cast(attended, self.cache_type, self.compute_type)

    def _store_rotary(self, rotary: Rotary) -> list[ir.Value]:
        if rotary not in self._rotaries:
            self._rotaries[rotary] = [
                self.builder.weight(f"{name}.{len(self._rotaries)}", table.numpy(), self.cache_type)
                for name, table in (("cosines", rotary.cosines), ("sines", rotary.sines))
            ]
        return self._rotaries[rotary]

    def _convolve(self, index: int, x: ir.Value, convolution: ShortConvolution) -> ir.Value:
        """Applies the gated convolution, up to its output projection."""
        builder, op, size = self.builder, self.builder.op, self.decoder.head_size
        parts = (convolution.input_gate, convolution.output_gate, convolution.value)
        x = self._project(f"{index}.in", x, *parts)
        input_gate, output_gate, value = builder.ops("Split", 3, x, axis=2, num_outputs=3)
        x = builder.cast(op("Mul", input_gate, value), self.compute_type, self.cache_type)
        channels, taps = convolution.kernel.shape
        delays = builder.constant(np.arange(taps)[::-1, None])
        positions = op("Sub", self._positions, delays)  # [taps, tokens]
        x = self._cache_and_gather(index, x, channels, op("Max", positions, builder.constant(0)))

        # A tap that reaches back before the first token has read that token, and counts for 0.
        exists = builder.cast(op("Greater", positions, builder.constant(-1)), np.bool_, np.float32)
        kernel = convolution.kernel.numpy().reshape(-1, size, 1, taps).transpose(0, 3, 2, 1)
        x = op("Mul", x, builder.weight(f"{index}.kernel", kernel))
        x = op("Mul", x, self._reshape(exists, 0, 0, 1))
        total, *others = builder.ops("Split", taps, x, axis=2, num_outputs=taps)
        for other in others:  # ReduceSum's order of additions would depend on the shape
            total = op("Add", total, other)
        x = self._reshape(op("Transpose", total, perm=[0, 3, 1, 2, 4]), 0, 0, -1)
        x = builder.cast(x, np.float32, self.compute_type)
        bias = None if convolution.bias is None else convolution.bias.numpy()
        return op("Mul", output_gate, self._add_bias(f"{index}.kernel", x, bias))

    # The KV cache

    def _cache_and_gather(
        self, index: int, x: ir.Value, channels: int, positions: ir.Value
    ) -> ir.Value:
        """Writes `x`, [1, tokens, channels], to the cache, and reads it at `positions`.

        A convolution keeps its input at every position, and not only the last few, in buffers that
        are shaped like those of keys. So whatever trims, saves or restores a KV cache does the same
        to its state. ScatterND works in place, because its input and output are one buffer.

        Returns float32 [1, channels / head size, *shape of positions, head size].
        """
        builder, op, size = self.builder, self.builder.op, self.decoder.head_size
        count = channels // (self.decoder.kv_heads * size)
        x = op("Transpose", self._reshape(x, 0, 0, -1, size), perm=[0, 2, 1, 3])
        gathered = []
        for number, rows in enumerate(builder.ops("Split", count, x, axis=1, num_outputs=count)):
            name = f"{index}.conv.{number}"
            present = op("ScatterND", self._declare_past(name), self._new_rows, rows)
            self._declare_present(name, present)
            gathered.append(op("Gather", present, positions, axis=2))
        return builder.cast(op("Concat", *gathered, axis=1), self.cache_type, np.float32)

    @cached_property
    def _positions(self) -> ir.Value:
        """int64 [1, tokens]. Shape and Range would run on the CPU, and so rule out a CUDA graph."""
        builder, op, constant = self.builder, self.builder.op, self.builder.constant
        ones = op("Add", op("Mul", self.ids, constant(0)), constant(1))
        following = op("CumSum", ones, constant(1), exclusive=1, reverse=1)
        return op("Sub", builder.cast(self._last_position, np.int32, np.int64), following)

    @cached_property
    def _new_rows(self) -> ir.Value:
        """int64 [1, KV heads, tokens, 3]: the index of each new row in a buffer of the cache."""
        op, constant = self.builder.op, self.builder.constant
        heads = constant([[[[0, head, 0]] for head in range(self.decoder.kv_heads)]])
        return op(
            "Add", heads, op("Mul", self._reshape(self._positions, -1, 1), constant([0, 0, 1]))
        )

    def _declare_past(self, name: str) -> ir.Value:
        return self.builder.input(f"past.{name}", self.cache_type, self._cache_shape)

    def _declare_present(self, name: str, value: ir.Value) -> None:
        self.builder.output(value, f"present.{name}", self.cache_type, self._cache_shape)

    def _reshape(self, x: ir.Value, *shape: int) -> ir.Value:
        return self.builder.op("Reshape", x, self.builder.constant(shape))


def stack_linears(*parts: Linear) -> tuple[Floats, Floats | None]:
    """Merges linear layers that share an input, and returns the weight and the bias."""
    weight = np.concatenate([part.weight.numpy() for part in parts])
    biases = [part.bias.numpy() for part in parts if part.bias is not None]
    return weight, np.concatenate(biases) if biases else None
