"""Turns a Hugging Face model into a bundle. torch is imported only once an export needs it."""

from collections.abc import Callable
from pathlib import Path

from edge_export.adoption.folder import find_onnx
from edge_export.bundling.staging import staged
from edge_export.conversion.quiet import quietly
from edge_export.conversion.requirements import require_extra
from edge_export.errors import ExportError
from edge_export.options import ExportOptions
from edge_export.report import ExportReport

__all__ = ["ExportError", "ExportOptions", "ExportReport", "export_bundle"]


def export_bundle(
    model: str,
    output: Path,
    options: ExportOptions | None = None,
    progress: Callable[[str], None] | None = None,
    finish: Callable[[Path], None] | None = None,
) -> ExportReport:
    """Export `model`, a name on the Hugging Face Hub or a folder, as the bundle `output`.

    A folder that holds ONNX in place of PyTorch weights, or one .onnx file, needs no PyTorch.
    `progress` is told of each stage as it starts. `finish` may add to the new bundle, before that
    takes the place of `output`. If anything fails, `output` stays as it was.
    """
    ready = find_onnx(Path(model))
    if ready is None:
        require_extra(str(model))
    options, tell = options or ExportOptions(), progress or (lambda stage: None)
    with staged(Path(output)) as folder:
        if ready is None:
            with quietly("Loading PyTorch", tell):
                from edge_export.conversion.pipeline import build_bundle
            report = build_bundle(str(model), folder, options, tell)
        else:
            from edge_export.adoption.pipeline import adopt

            report = adopt(ready, folder, options, tell)
        if finish is not None:
            finish(folder)
    return report
