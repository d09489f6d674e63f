"""Rescales the channels of a Llama-like model so that it loses less to rounding.

Dividing an input channel by s and multiplying its weights by s leaves a product as it was. Its
rounding error is proportional to |x / s| * |w * s|, which is least when s is the square root of
the ratio of their sizes. The division goes into whatever makes the input, so it costs nothing.
"""

from typing import Any

import torch

from edge_export.conversion.weights.calibration import Samples
from edge_export.conversion.weights.quantize import Floats

_FLOOR = 0.01  # of the mean square: a channel that the short text leaves idle may matter elsewhere


def balance(model: Any, samples: Samples) -> Floats:
    """Changes model and samples in place. Returns the factors by which the head's columns grew."""

    def spread(*readers: Any, heads: tuple[int, int] = (1, 1)) -> torch.Tensor:
        """`heads` is how many heads read the same channels, and how many channels that is."""
        sample, shape = samples[readers[0]], (-1, *heads)
        activity = torch.nn.functional.normalize(sample, dim=1).square().mean(0)
        weights = sum(reader.weight.square().sum(0) for reader in readers)
        factors = (_relative(activity, shape) / _relative(weights, shape)) ** 0.25
        columns = factors.expand(shape).flatten()
        sample /= columns
        for reader in readers:
            reader.weight *= columns
        return factors.flatten()

    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        heads = (attention.num_key_value_groups, attention.head_dim)
        _shrink(attention.v_proj, spread(attention.o_proj, heads=heads))
        _shrink(mlp.up_proj, spread(mlp.down_proj))
        layer.post_attention_layernorm.weight /= spread(mlp.gate_proj, mlp.up_proj)
        layer.input_layernorm.weight /= spread(attention.q_proj, attention.k_proj, attention.v_proj)
    head = spread(model.lm_head)
    model.model.norm.weight /= head
    return head.numpy()


def _shrink(layer: Any, factors: torch.Tensor) -> None:
    layer.weight /= factors[:, None]
    if layer.bias is not None:
        layer.bias /= factors


def _relative(squares: Any, shape: tuple[int, ...]) -> torch.Tensor:
    shared: torch.Tensor = squares.view(shape).sum(1, keepdim=True)
    return shared / shared.mean().clamp(min=1e-30) + _FLOOR
