"""What each input and output of a decoder's graph means, or why it cannot be run."""

from collections.abc import Mapping
from dataclasses import dataclass

from edge_decode.storage.onnx_model import FLOAT, FLOAT16, Message, element, sizes
from edge_export.adoption.folder import OnnxFolder
from edge_export.errors import ExportError

_RANKS = {  # of the inputs that we can feed, beside the cache
    "input_ids": 2,
    "attention_mask": 2,
    "position_ids": 2,
    "use_cache_branch": 1,
    "num_logits_to_keep": 0,
    "logits_to_keep": 0,
}
_REMEDY = (
    "Export it with `optimum-cli export onnx --task text-generation-with-past`, or with "
    "onnxruntime-genai's builder and its default options."
)


@dataclass(frozen=True)
class Input:
    name: str
    element: int


@dataclass(frozen=True)
class CacheInput(Input):
    """[batch, heads, positions, size]"""

    place: str
    """Such as "0.key"."""
    present: str
    heads: int
    size: int


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Input]
    """By optimum's name for each."""
    caches: tuple[CacheInput, ...]
    logits: str
    width: int


def read_signature(graph: Message, source: OnnxFolder) -> Signature:
    names = source.settings.names
    stored = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value for value in graph.input if value.name not in stored}
    outputs = {value.name: value for value in graph.output}
    caches = _caches(inputs, outputs, source)
    if not caches and not source.settings.is_decoder:
        raise ExportError(
            f"{source.graph}: this {source.settings.architecture} model is not a decoder-only "
            "language model. Choose one that generates text, such as SmolLM2-135M-Instruct."
        )

    meanings = {names.get(meaning, meaning): meaning for meaning in _RANKS}
    cached = {cache.name for cache in caches}
    for name, value in inputs.items():
        if name not in cached and not _can_feed(meanings.get(name), sizes(value)):
            raise _cannot_feed(source, value)
    for name, among in ((names["input_ids"], inputs), (names["logits"], outputs)):
        if name not in among:
            raise ExportError(f"{source.graph}: has no {name}, so is no language model. {_REMEDY}")
    if not caches:
        raise ExportError(
            f"{source.graph}: has no KV cache, so each token would take a pass over the whole "
            f"text. {_REMEDY}"
        )
    return Signature(
        {meanings[name]: Input(name, element(inputs[name])) for name in inputs if name in meanings},
        caches,
        names["logits"],
        _width(outputs[names["logits"]], source),
    )


def _can_feed(meaning: str | None, shape: list[int | None]) -> bool:
    """Passes differ in length, so the last size of a sequence cannot be fixed."""
    if meaning is None or len(shape) != _RANKS[meaning]:
        return False
    return len(shape) < 2 or shape in ([None, None], [1, None])


def _caches(
    inputs: Mapping[str, Message], outputs: Mapping[str, Message], source: OnnxFolder
) -> tuple[CacheInput, ...]:
    settings = source.settings
    caches = []
    for layer in range(len(inputs)):
        for part in ("key", "value"):
            past, present = (
                settings.names[f"{time}.%d.{part}"].replace("%d", str(layer))
                for time in ("past_key_values", "present")
            )
            if past in inputs and present in outputs:
                value, place = inputs[past], f"{layer}.{part}"
                shape = _cache_shape(value, source)
                caches.append(CacheInput(past, element(value), place, present, *shape))
    return tuple(caches)


def _cache_shape(value: Message, source: OnnxFolder) -> tuple[int, int]:
    """The heads and their size. Any other layout could not be trimmed."""
    if element(value) not in (FLOAT, FLOAT16):
        raise ExportError(
            f"{source.graph}: its cache ({value.name}) is neither float32 nor float16. Build it "
            "again without bfloat16, and without quantizing the cache."
        )
    shape = sizes(value)
    if len(shape) != 4 or shape[2] is not None:
        raise _cannot_feed(source, value)
    heads, size = shape[1] or source.settings.kv_heads, shape[3] or source.settings.head_size
    if heads is None or size is None:
        raise _unknown(source, "the number and size of its heads")
    return heads, size


def _width(logits: Message, source: OnnxFolder) -> int:
    width = [None, *sizes(logits)][-1] or source.settings.width
    if width is None:
        raise _unknown(source, "the size of its vocabulary")
    return width


def _cannot_feed(source: OnnxFolder, value: Message) -> ExportError:
    shape = ", ".join(str(size or "?") for size in sizes(value))
    return ExportError(
        f"{source.graph}: has an input that edge-decode cannot feed ({value.name}, of shape "
        f"[{shape}]). {_REMEDY}"
    )


def _unknown(source: OnnxFolder, what: str) -> ExportError:
    return ExportError(
        f"{source.graph}: neither it nor its settings give {what}. Put the model's own config.json "
        f"in {source.root}."
    )
