"""Rescales the channels of a Llama-like model so that it loses less to rounding, as in SmoothQuant.

Dividing an input channel by s and multiplying its weights by s leaves a linear layer's output
unchanged. The rounding error is proportional to |x / s| * |w * s|, which is least when s is the
square root of the ratio of their magnitudes. The division is folded into the layer that produces
the input, so it costs nothing at run time.
"""

from importlib.resources import files
from typing import Any

import torch

from edge_export.checkpoint.loader import Checkpoint
from edge_export.quantization.blockwise import Floats

_FLOOR = 0.01  # a share of the mean square: a channel that is idle in calibration may still matter

Activations = dict[Any, torch.Tensor]
"""The input of each linear layer: [tokens, channels]. Layers with one input share its memory."""


def collect_activations(checkpoint: Checkpoint) -> Activations:
    """Runs the model on a short text of mixed genres, and records each linear layer's input."""
    activations = {}

    def record(layer: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        activations[layer] = inputs[0][0]

    text = files(__package__).joinpath("calibration_text.txt").read_text(encoding="utf-8")
    tokens = checkpoint.tokenizer.encode(text)[: checkpoint.context]
    layers = [layer for layer in checkpoint.model.modules() if isinstance(layer, torch.nn.Linear)]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    hidden = checkpoint.model.model(torch.tensor([tokens]), use_cache=False).last_hidden_state
    record(checkpoint.model.lm_head, (hidden,))
    for hook in hooks:
        hook.remove()
    return activations


def smooth_channels(model: Any, activations: Activations) -> Floats:
    """Rescales the weights and `activations` in place.

    Returns the factors that the LM head's columns were multiplied by: [hidden size]. A graph whose
    embedding is tied to the head must divide the embedded tokens by them.
    """

    def scale_inputs(*linears: Any, heads: tuple[int, int] = (1, 1)) -> torch.Tensor:
        """Scales the columns of layers that share an input, and returns the factors.

        For attention's output, `heads` is (query heads per KV head, head size): those query heads
        read the same value channels, and so must share their factors.
        """
        sample, shape = activations[linears[0]], (-1, *heads)
        activity = torch.nn.functional.normalize(sample, dim=1).square().mean(0)
        weights = sum(linear.weight.square().sum(0) for linear in linears)
        factors = (_normalize_squares(activity, shape) / _normalize_squares(weights, shape)) ** 0.25
        columns = factors.expand(shape).flatten()
        sample /= columns
        for linear in linears:
            linear.weight *= columns
        return factors.flatten()

    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        heads = (attention.num_key_value_groups, attention.head_dim)
        _divide_outputs(attention.v_proj, scale_inputs(attention.o_proj, heads=heads))
        _divide_outputs(mlp.up_proj, scale_inputs(mlp.down_proj))
        layer.post_attention_layernorm.weight /= scale_inputs(mlp.gate_proj, mlp.up_proj)
        layer.input_layernorm.weight /= scale_inputs(
            attention.q_proj, attention.k_proj, attention.v_proj
        )
    head = scale_inputs(model.lm_head)
    model.model.norm.weight /= head
    return head.numpy()


def _divide_outputs(layer: Any, factors: torch.Tensor) -> None:
    layer.weight /= factors[:, None]
    if layer.bias is not None:
        layer.bias /= factors


def _normalize_squares(squares: Any, shape: tuple[int, ...]) -> torch.Tensor:
    """Sums over the heads that share channels, then divides by the mean and adds `_FLOOR`."""
    shared: torch.Tensor = squares.view(shape).sum(1, keepdim=True)
    return shared / shared.mean().clamp(min=1e-30) + _FLOOR
