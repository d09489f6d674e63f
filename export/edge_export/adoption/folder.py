"""Finds the ONNX graph that a path means, and the folder with its tokenizer and settings."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge_export.adoption.settings import GENAI_CONFIG, Settings, read_model_settings
from edge_export.errors import ExportError

_TORCH_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_USUAL_NAMES = ("model.onnx", "decoder_model_merged.onnx")
_MOST_LISTED = 12


@dataclass(frozen=True)
class OnnxFolder:
    root: Path
    """Holds the tokenizer and the settings."""
    graph: Path
    settings: Settings

    @property
    def name(self) -> str:
        return self.root.resolve().name


def find_onnx(model: Path) -> OnnxFolder | None:
    """None where `model` is for PyTorch to load. Links are not resolved: in the Hugging Face cache
    every file is one, and has its name and its neighbours only where the link is.
    """
    if not os.path.isdir(model):  # noqa: PTH112 (Path.is_dir raises on some names)
        return _named_graph(model) if _is_graph(model) else None
    if any(any(model.glob(pattern)) for pattern in _TORCH_WEIGHTS):
        return None
    graphs = _graphs_in(model) or _graphs_in(model / "onnx")
    if not graphs and not os.path.lexists(model / GENAI_CONFIG):
        _refuse_collection(model)
        return None
    root = _root(model)
    settings = read_model_settings(root)
    graph = _usual(model, graphs) if settings.graph is None else root / settings.graph
    return OnnxFolder(root, graph, settings)


def _named_graph(graph: Path) -> OnnxFolder | None:
    if not os.path.lexists(graph) and not graph.parent.is_dir():
        return None  # a name on the Hub may end in .onnx too
    root = _root(graph.parent)
    return OnnxFolder(root, graph, read_model_settings(root))


def _is_graph(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and not path.name.startswith(".")


def _graphs_in(folder: Path) -> list[Path]:
    return sorted(filter(_is_graph, folder.glob("*")))


def _root(folder: Path) -> Path:
    """On the Hub, graphs lie in `onnx/`, and the rest one level up."""
    whole = Path(os.path.abspath(folder))  # noqa: PTH100 (resolve would follow links)
    is_complete = os.path.lexists(folder / "tokenizer.json")
    return whole.parent if whole.name == "onnx" and not is_complete else folder


def _usual(folder: Path, graphs: list[Path]) -> Path:
    usual = [graph for name in _USUAL_NAMES for graph in graphs if graph.name == name]
    if not usual and len(graphs) > 1:
        raise ExportError(
            f"{folder}: holds several graphs ({_listed(folder, graphs)}). Give the path of one."
        )
    return (usual or graphs or [folder / _USUAL_NAMES[0]])[0]


def _refuse_collection(folder: Path) -> None:
    """onnxruntime-genai's models on the Hub have a folder for each device and precision."""
    found = sorted(
        path.parent for up in ("*", "*/*") for path in folder.glob(f"{up}/{GENAI_CONFIG}")
    )
    if found:
        raise ExportError(
            f"{folder}: holds its models in folders ({_listed(folder, found)}). Give one of those."
        )


def _listed(folder: Path, paths: list[Path]) -> str:
    names = [path.relative_to(folder).as_posix() for path in paths[:_MOST_LISTED]]
    return ", ".join(names) + (", ..." if len(paths) > _MOST_LISTED else "")
