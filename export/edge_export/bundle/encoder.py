"""Gets a sentence encoder from a folder or the Hugging Face Hub, and adapts its ONNX graph.

The adapted graph is one file. Its first output is the last hidden state, [1, tokens, width]. Any
others are earlier hidden states, which tell the tagger more about each word on its own.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edge_decode.bundle.onnx_model import (
    Message,
    find_external_files,
    get_declared_shape,
    get_element_type,
    parse_model,
)
from edge_decode.bundle.reader import ENCODER, ENCODER_GRAPH, ENCODER_TOKENIZER
from edge_decode.examples.encoder import Encoder
from edge_export.errors import ExportError, summarize_error

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"

# In order of preference. The first two are int8, and right on any CPU. The files named qint8, for
# arm64 or avx512, are not: their sums can overflow on an x86 CPU without VNNI.
_GRAPH_NAMES = ("model_quantized.onnx", "model_quint8_avx2.onnx", "model.onnx")
_GRAPH_PATHS = tuple(f"{folder}{name}" for name in _GRAPH_NAMES for folder in ("onnx/", ""))
_TOKENIZER_PATH = "tokenizer.json"
_HUB_TIMEOUT_SECONDS = 5

_INPUTS = frozenset({"input_ids", "attention_mask", "token_type_ids"})
_LAST_STATE_NAMES = ("last_hidden_state", "token_embeddings")
_LAYER = re.compile(r"/encoder/layer\.(\d{1,4})/")
_HIDDEN_STATE = re.compile(
    r"/(?:embeddings|encoder/layer\.(\d{1,4})/output)/LayerNorm/"
    r"(?:Add_1|LayerNormalization)_output_0$"
)
"""What PyTorch's exporter calls the output of a BERT model's embeddings, or of one layer."""


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    """The name on the Hub, or the last part of the folder's path."""
    graph: bytes = field(repr=False)
    tokenizer: bytes = field(repr=False)

    def write(self, bundle: Path) -> None:
        (bundle / ENCODER).mkdir()
        (bundle / ENCODER_GRAPH).write_bytes(self.graph)
        (bundle / ENCODER_TOKENIZER).write_bytes(self.tokenizer)


def fetch_encoder(source: str) -> EncoderFiles:
    """Returns the files of `source`, a folder or a name on the Hub, once they have encoded a text.

    Raises ExportError if they cannot be had, or do not work.
    """
    if os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises on some names)
        name = Path(source).resolve().name
        graph, tokenizer = _read_files(source, lambda path: _find_in_folder(source, path))
    else:
        name = source
        with _open_hub(source) as download:
            graph, tokenizer = _read_files(source, download)
    graph = _adapt_graph(source, graph)
    _try_encoder(source, graph, tokenizer)
    return EncoderFiles(name, graph, tokenizer)


def _try_encoder(source: str, graph: bytes, tokenizer: bytes) -> None:
    try:
        with np.errstate(all="ignore"):
            found = Encoder(graph, tokenizer).encode("Turn on the light in the kitchen.")
    except Exception as error:  # the errors of ONNX Runtime and tokenizers share no base class
        raise ExportError(
            f"{source}: the encoder fails on a test sentence: {summarize_error(error)}. Check that "
            "its graph and its tokenizer.json belong together, or choose another encoder."
        ) from error
    if found.tokens.shape[:-1] != (len(found.offsets),) or not np.isfinite(found.sentence).all():
        raise ExportError(
            f"{source}: the encoder does not give a finite vector for each token of a test "
            "sentence. Choose another encoder."
        )


def _read_files(source: str, find: Callable[[str], Path | None]) -> tuple[bytes, bytes]:
    """Returns the preferred graph and the tokenizer. `find` gives None for a missing file."""
    tokenizer = find(_TOKENIZER_PATH)
    graph = tokenizer and next(filter(None, map(find, _GRAPH_PATHS)), None)
    if tokenizer is None or graph is None:
        missing = _TOKENIZER_PATH if tokenizer is None else "model.onnx or onnx/model.onnx"
        raise ExportError(
            f"{source}: the encoder has no {missing}. Choose one with ONNX files, or make them "
            "with `optimum-cli export onnx --task feature-extraction`."
        )
    try:
        return graph.read_bytes(), tokenizer.read_bytes()
    except OSError as error:
        raise ExportError(f"{error.filename}: cannot be read: {error.strerror}.") from error


def _find_in_folder(folder: str, path: str) -> Path | None:
    found = Path(folder, path)
    return found if os.path.isfile(found) else None  # noqa: PTH113 (Path.is_file may raise)


@contextmanager
def _open_hub(name: str) -> Iterator[Callable[[str], Path | None]]:
    """Yields a function that downloads one file of `name`, or takes it from the cache offline."""
    try:
        import huggingface_hub as hub
        from huggingface_hub.errors import EntryNotFoundError
        from huggingface_hub.utils.tqdm import (
            are_progress_bars_disabled,
            disable_progress_bars,
            enable_progress_bars,
        )
    except ImportError as error:
        raise ExportError(
            f"{name}: is not a folder, and downloading an encoder needs huggingface_hub. Install "
            "that, or give the encoder's folder."
        ) from error
    try:
        url = hub.hf_hub_url(name, _TOKENIZER_PATH)
    except ValueError as error:
        raise ExportError(
            f"{name}: the encoder is neither a folder nor a name on the Hugging Face Hub. Check "
            "its spelling."
        ) from error
    try:  # one request of our own, because a download retries for 20 seconds or more
        is_online = hub.get_session().head(url, timeout=_HUB_TIMEOUT_SECONDS).status_code < 500
    except Exception:  # the HTTP client, and so its errors, depend on the release
        is_online = False

    def download(path: str) -> Path | None:
        try:
            return Path(hub.hf_hub_download(name, path, local_files_only=not is_online))
        except EntryNotFoundError as error:
            if not is_online and path in (_TOKENIZER_PATH, _GRAPH_PATHS[-1]):
                raise ExportError(
                    f"{name}: the Hugging Face Hub cannot be reached, and the encoder is not in "
                    "its local cache. Export with a network, or give the encoder's folder."
                ) from error
            if path == _TOKENIZER_PATH:
                raise ExportError(
                    f"{name}: is not a folder, and the Hugging Face Hub gives no {path} for it. "
                    "Check the encoder's name."
                ) from error
            return None
        except Exception as error:
            raise ExportError(
                f"{name}: the encoder cannot be downloaded: {summarize_error(error)}. Check its "
                "name and your access to it, or give its folder."
            ) from error

    had_progress_bars = not are_progress_bars_disabled()
    if had_progress_bars and hub.constants.HF_HUB_DISABLE_PROGRESS_BARS is None:
        disable_progress_bars()
    try:
        yield download
    finally:
        if had_progress_bars:
            enable_progress_bars()


def _adapt_graph(source: str, content: bytes) -> bytes:
    """Checks the graph's inputs, and replaces its outputs with the hidden states."""
    try:
        model = parse_model(content)
    except ValueError:
        model = None
    if model is None or not model.graph.node:
        raise ExportError(
            f"{source}: the encoder's .onnx file is not an ONNX graph, or is truncated. Download "
            "it again; in a Git clone, run `git lfs pull`."
        )
    if find_external_files(content):
        raise ExportError(
            f"{source}: the encoder keeps its weights outside its .onnx file. Save it as one file, "
            "or choose a smaller encoder."
        )
    graph = model.graph
    inputs = {value.name for value in graph.input} - {each.name for each in graph.initializer}
    if "input_ids" not in inputs or not inputs <= _INPUTS:
        raise ExportError(
            f"{source}: the graph takes {', '.join(sorted(inputs)[:6]) or 'no input'}, and an "
            "encoder takes input_ids, with at most attention_mask and token_type_ids. Choose a "
            "sentence encoder."
        )
    last = _find_last_state(source, graph)
    serialized, element_type = last.SerializeToString(), get_element_type(last)
    graph.ClearField("output")
    graph.output.add().ParseFromString(serialized)
    for name in _find_earlier_states(graph):
        graph.output.add(name=name).type.tensor_type.elem_type = element_type
    return bytes(model.SerializeToString())


def _find_last_state(source: str, graph: Message) -> Message:
    named = [value for value in graph.output if value.name in _LAST_STATE_NAMES]
    shaped = [
        value
        for value in graph.output
        if len(get_declared_shape(value)) == 3 and value.name != "logits"
    ]
    if not named and not shaped:
        raise ExportError(
            f"{source}: the encoder's graph has no output with a vector for each token, such as "
            "last_hidden_state. Export it with `optimum-cli export onnx --task feature-extraction`."
        )
    return (named or shaped)[0]


def _find_earlier_states(graph: Message) -> list[str]:
    """Names the hidden states after the embeddings, and after a third and two thirds of the layers.

    Returns none unless the graph has them all.
    """
    names = [name for node in graph.node for name in node.output]
    layers = max((int(found[1]) + 1 for found in map(_LAYER.search, names) if found), default=0)
    by_depth = {
        0 if found[1] is None else int(found[1]) + 1: found.string
        for found in map(_HIDDEN_STATE.search, names)
        if found
    }
    depths = sorted({round(layers * thirds / 3) for thirds in range(3)} - {layers})
    return [by_depth[depth] for depth in depths] if by_depth.keys() >= set(depths) else []
