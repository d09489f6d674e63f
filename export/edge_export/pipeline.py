"""Exports a PyTorch checkpoint: load it, write a graph for each provider, validate the graphs."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from edge_decode.bundle.manifest import GraphEntry, Manifest
from edge_decode.bundle.reader import Bundle
from edge_devices.machine import MIN_ONNXRUNTIME
from edge_export.bundle.files import GRAPHS_FOLDER, describe_files, make_profile_entry
from edge_export.checkpoint.loader import Checkpoint, load_checkpoint, save_tokenizer
from edge_export.families import find_untuned_reason
from edge_export.graph.blockwise import BlockwiseDecoder
from edge_export.graph.builder import save_model
from edge_export.graph.int8 import Int8Decoder
from edge_export.graph.plain import build_plain_graph, trace_with_optimum
from edge_export.graph.tensorrt import TensorRTDecoder, check_tensorrt_support
from edge_export.options import ExportOptions
from edge_export.quantization.smoothing import Activations, collect_activations, smooth_channels
from edge_export.quiet import quiet_stage
from edge_export.report import ExportReport, check_memory_fit
from edge_export.validation import check_float16_range, compute_reference, validate_graph


def export_checkpoint(
    model: str, folder: Path, options: ExportOptions, progress: Callable[[str], None]
) -> ExportReport:
    """Writes the bundle of `model` into the empty `folder`."""
    profile, precisions = options.profile, options.resolve_precisions()
    with quiet_stage(f"Loading {model}", progress):
        checkpoint = load_checkpoint(model, profile.context)
        if "tensorrt" in precisions:
            check_tensorrt_support(checkpoint, profile.precision)
        tokens = save_tokenizer(checkpoint, folder)
        expected = compute_reference(checkpoint, tokens)  # before smoothing changes the weights
        if "cuda" in precisions and profile.precision != "fp32":
            check_float16_range(checkpoint, tokens)

    with quiet_stage(f"Writing the {profile.precision} graph", progress):
        untuned_reason = find_untuned_reason(checkpoint.model, checkpoint.context)
        (folder / GRAPHS_FOLDER).mkdir()
        write = _write_tuned if untuned_reason is None else _write_plain
        graphs = write(checkpoint, folder, precisions)
        Manifest(
            model=checkpoint.name,
            architecture=checkpoint.model.config.model_type,
            context=checkpoint.context,
            logits_width=expected.logits.shape[1],
            graphs=graphs,
            files=describe_files(folder),
            profile=make_profile_entry(profile),
        ).write(folder)

    with quiet_stage("Comparing it with PyTorch", progress):
        bundle = Bundle.open(folder)
        distinct = {graph.path: graph for graph in graphs}.values()
        checked = {graph: validate_graph(bundle, graph, expected) for graph in distinct}
    agreements = [each for graph, each in checked.items() if graph.precision == profile.precision]
    return ExportReport(
        model=checkpoint.name,
        precision=profile.precision,
        devices=options.providers,
        top1_agreement=min(agreement.top1 for agreement in agreements),
        kl_divergence=max(0.0, *(agreement.kl for agreement in agreements)),
        positions=agreements[0].positions,
        untuned_reason=untuned_reason,
        memory=check_memory_fit(bundle, profile),
    )


@contextmanager
def _single_thread() -> Iterator[None]:
    """Runs PyTorch on one thread, so that an export gives the same bytes on any number of cores.

    Splitting a sum across threads changes its last bits.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_single_thread()
def _write_tuned(
    checkpoint: Checkpoint, folder: Path, precisions: dict[str, str]
) -> tuple[GraphEntry, ...]:
    """Writes a tuned graph for each provider in `precisions`. Changes the model's weights."""
    activations = {} if set(precisions.values()) == {"fp32"} else collect_activations(checkpoint)
    head_scales = smooth_channels(checkpoint.model, activations) if activations else None
    graphs = []
    for provider, precision in precisions.items():
        decoder = _choose_decoder(checkpoint, activations, provider, precision)
        graphs.append(_make_entry(provider, decoder.interface, precision, f"decoder-{provider}"))
        save_model(decoder.build(head_scales), folder / graphs[-1].path)
    return tuple(graphs)


def _choose_decoder(
    checkpoint: Checkpoint, activations: Activations, provider: str, precision: str
) -> Int8Decoder | BlockwiseDecoder | TensorRTDecoder:
    if provider == "tensorrt":
        return TensorRTDecoder(checkpoint)
    if (precision, provider) == ("int8", "cpu"):
        return Int8Decoder(checkpoint, activations)
    return BlockwiseDecoder(checkpoint, precision, provider)


def _write_plain(
    checkpoint: Checkpoint, folder: Path, precisions: dict[str, str]
) -> tuple[GraphEntry, ...]:
    """Writes optimum's graph once for each precision. Providers of one precision share the file."""
    graphs = tuple(
        _make_entry(
            provider, "plain", precision, "decoder-fp16" if precision == "fp16" else "decoder"
        )
        for provider, precision in precisions.items()
    )
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        traced = trace_with_optimum(checkpoint, Path(scratch))
        for path, precision in {graph.path: graph.precision for graph in graphs}.items():
            save_model(build_plain_graph(checkpoint, traced, precision), folder / path)
    return graphs


def _make_entry(provider: str, interface: str, precision: str, name: str) -> GraphEntry:
    path = f"{GRAPHS_FOLDER}/{name}.onnx"
    return GraphEntry("decoder", provider, interface, precision, path, MIN_ONNXRUNTIME)
