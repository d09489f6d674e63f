"""Finds the ONNX graph that a path refers to, and the folder with its tokenizer and settings."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge_export.errors import ExportError
from edge_export.onnx_import.settings import GENAI_CONFIG, ModelSettings, read_model_settings

_TORCH_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_DEFAULT_NAMES = ("model.onnx", "decoder_model_merged.onnx")
_MAX_LISTED = 12


@dataclass(frozen=True)
class OnnxFolder:
    root: Path
    """The folder that holds the tokenizer and the settings."""
    graph: Path
    settings: ModelSettings

    @property
    def name(self) -> str:
        return self.root.resolve().name


def find_onnx(model: Path) -> OnnxFolder | None:
    """Returns the ONNX model at a file or folder path, or None if PyTorch should load `model`.

    Symlinks are not resolved. In the Hugging Face cache every file is one, and only the link has
    the file's name and lies next to the model's other files.
    """
    if not os.path.isdir(model):  # noqa: PTH112 (Path.is_dir raises on some names)
        return _open_graph_path(model) if _is_graph(model) else None
    if any(any(model.glob(pattern)) for pattern in _TORCH_WEIGHTS):
        return None
    graphs = _list_graphs(model) or _list_graphs(model / "onnx")
    if not graphs and not os.path.lexists(model / GENAI_CONFIG):
        _refuse_collection(model)
        return None
    root = _find_root(model)
    settings = read_model_settings(root)
    graph = _choose_graph(model, graphs) if settings.graph is None else root / settings.graph
    return OnnxFolder(root, graph, settings)


def _open_graph_path(graph: Path) -> OnnxFolder | None:
    if not os.path.lexists(graph) and not graph.parent.is_dir():
        return None  # a name on the Hub may end in .onnx too
    root = _find_root(graph.parent)
    return OnnxFolder(root, graph, read_model_settings(root))


def _is_graph(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and not path.name.startswith(".")


def _list_graphs(folder: Path) -> list[Path]:
    return sorted(filter(_is_graph, folder.glob("*")))


def _find_root(folder: Path) -> Path:
    """Returns the folder with the tokenizer. On the Hub, that is the parent of `onnx/`."""
    absolute = Path(os.path.abspath(folder))  # noqa: PTH100 (resolve would follow links)
    is_complete = os.path.lexists(folder / "tokenizer.json")
    return absolute.parent if absolute.name == "onnx" and not is_complete else folder


def _choose_graph(folder: Path, graphs: list[Path]) -> Path:
    defaults = [graph for name in _DEFAULT_NAMES for graph in graphs if graph.name == name]
    if not defaults and len(graphs) > 1:
        raise ExportError(
            f"{folder}: holds several graphs ({_format_paths(folder, graphs)}). Give the path of "
            "one."
        )
    return (defaults or graphs or [folder / _DEFAULT_NAMES[0]])[0]


def _refuse_collection(folder: Path) -> None:
    """Raises if `folder` holds models in subfolders.

    onnxruntime-genai's repositories on the Hub have one for each device and precision.
    """
    found = sorted(
        path.parent for depth in ("*", "*/*") for path in folder.glob(f"{depth}/{GENAI_CONFIG}")
    )
    if found:
        raise ExportError(
            f"{folder}: holds its models in folders ({_format_paths(folder, found)}). Give one of "
            "those."
        )


def _format_paths(folder: Path, paths: list[Path]) -> str:
    names = [path.relative_to(folder).as_posix() for path in paths[:_MAX_LISTED]]
    return ", ".join(names) + (", ..." if len(paths) > _MAX_LISTED else "")
