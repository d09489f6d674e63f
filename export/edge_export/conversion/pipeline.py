"""The stages of an export, in order."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from edge_decode.bundle import Bundle
from edge_decode.manifest import GraphEntry, Manifest
from edge_export.bundling.fitting import fits, profile_entry
from edge_export.bundling.layout import GRAPHS, describe_files
from edge_export.conversion.check import check, reference
from edge_export.conversion.graphs.blockwise import BlockwiseDecoder
from edge_export.conversion.graphs.decoder import obstacle
from edge_export.conversion.graphs.integer import IntegerDecoder
from edge_export.conversion.graphs.plain import plain_graph, trace
from edge_export.conversion.graphs.standard import StandardDecoder, require_support
from edge_export.conversion.graphs.tape import save
from edge_export.conversion.halves import require_half_range
from edge_export.conversion.quiet import quietly
from edge_export.conversion.source import Source, load_source, write_tokenizer
from edge_export.conversion.weights.balance import balance
from edge_export.conversion.weights.calibration import Samples, observe
from edge_export.options import ExportOptions
from edge_export.report import ExportReport

_MIN_ONNXRUNTIME = "1.23"

_Precisions = dict[str, str]
"""By provider."""


def build_bundle(
    model: str, folder: Path, options: ExportOptions, tell: Callable[[str], None]
) -> ExportReport:
    profile, wanted = options.profile, options.precisions()
    with quietly(f"Loading {model}", tell):
        source = load_source(model, profile.context)
        if "tensorrt" in wanted:
            require_support(source, profile.precision)
        tokens = write_tokenizer(source, folder)
        expected = reference(source, tokens)  # first: writing a graph alters the model
        if "cuda" in wanted and profile.precision != "fp32":
            require_half_range(source, tokens)

    with quietly(f"Writing the {profile.precision} graph", tell):
        untuned_reason = obstacle(source)
        (folder / GRAPHS).mkdir()
        write = _write_tuned if untuned_reason is None else _write_plain
        graphs = write(source, folder, wanted)
        Manifest(
            model=source.name,
            architecture=source.model.config.model_type,
            context=source.context,
            logits_width=expected.logits.shape[1],
            graphs=graphs,
            files=describe_files(folder),
            profile=profile_entry(profile),
        ).write(folder)

    with quietly("Comparing it with PyTorch", tell):
        bundle = Bundle.open(folder)
        distinct = {graph.path: graph for graph in graphs}.values()
        checked = {graph: check(bundle, graph, expected) for graph in distinct}
    found = [each for graph, each in checked.items() if graph.precision == profile.precision]
    return ExportReport(
        model=source.name,
        precision=profile.precision,
        devices=options.providers,
        top1_agreement=min(agreement.top1 for agreement in found),
        kl_divergence=max(0.0, *(agreement.kl for agreement in found)),
        positions=found[0].positions,
        untuned_reason=untuned_reason,
        memory=fits(bundle, profile),
    )


@contextmanager
def _one_thread() -> Iterator[None]:
    """For the same bytes on any number of cores: threads that share a sum change its last bits."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def _write_tuned(source: Source, folder: Path, wanted: _Precisions) -> tuple[GraphEntry, ...]:
    samples = {} if set(wanted.values()) == {"fp32"} else observe(source)
    grown = balance(source.model, samples) if samples else None
    graphs = []
    for provider, precision in wanted.items():
        decoder = _decoder(source, samples, provider, precision)
        graphs.append(_entry(provider, decoder.interface, precision, f"decoder-{provider}"))
        save(decoder.write(grown), folder / graphs[-1].path)
    return tuple(graphs)


def _decoder(
    source: Source, samples: Samples, provider: str, precision: str
) -> IntegerDecoder | BlockwiseDecoder | StandardDecoder:
    if provider == "tensorrt":
        return StandardDecoder(source)
    if (precision, provider) == ("int8", "cpu"):
        return IntegerDecoder(source, samples)
    return BlockwiseDecoder(source, precision, provider)


def _write_plain(source: Source, folder: Path, wanted: _Precisions) -> tuple[GraphEntry, ...]:
    """One graph serves all the providers of its precision."""
    graphs = tuple(
        _entry(provider, "plain", precision, "decoder-fp16" if precision == "fp16" else "decoder")
        for provider, precision in wanted.items()
    )
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        traced = trace(source, Path(scratch))
        for path, precision in {graph.path: graph.precision for graph in graphs}.items():
            save(plain_graph(source, traced, precision), folder / path)
    return graphs


def _entry(provider: str, interface: str, precision: str, name: str) -> GraphEntry:
    path = f"{GRAPHS}/{name}.onnx"
    return GraphEntry("decoder", provider, interface, precision, path, _MIN_ONNXRUNTIME)
