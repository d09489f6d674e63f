"""The stages of an export, in order."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from edge_decode.bundle import Bundle
from edge_decode.manifest import FileEntry, GraphEntry, Manifest
from edge_decode.storage.checksums import describe
from edge_export.balance import balance
from edge_export.blockwise import BlockwiseDecoder
from edge_export.calibration import observe
from edge_export.check import check, reference
from edge_export.decoder import obstacle
from edge_export.integer import IntegerDecoder
from edge_export.layout import GRAPHS
from edge_export.options import ExportOptions
from edge_export.plain import plain_graph
from edge_export.quiet import quietly
from edge_export.report import ExportReport
from edge_export.source import Source, load_source, write_tokenizer
from edge_export.tape import save

_MIN_ONNXRUNTIME = "1.23"


def build_bundle(
    model: str, folder: Path, options: ExportOptions, tell: Callable[[str], None]
) -> ExportReport:
    with quietly(f"Loading {model}", tell):
        source = load_source(model)
        write_tokenizer(source, folder)
        expected = reference(source)  # first: writing a graph alters the model

    with quietly(f"Writing the {options.precision} graph", tell):
        devices = ("cpu",) if options.device == "cpu" else (options.device, "cpu")
        untuned_reason = obstacle(source)
        (folder / GRAPHS).mkdir()
        write = _write_tuned if untuned_reason is None else _write_plain
        graphs = write(source, folder, options.precision, devices)
        Manifest(
            model=source.name,
            architecture=source.model.config.model_type,
            context=source.context,
            logits_width=expected.logits.shape[1],
            graphs=graphs,
            files=_describe_files(folder),
        ).write(folder)

    with quietly("Comparing it with PyTorch", tell):
        bundle = Bundle.open(folder)
        distinct = {graph.path: graph for graph in graphs}.values()
        found = [check(bundle, graph, expected) for graph in distinct]
    return ExportReport(
        model=source.name,
        precision=options.precision,
        devices=devices,
        top1_agreement=min(agreement.top1 for agreement in found),
        kl_divergence=max(0.0, *(agreement.kl for agreement in found)),
        positions=found[0].positions,
        untuned_reason=untuned_reason,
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
def _write_tuned(
    source: Source, folder: Path, precision: str, devices: tuple[str, ...]
) -> tuple[GraphEntry, ...]:
    samples = {} if precision == "fp32" else observe(source)
    grown = balance(source.model, samples) if samples else None
    graphs = []
    for device in devices:
        decoder = (
            IntegerDecoder(source, samples)
            if (precision, device) == ("int8", "cpu")
            else BlockwiseDecoder(source, precision, device)
        )
        graphs.append(_entry(device, decoder.interface, precision, f"decoder-{device}"))
        save(decoder.write(grown), folder / graphs[-1].path)
    return tuple(graphs)


def _write_plain(
    source: Source, folder: Path, precision: str, devices: tuple[str, ...]
) -> tuple[GraphEntry, ...]:
    """One graph serves every device: CUDA has float32 kernels for its operators."""
    graphs = tuple(_entry(device, "plain", precision, "decoder") for device in devices)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        save(plain_graph(source, precision, Path(scratch)), folder / graphs[0].path)
    return graphs


def _entry(device: str, interface: str, precision: str, name: str) -> GraphEntry:
    path = f"{GRAPHS}/{name}.onnx"
    return GraphEntry("decoder", device, interface, precision, path, _MIN_ONNXRUNTIME)


def _describe_files(folder: Path) -> dict[str, FileEntry]:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: _describe(path) for name, path in sorted(paths.items()) if path.is_file()}


def _describe(path: Path) -> FileEntry:
    with path.open("rb") as file:
        return describe(file)
