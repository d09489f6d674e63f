"""Checks that a model's values fit in float16, whose largest is 65,504.

Running the graph on the CPU would not tell: ONNX Runtime widens most float16 operators there.
"""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from edge_export.conversion.source import Source
from edge_export.errors import ExportError

_LARGEST = torch.finfo(torch.float16).max


def require_half_range(source: Source, tokens: list[int]) -> None:
    """Of what each product takes and gives. A GPU's graph keeps the rest in float32."""
    peaks: dict[Any, float] = {}

    def record(layer: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        peaks[layer] = max(float(values.abs().max()) for values in (inputs[0], output))

    modules = source.model.named_modules()
    names = {layer: name for name, layer in modules if isinstance(layer, torch.nn.Linear | Conv1D)}
    hooks = [layer.register_forward_hook(record) for layer in names]
    source.model(torch.tensor([tokens]), use_cache=False)
    for hook in hooks:
        hook.remove()
    layer = max(peaks, key=peaks.__getitem__)
    if peaks[layer] > _LARGEST:
        raise ExportError(
            f"{source.name}: its values reach {peaks[layer]:,.0f} in {names[layer]}, too large for "
            "the float16 that a GPU's products use. Export it with --precision fp32."
        )
