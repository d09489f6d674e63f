"""Turns a Hugging Face model into a bundle.

`pipeline.py` exports a PyTorch checkpoint, with the help of these folders:

    checkpoint/    loads the config, the weights, the tokenizer and any adapter
    families/      reads each model family into one description of a decoder
    quantization/  turns float weights into integers
    graph/         writes the ONNX graph for each provider and precision
    bundle/        writes the other files and the encoder, and moves the finished bundle into place

`onnx_import/` makes a bundle of a model that is ONNX already. It must work without the [export]
extra, so the two pipelines are imported only when they run.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from edge_decode.bundle.reader import ENCODER, ENCODER_GRAPH, TUNING_FILE
from edge_export.bundle.encoder import DEFAULT_ENCODER, EncoderFiles, fetch_encoder
from edge_export.bundle.staging import stage_bundle
from edge_export.errors import ExportError
from edge_export.onnx_import.folder import find_onnx
from edge_export.options import ExportOptions
from edge_export.quiet import quiet_stage
from edge_export.report import ExportReport

__all__ = ["ExportError", "ExportOptions", "ExportReport", "export_bundle"]

_REQUIRED_MODULES = ("torch", "transformers", "onnx", "onnx_ir", "onnxruntime")


def export_bundle(
    model: str,
    output: Path,
    options: ExportOptions | None = None,
    progress: Callable[[str], None] | None = None,
    finish: Callable[[Path], None] | None = None,
) -> ExportReport:
    """Exports `model`, a name on the Hugging Face Hub or a folder, as the bundle `output`.

    A LoRA adapter is merged into its base model. A folder that holds ONNX in place of PyTorch
    weights, or one .onnx file, needs no PyTorch. `progress` is called with a line of text at each
    stage, and with a progress bar at each layer. `finish` is called with the new bundle's folder,
    and may add files to it before it replaces `output`. If anything fails, `output` is left
    unchanged.
    """
    onnx_folder = find_onnx(Path(model))
    if onnx_folder is None:
        _require_export_extra(str(model))
    options, progress = options or ExportOptions(), progress or (lambda stage: None)
    encoder, encoder_error = _resolve_encoder(str(options.encoder), progress)
    with stage_bundle(Path(output), discard=() if encoder_error else (ENCODER,)) as folder:
        if onnx_folder is None:
            with quiet_stage("Loading PyTorch", progress):
                from edge_export.pipeline import export_checkpoint
            report = export_checkpoint(str(model), folder, options, progress)
        else:
            from edge_export.onnx_import.pipeline import import_onnx

            report = import_onnx(onnx_folder, folder, options, progress)
        if (tuning := Path(model, TUNING_FILE)).is_file():  # an adapter that `tune` saved
            shutil.copyfile(tuning, folder / TUNING_FILE)
        if encoder is not None:
            encoder.write(folder)  # after the manifest, which then lists it among the added files
        if finish is not None:
            finish(folder)
    return replace(
        report,
        encoder=None if encoder is None else encoder.name,
        encoder_error=encoder_error,
        kept_encoder=encoder is None and Path(output, ENCODER_GRAPH).exists(),
    )


def _resolve_encoder(
    choice: str, progress: Callable[[str], None]
) -> tuple[EncoderFiles | None, str | None]:
    """Returns the encoder to include, if any, and why the default one cannot be had, if so."""
    if choice == "none":
        return None, None
    source = DEFAULT_ENCODER if choice == "default" else choice
    progress(f"Loading the encoder {source}")
    try:
        return fetch_encoder(source), None
    except ExportError as error:
        if choice != "default":
            raise
        return None, str(error)


def _require_export_extra(model: str) -> None:
    """Checks that the libraries are installed, without the seconds that importing them takes."""
    missing = [name for name in _REQUIRED_MODULES if find_spec(name) is None]
    if missing:
        extras = "export,cpu" if "onnxruntime" in missing else "export"
        raise ExportError(
            f"{model}: is not an ONNX file or folder, and exporting a PyTorch model needs "
            f"libraries that are not installed ({', '.join(missing)}). Install "
            f"edge-decode[{extras}], export on another machine and copy the bundle here, or give "
            "the path of an .onnx file."
        )
