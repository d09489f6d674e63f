"""Rescales the channels of a Llama-like model so that it loses less to rounding.

Dividing an input channel by s and multiplying its weights by s leaves a product as it was. Its
rounding error is proportional to |x / s| * |w * s|, which is least when s is the square root of
the ratio of their sizes. The division goes into whatever makes the input, so it costs nothing.
"""

from importlib.resources import files
from typing import Any

import torch

from edge_export.quantize import Floats
from edge_export.source import Source

_FLOOR = 0.01  # of the mean square: a channel that the short text leaves idle may matter elsewhere
_STEPS_PER_OCTAVE = 4  # a grid, so that the last bits of one CPU's arithmetic seldom matter


def balance(source: Source) -> Floats:
    """Changes the model in place. Returns the factors by which the head's columns have grown."""
    model = source.model
    activity = _measure(source)

    def spread(*readers: Any) -> torch.Tensor:
        weights = sum(reader.weight.square().sum(0) for reader in readers)
        ratio = (_floored(activity[readers[0]]) / _floored(weights)).log2() / 4
        factors = torch.exp2((ratio * _STEPS_PER_OCTAVE).round() / _STEPS_PER_OCTAVE)
        for reader in readers:
            reader.weight *= factors
        return factors

    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        down = spread(mlp.down_proj)
        mlp.up_proj.weight /= down[:, None]
        if mlp.up_proj.bias is not None:
            mlp.up_proj.bias /= down
        layer.post_attention_layernorm.weight /= spread(mlp.gate_proj, mlp.up_proj)
        layer.input_layernorm.weight /= spread(attention.q_proj, attention.k_proj, attention.v_proj)
    head = spread(model.lm_head)
    model.model.norm.weight /= head
    return head.numpy()


def _measure(source: Source) -> dict[Any, torch.Tensor]:
    """For each linear layer, the mean square of each input channel, all tokens weighing alike."""
    activity = {}

    def record(layer: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        activity[layer] = torch.nn.functional.normalize(inputs[0][0], dim=1).square().mean(0)

    text = files("edge_export").joinpath("calibration_text.txt").read_text(encoding="utf-8")
    tokens = source.tokenizer.encode(text)[: source.context]
    layers = [layer for layer in source.model.modules() if isinstance(layer, torch.nn.Linear)]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    source.model(torch.tensor([tokens]), use_cache=False)
    for hook in hooks:
        hook.remove()
    return activity


def _floored(squares: Any) -> torch.Tensor:
    relative: torch.Tensor = squares / squares.mean().clamp(min=1e-30)
    return relative + _FLOOR
