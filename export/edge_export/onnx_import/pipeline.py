"""Imports an ONNX model: adapt its graph, copy it into the bundle, and give it a trial run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from edge_decode.bundle.manifest import GraphEntry, Manifest
from edge_decode.bundle.reader import Bundle
from edge_devices.profile import Profile
from edge_export.bundle.files import GRAPHS_FOLDER, describe_files, make_profile_entry
from edge_export.errors import ExportError
from edge_export.onnx_import.analysis import has_dynamic_quantization
from edge_export.onnx_import.folder import OnnxFolder
from edge_export.onnx_import.graph_file import read_model, write_model
from edge_export.onnx_import.interface import adapt_interface
from edge_export.onnx_import.portability import lower_opset, unfuse_qk_norms
from edge_export.onnx_import.signature import read_signature
from edge_export.onnx_import.target import (
    resolve_context,
    resolve_min_onnxruntime,
    resolve_precision,
    resolve_profile,
    resolve_providers,
)
from edge_export.onnx_import.tokenizer import copy_tokenizer
from edge_export.onnx_import.trial import TrialError, TrialResult, run_trial
from edge_export.options import ExportOptions
from edge_export.report import ExportReport, check_memory_fit

_GRAPH_PATH = f"{GRAPHS_FOLDER}/decoder.onnx"
_UNTUNED_REASONS = {
    "plain": "each pass copies the cache, which only GroupQueryAttention can write in place",
    "stepwise": "each pass copies the cache, and can add only one token to it",
}
_SUSPECT_LOSS = 2 / 3  # a share of the loss by chance


@dataclass(frozen=True, kw_only=True)
class OnnxImportReport(ExportReport):
    """The report on an imported graph.

    `top1_agreement` and `kl_divergence` compare several forward passes with one, not the graph with
    PyTorch.
    """

    graph: str
    context: int
    loss: float
    """The cross-entropy on an English text, in nats per token."""
    chance: float
    """The loss of a uniform distribution over the vocabulary."""
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.model}: its own {self.graph}, {self.precision}, with a context of "
            f"{self.context:,}, for {' and '.join(self.devices)}"
        ]
        if not self.tuned:
            lines.append(f"Not tuned, and so slower: {self.untuned_reason}.")
        lines += [
            f"Checked on the CPU, on {self.positions} tokens: it runs, and its logits are finite.",
            f"Several passes against one: top-1 agreement {self.top1_agreement:.1%}, KL divergence "
            f"{self.kl_divergence:.2g}",
            f"Loss on a plain text: {self.loss:.1f} nats a token; by chance, {self.chance:.1f}",
            "Not checked: that it agrees with the PyTorch model that it was made from.",
        ]
        if self.devices != ("cpu",):
            lines.append("Nor that it runs on a GPU. On the device, run `edge-decode qualify`.")
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join([*lines, *map(str, self.memory), *self.describe_encoder(), *warnings])


@dataclass(frozen=True)
class _UntestedBundle:
    """A bundle that is written, except for its manifest, and whose graph has not yet run."""

    manifest: Manifest
    profile: Profile
    tokens: list[int]
    dynamic_quantization: bool


def import_onnx(
    source: OnnxFolder, folder: Path, options: ExportOptions, progress: Callable[[str], None]
) -> ExportReport:
    """Writes the bundle of the ONNX model `source` into the empty `folder`."""
    progress(f"Copying {source.graph}")
    untested = _write_files(source, folder, options)
    progress("Trying the graph")
    try:
        bundle, trial = _try_interfaces(untested, folder)
    except TrialError as error:
        cause = str(error).replace(str(folder / _GRAPH_PATH), source.graph.name)
        raise ExportError(f"{source.graph}: the graph {cause}") from error
    graphs = bundle.manifest.graphs
    return OnnxImportReport(
        model=source.name,
        precision=graphs[0].precision,
        devices=tuple(graph.provider for graph in graphs),
        top1_agreement=trial.agreement.top1,
        kl_divergence=max(0.0, trial.agreement.kl),
        positions=trial.agreement.positions,
        untuned_reason=_UNTUNED_REASONS.get(graphs[0].interface),
        memory=check_memory_fit(bundle, untested.profile),
        graph=source.graph.name,
        context=bundle.manifest.context,
        loss=trial.loss,
        chance=trial.chance,
        warnings=tuple(_list_warnings(source, untested, trial, options)),
    )


def _write_files(source: OnnxFolder, folder: Path, options: ExportOptions) -> _UntestedBundle:
    model = read_model(source.graph)
    signature = read_signature(model.graph, source)
    precision = resolve_precision(model.graph, source, options)
    providers = resolve_providers(model.graph, signature, source, options)
    context = resolve_context(model.graph, source, options.profile)
    tokens = copy_tokenizer(source, folder, signature.width)

    unfuse_qk_norms(model.graph)
    interface = adapt_interface(model.graph, signature)
    dynamic_quantization = has_dynamic_quantization(model.graph)
    if dynamic_quantization and interface == "plain" and "use_cache_branch" in signature.inputs:
        interface = "stepwise"  # its causal mask may be missing, which no trial would show
    lower_opset(model)
    release = resolve_min_onnxruntime(model.graph, source, context)
    profile = resolve_profile(model, options.profile)
    (folder / GRAPHS_FOLDER).mkdir()
    write_model(model, source.graph, folder / _GRAPH_PATH)

    manifest = Manifest(
        model=source.name,
        architecture=source.settings.architecture,
        context=context,
        logits_width=signature.width,
        graphs=tuple(
            GraphEntry("decoder", provider, interface, precision, _GRAPH_PATH, release)
            for provider in providers
        ),
        files=describe_files(folder),
        profile=make_profile_entry(profile),
    )
    return _UntestedBundle(manifest, profile, tokens[:context], dynamic_quantization)


def _try_interfaces(untested: _UntestedBundle, folder: Path) -> tuple[Bundle, TrialResult]:
    """Writes the manifest and runs the trial. A plain graph that fails is retried as stepwise.

    Older exporters traced the cached branch with one new token, and so left out the causal mask.
    """
    manifest = untested.manifest
    manifest.write(folder)
    bundle = Bundle.open(folder)
    try:
        return bundle, run_trial(bundle, untested.tokens, untested.dynamic_quantization)
    except TrialError:
        if manifest.graphs[0].interface != "plain":
            raise
    graphs = tuple(replace(graph, interface="stepwise") for graph in manifest.graphs)
    return _try_interfaces(replace(untested, manifest=replace(manifest, graphs=graphs)), folder)


def _list_warnings(
    source: OnnxFolder, untested: _UntestedBundle, trial: TrialResult, options: ExportOptions
) -> Iterator[str]:
    if trial.loss > _SUSPECT_LOSS * trial.chance:
        yield (
            "it predicts English little better than chance. Check that tokenizer.json is this "
            "model's own."
        )
    if "chat_template.jinja" not in untested.manifest.files:
        yield "it has no chat template, so a prompt is given to it as plain text."
    full_context = min(filter(None, (source.settings.context, options.profile.context)))
    if source.settings.window == untested.manifest.context < full_context:
        yield (
            "its context ends with its sliding window, since nothing shows that the graph applies "
            "one. An export from PyTorch has the model's whole context."
        )
    if untested.dynamic_quantization:
        yield (
            "it rounds all the tokens of a pass with one scale, so drafts and cached prefixes can "
            "change an answer. A graph with MatMulNBits, or an export from PyTorch, is more exact."
        )
    if untested.profile != options.profile:
        yield "its passes cannot be captured, so the bundle's profile turns CUDA graphs off."
