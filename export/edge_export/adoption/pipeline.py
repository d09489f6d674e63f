"""The stages of adopting a graph, in order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from edge_decode.bundle import Bundle
from edge_decode.manifest import GraphEntry, Manifest
from edge_devices.profile import Profile
from edge_export.adoption import suiting, traits
from edge_export.adoption.folder import OnnxFolder
from edge_export.adoption.reading import read_model
from edge_export.adoption.releases import lower_opset, required_release
from edge_export.adoption.report import AdoptionReport
from edge_export.adoption.rewiring import rewire
from edge_export.adoption.signature import read_signature
from edge_export.adoption.tokenizer import write_tokenizer
from edge_export.adoption.trial import Failed, Trial, try_graph
from edge_export.adoption.unfusing import unfuse_norms
from edge_export.adoption.weights import save
from edge_export.bundling.fitting import fits, profile_entry
from edge_export.bundling.layout import GRAPHS, describe_files
from edge_export.errors import ExportError
from edge_export.options import ExportOptions
from edge_export.report import ExportReport

_PATH = f"{GRAPHS}/decoder.onnx"
_UNTUNED = {
    "plain": "each pass copies the cache, which only GroupQueryAttention can write in place",
    "stepwise": "each pass copies the cache, and can add only one token to it",
}
_SUSPECT_LOSS = 2 / 3  # of chance


@dataclass(frozen=True)
class _Draft:
    """A bundle's files are written, but for the manifest, and its graph is yet to be tried."""

    manifest: Manifest
    profile: Profile
    tokens: list[int]
    rescales: bool


def adopt(
    source: OnnxFolder, folder: Path, options: ExportOptions, tell: Callable[[str], None]
) -> ExportReport:
    tell(f"Copying {source.graph}")
    draft = _write(source, folder, options)
    tell("Trying the graph")
    try:
        bundle, trial = _first_that_works(draft, folder)
    except Failed as error:
        cause = str(error).replace(str(folder / _PATH), source.graph.name)
        raise ExportError(f"{source.graph}: the graph {cause}") from error
    graphs = bundle.manifest.graphs
    return AdoptionReport(
        model=source.name,
        precision=graphs[0].precision,
        devices=tuple(graph.provider for graph in graphs),
        top1_agreement=trial.agreement.top1,
        kl_divergence=max(0.0, trial.agreement.kl),
        positions=trial.agreement.positions,
        untuned_reason=_UNTUNED.get(graphs[0].interface),
        memory=fits(bundle, draft.profile),
        graph=source.graph.name,
        context=bundle.manifest.context,
        loss=trial.loss,
        chance=trial.chance,
        warnings=tuple(_warnings(source, draft, trial, options)),
    )


def _write(source: OnnxFolder, folder: Path, options: ExportOptions) -> _Draft:
    model = read_model(source.graph)
    signature = read_signature(model.graph, source)
    precision = suiting.precision(model.graph, source, options)
    providers = suiting.providers(model.graph, signature, source, options)
    context = suiting.context(model.graph, source, options.profile)
    tokens = write_tokenizer(source, folder, signature.width)

    unfuse_norms(model.graph)
    interface = rewire(model.graph, signature)
    rescales = traits.rescales_passes(model.graph)
    if rescales and interface == "plain" and "use_cache_branch" in signature.inputs:
        interface = "stepwise"  # it may have lost its mask, and a trial could not tell
    lower_opset(model)
    release = required_release(model, source.graph, context)
    profile = suiting.profile(model, options.profile)
    (folder / GRAPHS).mkdir()
    save(model, source.graph, folder / _PATH)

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
    return _Draft(manifest, profile, tokens[:context], rescales)


def _first_that_works(draft: _Draft, folder: Path) -> tuple[Bundle, Trial]:
    """Older exporters traced the cache with one new token, and lost the mask between several."""
    manifest = draft.manifest
    manifest.write(folder)
    bundle = Bundle.open(folder)
    try:
        return bundle, try_graph(bundle, draft.tokens, draft.rescales)
    except Failed:
        if manifest.graphs[0].interface != "plain":
            raise
    graphs = tuple(replace(graph, interface="stepwise") for graph in manifest.graphs)
    return _first_that_works(replace(draft, manifest=replace(manifest, graphs=graphs)), folder)


def _warnings(
    source: OnnxFolder, draft: _Draft, trial: Trial, options: ExportOptions
) -> Iterator[str]:
    if trial.loss > _SUSPECT_LOSS * trial.chance:
        yield (
            "it predicts English little better than chance. Check that tokenizer.json is this "
            "model's own."
        )
    if "chat_template.jinja" not in draft.manifest.files:
        yield "it has no chat template, so a prompt is given to it as plain text."
    whole = min(filter(None, (source.settings.context, options.profile.context)))
    if source.settings.window == draft.manifest.context < whole:
        yield (
            "its context ends with its sliding window, since nothing shows that the graph applies "
            "one. An export from PyTorch has the model's whole context."
        )
    if draft.rescales:
        yield (
            "it rounds all the tokens of a pass with one scale, so drafts and cached prefixes can "
            "change an answer. A graph with MatMulNBits, or an export from PyTorch, is more exact."
        )
    if draft.profile != options.profile:
        yield "its passes cannot be recorded, so the bundle's profile leaves CUDA graphs off."
