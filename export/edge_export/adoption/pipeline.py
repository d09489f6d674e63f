"""The stages of adopting a graph, in order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from edge_automata import Vocabulary
from edge_decode.bundle import Bundle
from edge_decode.manifest import GraphEntry, Manifest
from edge_export.adoption import traits
from edge_export.adoption.folder import OnnxFolder
from edge_export.adoption.proto import read_model
from edge_export.adoption.releases import required_release
from edge_export.adoption.report import AdoptionReport
from edge_export.adoption.rewiring import rewire
from edge_export.adoption.signature import read_signature
from edge_export.adoption.suiting import (
    settle_context,
    settle_precision,
    settle_providers,
    without_cuda_graphs,
)
from edge_export.adoption.tokenizer import write_tokenizer
from edge_export.adoption.trial import Failed, Trial, try_graph
from edge_export.adoption.weights import save
from edge_export.errors import ExportError
from edge_export.fitting import fits, profile_entry
from edge_export.layout import GRAPHS, describe_files
from edge_export.options import ExportOptions
from edge_export.report import ExportReport

_PATH = f"{GRAPHS}/decoder.onnx"
_UNTUNED = {
    "plain": "its attention is not GroupQueryAttention, so each pass copies the cache",
    "stepwise": "each pass copies the cache, and can add only one token to it",
}
_SUSPECT_LOSS = 2 / 3  # of chance


def adopt(
    source: OnnxFolder, folder: Path, options: ExportOptions, tell: Callable[[str], None]
) -> ExportReport:
    tell(f"Reading {source.graph}")
    model = read_model(source.graph)
    signature = read_signature(model.graph, source)
    precision = settle_precision(model.graph, source, options)
    providers = settle_providers(model.graph, signature, source, options)
    context = settle_context(model.graph, source, options.profile)
    vocabulary = write_tokenizer(source, folder, signature.width)

    tell("Writing the graph")
    interface = rewire(model.graph, signature)
    release = required_release(model, source.graph)
    rescales = traits.rescales_passes(model.graph)
    if rescales and interface == "plain" and "use_cache_branch" in signature.inputs:
        interface = "stepwise"  # it may have lost its mask, and a trial could not tell
    is_recordable = traits.is_recordable(model.graph)
    profile = options.profile if is_recordable else without_cuda_graphs(options.profile)
    (folder / GRAPHS).mkdir()
    save(model, source.graph, folder / _PATH)
    del model  # its weights are about to be loaded again

    tell("Trying the graph")
    manifest = Manifest(
        model=source.name,
        architecture=source.settings.architecture,
        context=context,
        logits_width=signature.width,
        graphs=tuple(
            GraphEntry("decoder", provider, interface, precision, _PATH, release)
            for provider in providers
        ),
        files=describe_files(folder),
        profile=profile_entry(profile),
    )
    try:
        bundle, trial = _first_that_works(manifest, folder, vocabulary, rescales)
    except Failed as error:
        cause = str(error).replace(str(folder / _PATH), source.graph.name)
        raise ExportError(f"{source.graph}: the graph {cause}") from error
    return AdoptionReport(
        model=source.name,
        precision=precision,
        devices=providers,
        top1_agreement=trial.agreement.top1,
        kl_divergence=max(0.0, trial.agreement.kl),
        positions=trial.agreement.positions,
        untuned_reason=_UNTUNED.get(bundle.manifest.graphs[0].interface),
        memory=fits(bundle, profile),
        graph=source.graph.name,
        context=context,
        loss=trial.loss,
        chance=trial.chance,
        warnings=tuple(_warnings(folder, trial, rescales, profile != options.profile)),
    )


def _first_that_works(
    manifest: Manifest, folder: Path, vocabulary: Vocabulary, rescales: bool
) -> tuple[Bundle, Trial]:
    """Older exporters traced the cache with one new token, and lost the mask between several."""
    manifest.write(folder)
    bundle = Bundle.open(folder)
    try:
        return bundle, try_graph(bundle, vocabulary, rescales)
    except Failed:
        if manifest.graphs[0].interface != "plain":
            raise
    graphs = tuple(replace(graph, interface="stepwise") for graph in manifest.graphs)
    return _first_that_works(replace(manifest, graphs=graphs), folder, vocabulary, rescales)


def _warnings(folder: Path, trial: Trial, rescales: bool, lost_cuda_graphs: bool) -> Iterator[str]:
    if trial.loss > _SUSPECT_LOSS * trial.chance:
        yield (
            "it predicts English little better than chance. Check that tokenizer.json is this "
            "model's own."
        )
    if not (folder / "chat_template.jinja").exists():
        yield "it has no chat template, so a prompt is given to it as plain text."
    if rescales:
        yield (
            "it rounds all the tokens of a pass with one scale, so drafts and cached prefixes can "
            "change an answer. A graph with MatMulNBits, or an export from PyTorch, is more exact."
        )
    if lost_cuda_graphs:
        yield "its passes cannot be recorded, so the bundle's profile leaves CUDA graphs off."
