"""Compares an exported graph, run as a device will run it, with the torch model."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from edge_automata.errors import EdgeDecodeError
from edge_decode.bundle import Bundle
from edge_decode.graphs import Logits
from edge_decode.manifest import GraphEntry
from edge_decode.qualifying.agreement import Agreement, compare, walk
from edge_decode.session import Session
from edge_devices.runtime import gist
from edge_export.conversion.source import Source
from edge_export.errors import ExportError

_NEAR_TIE = 0.1  # nats between the two likeliest tokens
_MOST_CHANGED = 0.05  # of the positions. A sound int8 graph changes under 0.5% of them


@dataclass(frozen=True)
class Reference:
    tokens: list[int]
    logits: Logits
    """[tokens, width]: the torch model's, after each token."""


def reference(source: Source, tokens: list[int]) -> Reference:
    with torch.no_grad():
        logits = source.model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()
    if not np.isfinite(logits).all():
        raise ExportError(
            f"{source.name}: gives NaN or infinite logits in PyTorch. Download its weights again."
        )
    return Reference(tokens, logits)


def check(bundle: Bundle, graph: GraphEntry, expected: Reference) -> Agreement:
    """Runs on the CPU whatever the graph's provider, so that export needs no GPU."""
    alone = replace(bundle.manifest, graphs=(replace(graph, provider="cpu"),))
    model = bundle.manifest.model
    try:
        actual = walk(Session(replace(bundle, manifest=alone), "cpu"), expected.tokens)
    except EdgeDecodeError as error:
        cause = gist(str(error.__cause__ or error))
        raise ExportError(
            f"{model}: its graph does not run ({cause}). Upgrade ONNX Runtime, or choose another "
            "model."
        ) from error
    agreement = compare(expected.logits, actual)
    shortfall = agreement.shortfall(graph.precision)
    if shortfall is None and graph.precision != "int4":
        shortfall = _changed_choices(expected.logits, actual)
    if shortfall:
        remedy = "Choose another model" if graph.precision == "fp32" else "Try a higher precision"
        raise ExportError(
            f"{model}: the {graph.precision} graph has parted from the PyTorch model: "
            f"{shortfall}. {remedy}."
        )
    return agreement


def _changed_choices(expected: Logits, actual: Logits) -> str | None:
    """Leaves out near ties, which rounding flips, and so can ask more than top-1 agreement can."""
    second, first = np.partition(expected, -2, axis=1)[:, -2:].T
    changed = (expected.argmax(axis=1) != actual.argmax(axis=1)) & (first - second >= _NEAR_TIE)
    most = max(2, int(_MOST_CHANGED * len(expected)))
    if changed.sum() <= most:
        return None
    return (
        f"it prefers another token at {changed.sum()} of {len(expected)} positions, near ties "
        f"aside (at most {most} wanted)"
    )
