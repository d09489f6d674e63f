"""The description of a decoder: what each family is read into, and each tuned graph is built from.

It holds no layer. `Decoder.read_layer` reads one at a time, as float32 copies that the caller may
change, so that a model is never in memory in float32 as a whole.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

SLICE_VALUES = 32 << 20
"""The most values of a large matrix that are worked on at once."""


@dataclass
class Linear:
    weight: Tensor
    """[outputs, inputs]"""
    bias: Tensor | None
    source: object
    """The module that it was read from. Calibration records that module's input."""
    sample: Tensor | None = None
    """Its input on the calibration text, [tokens, inputs], once the decoder is smoothed."""

    def split(self, *sizes: int) -> list["Linear"]:
        """Returns the layers whose outputs this one concatenates."""
        biases = [None] * len(sizes) if self.bias is None else torch.split(self.bias, [*sizes])
        parts = zip(torch.split(self.weight, [*sizes]), biases, strict=True)
        return [Linear(weight, bias, self.source) for weight, bias in parts]

    def divide_outputs(self, divisor: Tensor) -> None:
        """`divisor` is one number, or one for each output."""
        self.weight /= divisor[..., None]
        if self.bias is not None:
            self.bias /= divisor


@dataclass
class Norm:
    """RMSNorm along the last axis."""

    gain: Tensor
    epsilon: float


@dataclass(frozen=True, eq=False)
class Rotary:
    """RoPE's tables, [context, rotated channels / 2]. A head's later channels are not rotated."""

    cosines: Tensor
    sines: Tensor


@dataclass
class Attention:
    """Causal grouped-query attention. The heads' norms come before the rotation."""

    query: Linear
    key: Linear
    value: Linear
    output: Linear
    scale: float
    rotary: Rotary | None
    window: int | None = None
    """The number of positions that a token attends to, itself included. None for all."""
    query_norm: Norm | None = None
    key_norm: Norm | None = None


@dataclass
class ShortConvolution:
    """`output(output_gate(x) * convolve(input_gate(x) * value(x)))`, causal and depthwise."""

    input_gate: Linear
    output_gate: Linear
    value: Linear
    output: Linear
    kernel: Tensor
    """[channels, taps]. The last tap is the current position's."""
    bias: Tensor | None


@dataclass
class FeedForward:
    """`down(activation(gate(x)) * up(x))`"""

    gate: Linear
    up: Linear
    down: Linear
    activation: Literal["silu", "gelu_tanh"]


@dataclass
class Layer:
    """Two residual blocks. Each has a norm of its input, and may have one of its output."""

    mixer_norm: Norm
    mixer: Attention | ShortConvolution
    feed_forward_norm: Norm
    feed_forward: FeedForward
    mixer_output_norm: Norm | None = None
    feed_forward_output_norm: Norm | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """The embedding or the LM head. It may be a third of the model, so it is read in slices."""

    stored: Tensor
    """[vocabulary, hidden size], in the checkpoint's own type."""
    factors: Tensor | None = None
    """What smoothing multiplies the columns by: [hidden size]."""
    sample: Tensor | None = None
    """The head's input on the calibration text, once the decoder is smoothed."""

    def read_rows(self) -> Iterator[Tensor]:
        """Yields the table as consecutive float32 slices of [rows, hidden size]."""
        for rows in torch.split(self.stored, math.ceil(SLICE_VALUES / self.stored.shape[1])):
            yield rows.float() if self.factors is None else rows.float() * self.factors

    def read_columns(self) -> Iterator[Tensor]:
        """Yields its transpose as consecutive float32 slices of [columns, vocabulary]."""
        step = math.ceil(SLICE_VALUES / len(self.stored))
        for start in range(0, self.stored.shape[1], step):
            part = slice(start, start + step)
            columns = self.stored[:, part].float()
            yield (columns if self.factors is None else columns * self.factors[part]).T


@dataclass(frozen=True)
class Decoder:
    embedding: Table
    head: Table
    """The same object as `embedding`, if the two are tied."""
    norm: Norm
    layer_count: int
    read_layer: Callable[[int], Layer]
    heads: int
    kv_heads: int
    head_size: int
    context: int
    embedding_scale: float = 1.0

    @property
    def is_tied(self) -> bool:
        return self.head is self.embedding

    @property
    def embedding_divisor(self) -> Tensor | None:
        """What to divide the embedding's rows by, to get the first layer's input. None for 1."""
        factors = self.embedding.factors
        if factors is None and self.embedding_scale == 1:
            return None
        return (torch.ones(1) if factors is None else factors) / self.embedding_scale
