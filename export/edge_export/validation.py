"""Checks an exported graph against the PyTorch model, by running it as a device would."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from edge_automata.errors import EdgeDecodeError
from edge_decode.bundle.manifest import GraphEntry
from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends import Logits
from edge_decode.model.loader import BundleSession
from edge_decode.tools.qualify.agreement import Agreement, compare_logits, score_in_mixed_passes
from edge_devices.errors import extract_cause
from edge_export.checkpoint.loader import Checkpoint
from edge_export.errors import ExportError

_FLOAT16_MAX = torch.finfo(torch.float16).max

_NEAR_TIE = 0.1  # nats between the two likeliest tokens
_MAX_CHANGED = 0.05  # a share of the positions. A correct int8 graph changes under 0.5%


@dataclass(frozen=True)
class ReferenceLogits:
    tokens: list[int]
    logits: Logits
    """The PyTorch model's logits after each token: [tokens, vocabulary]."""


def compute_reference(checkpoint: Checkpoint, tokens: list[int]) -> ReferenceLogits:
    with torch.no_grad():
        logits = checkpoint.model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()
    if not np.isfinite(logits).all():
        raise ExportError(
            f"{checkpoint.name}: gives NaN or infinite logits in PyTorch. Download its weights "
            "again."
        )
    return ReferenceLogits(tokens, logits)


def validate_graph(bundle: Bundle, graph: GraphEntry, expected: ReferenceLogits) -> Agreement:
    """Returns how closely the graph matches the reference, or raises if it is too far off.

    The graph runs on the CPU whatever its provider, so that export needs no GPU.
    """
    manifest = replace(bundle.manifest, graphs=(replace(graph, provider="cpu"),))
    model = bundle.manifest.model
    try:
        actual = score_in_mixed_passes(
            BundleSession(replace(bundle, manifest=manifest), "cpu"), expected.tokens
        )
    except EdgeDecodeError as error:
        cause = extract_cause(str(error.__cause__ or error))
        raise ExportError(
            f"{model}: its graph does not run ({cause}). Upgrade ONNX Runtime, or choose another "
            "model."
        ) from error
    agreement = compare_logits(expected.logits, actual)
    shortfall = agreement.describe_failure(graph.precision)
    if shortfall is None and graph.precision != "int4":
        shortfall = _check_top_tokens(expected.logits, actual)
    if shortfall:
        remedy = "Choose another model" if graph.precision == "fp32" else "Try a higher precision"
        raise ExportError(
            f"{model}: the {graph.precision} graph differs from the PyTorch model: "
            f"{shortfall}. {remedy}."
        )
    return agreement


def _check_top_tokens(expected: Logits, actual: Logits) -> str | None:
    """Returns a description of the fault if too many top tokens changed, or else None.

    Near ties, which rounding flips, are not counted. So this can be stricter than the limit on
    top-1 agreement.
    """
    second, first = np.partition(expected, -2, axis=1)[:, -2:].T
    changed = (expected.argmax(axis=1) != actual.argmax(axis=1)) & (first - second >= _NEAR_TIE)
    limit = max(2, int(_MAX_CHANGED * len(expected)))
    if changed.sum() <= limit:
        return None
    return (
        f"it prefers another token at {changed.sum()} of {len(expected)} positions, near ties "
        f"aside (the limit is {limit})"
    )


def check_float16_range(checkpoint: Checkpoint, tokens: list[int]) -> None:
    """Raises if the input or output of any linear layer would overflow float16.

    Those are the only float16 values in a GPU's graph. Running the graph on the CPU would not find
    an overflow, because ONNX Runtime computes most float16 operators in float32 there.
    """
    peaks: dict[Any, float] = {}

    def record(layer: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        peaks[layer] = max(float(values.abs().max()) for values in (inputs[0], output))

    modules = checkpoint.model.named_modules()
    names = {layer: name for name, layer in modules if isinstance(layer, torch.nn.Linear | Conv1D)}
    hooks = [layer.register_forward_hook(record) for layer in names]
    checkpoint.model(torch.tensor([tokens]), use_cache=False)
    for hook in hooks:
        hook.remove()
    layer = max(peaks, key=peaks.__getitem__)
    if peaks[layer] > _FLOAT16_MAX:
        raise ExportError(
            f"{checkpoint.name}: its values reach {peaks[layer]:,.0f} in {names[layer]}, too "
            "large for a GPU's float16 arithmetic. Export it with --precision fp32."
        )
