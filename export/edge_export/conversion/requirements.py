"""Checks that export's libraries are installed, without the seconds that importing them takes."""

from importlib.util import find_spec

from edge_export.errors import ExportError

_EXTRA = ("torch", "transformers", "optimum", "onnx", "onnx_ir")


def require_extra(model: str) -> None:
    missing = [name for name in (*_EXTRA, "onnxruntime") if find_spec(name) is None]
    if missing:
        extras = "export,cpu" if "onnxruntime" in missing else "export"
        raise ExportError(
            f"{model}: is no ONNX file or folder, and to export any other model needs libraries "
            f"that are not installed ({', '.join(missing)}). Install edge-decode[{extras}], export "
            "on another machine and copy the bundle here, or give the path of an .onnx file."
        )
