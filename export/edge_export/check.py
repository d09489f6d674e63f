"""Compares an exported graph, run as a device will run it, with the torch model."""

from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np
import torch

from edge_automata.errors import EdgeDecodeError
from edge_decode.bundle import Bundle
from edge_decode.graphs import Logits
from edge_decode.manifest import GraphEntry
from edge_decode.session import Session
from edge_export.errors import ExportError
from edge_export.source import Source

_MAX_TOKENS = 600
_SINGLE_STEPS = 4

# The least top-1 agreement and the most KL divergence. They catch a wrong graph or a model that
# quantizes badly, and leave room for near ties, which any rounding flips.
_LIMITS = {"fp32": (0.97, 0.001), "fp16": (0.95, 0.005), "int8": (0.8, 0.05), "int4": (0.4, 0.8)}


@dataclass(frozen=True)
class Reference:
    tokens: list[int]
    logits: Logits
    """[tokens, width]: the torch model's, after each token."""


@dataclass(frozen=True)
class Agreement:
    top1: float
    kl: float
    positions: int


def reference(source: Source) -> Reference:
    text = files("edge_export").joinpath("check_text.txt").read_text(encoding="utf-8")
    tokens = source.tokenizer.encode(text)[: min(_MAX_TOKENS, source.context)]
    rows = source.model.get_input_embeddings().num_embeddings
    if len(source.tokenizer) > rows or len(tokens) < 4 * _SINGLE_STEPS:
        raise ExportError(
            f"{source.name}: the tokenizer, of {len(source.tokenizer)} tokens, does not fit the "
            f"model, of {rows}. Use the tokenizer that the model was trained with."
        )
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
        actual = _replay(Session(replace(bundle, manifest=alone), "cpu"), expected.tokens)
    except EdgeDecodeError as error:
        raise ExportError(
            f"{model}: its graph does not run ({error.__cause__ or error}). Upgrade ONNX Runtime, "
            "or choose another model."
        ) from error
    agreement = compare(expected.logits, actual)
    least_top1, most_kl = _LIMITS[graph.precision]
    if not (agreement.top1 >= least_top1 and agreement.kl <= most_kl):  # NaN fails too
        remedy = "Choose another model" if graph.precision == "fp32" else "Try a higher precision"
        raise ExportError(
            f"{model}: the {graph.precision} graph has parted from the PyTorch model: top-1 "
            f"agreement {agreement.top1:.1%} (at least {least_top1:.0%} wanted), KL divergence "
            f"{agreement.kl:.2g} (at most {most_kl} wanted). {remedy}."
        )
    return agreement


def compare(expected: Logits, actual: Logits) -> Agreement:
    total = 0.0
    for rows in zip(expected, actual, strict=True):
        p, q = (torch.from_numpy(row).double().log_softmax(0) for row in rows)
        total += float((p.exp() * (p - q)).sum())
    top1 = float(np.mean(expected.argmax(axis=1) == actual.argmax(axis=1)))
    return Agreement(top1, total / len(expected), len(expected))


def _replay(session: Session, tokens: list[int]) -> Logits:
    """Every way to use the cache: a prompt, a trim, single steps, and several tokens on a past."""
    half = len(tokens) // 2
    rows = [session.score(tokens[:half])[:-_SINGLE_STEPS]]
    session.trim(half - _SINGLE_STEPS)
    rows += [session.forward([token])[None].copy() for token in tokens[session.length : half]]
    rows.append(session.score(tokens[half:]))
    return np.concatenate(rows)
