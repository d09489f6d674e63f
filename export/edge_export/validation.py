"""Checks an exported graph against the PyTorch model, by running it as a device would."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from edge_automata.errors import EdgeDecodeError
from edge_decode.bundle.manifest import GraphEntry
from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends import Logits
from edge_decode.model.loader import BundleSession, open_reference_session
from edge_decode.model.selection import list_load_plans
from edge_decode.model.session import Session
from edge_decode.tools.qualify.agreement import Agreement, compare_logits, run_mixed_passes
from edge_devices.errors import extract_cause
from edge_export.checkpoint.lazy import LazyHead, LazyLinear
from edge_export.checkpoint.spill import SpilledArray, spill
from edge_export.errors import ExportError

_FLOAT16_MAX = torch.finfo(torch.float16).max
_LINEAR_LAYERS = (torch.nn.Linear, Conv1D, LazyLinear, LazyHead)

_NEAR_TIE = 0.1  # nats between the two likeliest tokens
_MAX_CHANGED = 0.03  # a share of the positions. A correct int8 graph changes under 1%


@dataclass(frozen=True)
class ReferenceLogits:
    tokens: list[int]
    logits: SpilledArray
    """The PyTorch model's logits after each token: [tokens, vocabulary]."""


def compute_reference(
    name: str, model: Any, tokens: list[int], file: IO[bytes], needs_float16: bool
) -> ReferenceLogits:
    """Runs the transformers model, and keeps its logits in `file`.

    If `needs_float16`, raises if the input or output of any linear layer would overflow it. Those
    are the only float16 values in a GPU's graph. Running the graph on the CPU would not find an
    overflow, because ONNX Runtime computes most float16 operators in float32 there.
    """
    peaks: dict[Any, float] = {}

    def record(layer: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        peaks[layer] = max(abs(float(end)) for x in (inputs[0], output) for end in x.aminmax())

    paths = {
        layer: path for path, layer in model.named_modules() if isinstance(layer, _LINEAR_LAYERS)
    }
    hooks = [layer.register_forward_hook(record) for layer in paths if needs_float16]
    logits = model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()
    for hook in hooks:
        hook.remove()
    if not np.isfinite(logits).all():
        raise ExportError(
            f"{name}: gives NaN or infinite logits in PyTorch. Download its weights again."
        )
    layer = max(peaks, key=peaks.__getitem__, default=None)
    if layer is not None and peaks[layer] > _FLOAT16_MAX:
        raise ExportError(
            f"{name}: its values reach {peaks[layer]:,.0f} in {paths[layer]}, too large for a "
            "GPU's float16 arithmetic. Export it with --precision fp32."
        )
    return ReferenceLogits(tokens, spill(file, logits))


def validate_graph(bundle: Bundle, graph: GraphEntry, expected: ReferenceLogits) -> Agreement:
    """Returns how closely the graph matches the reference, or raises if it is too far off.

    The graph runs on the CPU whatever its provider, so that export needs no GPU. The figures are
    ONNX Runtime's, which any device can use. If the kernels run the graph here, they must pass too.
    """
    manifest = replace(bundle.manifest, graphs=(replace(graph, provider="cpu"),))
    on_cpu = replace(bundle, manifest=manifest)
    agreement = _validate_session(on_cpu, open_reference_session, expected)
    if list_load_plans(on_cpu, "cpu", None)[0].kernels:
        _validate_session(on_cpu, partial(BundleSession, device="cpu"), expected)
    return agreement


def _validate_session(
    bundle: Bundle, open_session: Callable[[Bundle], Session], expected: ReferenceLogits
) -> Agreement:
    model, [graph] = bundle.manifest.model, bundle.manifest.graphs
    try:
        agreement, changed = _compare(open_session(bundle), expected)
    except EdgeDecodeError as error:
        cause = extract_cause(str(error.__cause__ or error))
        raise ExportError(
            f"{model}: its graph does not run ({cause}). Upgrade ONNX Runtime, or choose another "
            "model."
        ) from error
    shortfall = agreement.describe_failure(graph.precision)
    limit = max(2, int(_MAX_CHANGED * agreement.positions))
    if shortfall is None and graph.precision != "int4" and changed > limit:
        shortfall = (
            f"it prefers another token at {changed} of {agreement.positions} positions, near ties "
            f"aside (the limit is {limit})"
        )
    if shortfall:
        remedy = "Choose another model" if graph.precision == "fp32" else "Try a higher precision"
        raise ExportError(
            f"{model}: the {graph.precision} graph differs from the PyTorch model: "
            f"{shortfall}. {remedy}."
        )
    return agreement


def _compare(session: Session, reference: ReferenceLogits) -> tuple[Agreement, int]:
    """Returns the agreement, and the number of top tokens that changed, near ties aside.

    Rounding flips near ties, so the second can have a stricter limit than top-1 agreement.
    """
    rows: list[Agreement] = []
    changed = 0
    for logits in run_mixed_passes(session, reference.tokens):
        for actual in logits:
            expected = reference.logits.read(len(rows), len(rows) + 1)
            rows.append(compare_logits(expected, actual[None]))
            changed += not rows[-1].top1 and _measure_lead(expected[0]) >= _NEAR_TIE
    top1, kl = np.mean([(row.top1, row.kl) for row in rows], axis=0)
    return Agreement(float(top1), float(kl), len(rows)), changed


def _measure_lead(logits: Logits) -> float:
    second, first = np.partition(logits, -2)[-2:]
    return float(first - second)
