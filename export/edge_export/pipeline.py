"""Exports a PyTorch checkpoint: load it, write a graph for each provider, validate the graphs."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import torch
from tqdm import tqdm

from edge_decode.bundle.manifest import GraphEntry, Manifest
from edge_decode.bundle.reader import Bundle
from edge_devices.machine import MIN_ONNXRUNTIME
from edge_export.bundle.files import GRAPHS_FOLDER, describe_files, make_profile_entry
from edge_export.checkpoint.loader import (
    Checkpoint,
    load_model,
    load_own_tokenizer,
    open_checkpoint,
    save_tokenizer,
)
from edge_export.families import get_family
from edge_export.families.decoder import Decoder
from edge_export.graph.blockwise import BlockwiseDecoder
from edge_export.graph.int8 import Int8Decoder
from edge_export.graph.plain import require_optimum, trace_with_optimum, write_plain_graph
from edge_export.graph.tensorrt import TensorRTDecoder, check_tensorrt_support
from edge_export.options import ExportOptions
from edge_export.quantization.smoothing import (
    collect_activations,
    read_calibration_text,
    smooth_decoder,
)
from edge_export.quiet import quiet_stage
from edge_export.report import ExportReport, check_memory_fit
from edge_export.validation import ReferenceLogits, compute_reference, validate_graph

Progress = Callable[[str], None]

_BAR_FORMAT = "{desc} |{bar:12}| layer {n} of {total}, {remaining} left"


def export_checkpoint(
    model: str, folder: Path, options: ExportOptions, progress: Progress
) -> ExportReport:
    """Writes the bundle of `model` into the empty `folder`."""
    profile, precisions = options.profile, options.resolve_precisions()
    with quiet_stage(f"Loading {model}", progress):
        checkpoint = open_checkpoint(model, profile.context)
        if "tensorrt" in precisions:
            check_tensorrt_support(checkpoint, profile.precision)
        if checkpoint.untuned_reason is not None:
            require_optimum(checkpoint)

    with tempfile.TemporaryFile(dir=folder) as scratch:  # the system's /tmp may be memory
        graphs, expected = _write_files(checkpoint, folder, options, scratch, progress)
        with quiet_stage("Comparing it with PyTorch", progress):
            Manifest(
                model=checkpoint.name,
                architecture=checkpoint.config.model_type,
                context=checkpoint.context,
                logits_width=expected.logits.width,
                graphs=graphs,
                files=describe_files(folder),
                profile=make_profile_entry(profile),
            ).write(folder)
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
        untuned_reason=checkpoint.untuned_reason,
        memory=check_memory_fit(bundle, profile),
    )


def _write_files(
    checkpoint: Checkpoint,
    folder: Path,
    options: ExportOptions,
    scratch: IO[bytes],
    progress: Progress,
) -> tuple[tuple[GraphEntry, ...], ReferenceLogits]:
    """Writes the tokenizer and the graphs. The weights are in memory only during this call."""
    name, precisions = checkpoint.name, options.resolve_precisions()
    with ExitStack() as loaded:
        with quiet_stage(f"Loading the weights of {name}", progress):
            tokenizer = load_own_tokenizer(checkpoint)
            model = loaded.enter_context(load_model(checkpoint))
            rows = len(model.get_input_embeddings().weight)
            tokens = save_tokenizer(checkpoint, tokenizer, rows, folder)
        with quiet_stage("Running it in PyTorch", progress):
            needs_float16 = precisions.get("cuda", "fp32") != "fp32"
            expected = compute_reference(name, model, tokens, scratch, needs_float16)
        (folder / GRAPHS_FOLDER).mkdir()
        if checkpoint.untuned_reason is not None:
            with quiet_stage(f"Writing the {options.precision} graph", progress):
                return _write_plain(checkpoint, model, folder, precisions), expected
        with _single_thread(), quiet_stage("Calibrating", progress):
            read_decoder = get_family(checkpoint.config.model_type).read_decoder
            assert read_decoder is not None
            decoder = read_decoder(model, checkpoint.context)
            if set(precisions.values()) != {"fp32"}:
                tokens = tokenizer.encode(read_calibration_text())[: checkpoint.context]
                decoder = smooth_decoder(decoder, collect_activations(model, tokens, scratch))
        with _single_thread():
            graphs = [_write_tuned(decoder, folder, *each, progress) for each in precisions.items()]
        return tuple(graphs), expected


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


def _write_tuned(
    decoder: Decoder, folder: Path, provider: str, precision: str, progress: Progress
) -> GraphEntry:
    stage, path = f"Writing the {precision} graph for {provider}", _make_path(f"decoder-{provider}")
    progress(stage)
    writer: Int8Decoder | BlockwiseDecoder | TensorRTDecoder
    if provider == "tensorrt":
        writer = TensorRTDecoder(decoder, folder / path)
    elif (precision, provider) == ("int8", "cpu"):
        writer = Int8Decoder(decoder, folder / path)
    else:
        writer = BlockwiseDecoder(decoder, folder / path, precision, provider)
    start = time.monotonic()

    def show_bar(done: int) -> None:
        total, elapsed = decoder.layer_count, time.monotonic() - start
        bar = tqdm.format_meter(
            done, total, elapsed, prefix=stage, ascii=True, bar_format=_BAR_FORMAT
        )
        progress(bar)

    writer.write(show_bar)
    return GraphEntry("decoder", provider, writer.interface, precision, path, MIN_ONNXRUNTIME)


def _write_plain(
    checkpoint: Checkpoint, model: Any, folder: Path, precisions: dict[str, str]
) -> tuple[GraphEntry, ...]:
    """Writes optimum's graph once for each precision. Providers of one precision share the file."""
    paths = {
        precision: _make_path("decoder-fp16" if precision == "fp16" else "decoder")
        for precision in precisions.values()
    }
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        traced = trace_with_optimum(checkpoint, model, Path(scratch))
        for precision, path in paths.items():
            write_plain_graph(checkpoint, traced, precision, folder / path)
    return tuple(
        GraphEntry("decoder", provider, "plain", precision, paths[precision], MIN_ONNXRUNTIME)
        for provider, precision in precisions.items()
    )


def _make_path(name: str) -> str:
    return f"{GRAPHS_FOLDER}/{name}.onnx"
