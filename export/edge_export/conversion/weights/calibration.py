"""What a model's linear layers take in, on a short text of many kinds."""

from importlib.resources import files
from typing import Any

import torch

from edge_export.conversion.source import Source

Samples = dict[Any, torch.Tensor]
"""For each linear layer, inputs of [tokens, channels]. Layers with one input share its memory."""


def observe(source: Source) -> Samples:
    samples = {}

    def record(layer: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        samples[layer] = inputs[0][0]

    text = files(__package__).joinpath("calibration_text.txt").read_text(encoding="utf-8")
    tokens = source.tokenizer.encode(text)[: source.context]
    layers = [layer for layer in source.model.modules() if isinstance(layer, torch.nn.Linear)]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    hidden = source.model.model(torch.tensor([tokens]), use_cache=False).last_hidden_state
    record(source.model.lm_head, (hidden,))
    for hook in hooks:
        hook.remove()
    return samples
