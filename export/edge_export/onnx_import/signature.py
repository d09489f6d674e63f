"""Identifies the inputs and outputs of a decoder's graph, and refuses those that cannot be fed."""

from collections.abc import Mapping
from dataclasses import dataclass

from edge_decode.bundle.onnx_model import (
    FLOAT,
    FLOAT16,
    Message,
    get_declared_shape,
    get_element_type,
)
from edge_export.errors import ExportError
from edge_export.onnx_import.folder import OnnxFolder

_RANKS = {  # the inputs that the runtime can feed, apart from the KV cache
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
class DecoderInput:
    name: str
    element_type: int
    """The ONNX element type."""


@dataclass(frozen=True)
class KVCacheInput(DecoderInput):
    """One layer's past keys or values: [batch, heads, positions, size]."""

    slot: str
    """The layer and the part, such as "0.key"."""
    present: str
    """The name of the matching output."""
    heads: int
    size: int


@dataclass(frozen=True)
class DecoderSignature:
    inputs: Mapping[str, DecoderInput]
    """The inputs other than the KV cache, by optimum's name for each."""
    caches: tuple[KVCacheInput, ...]
    logits: str
    width: int
    """The number of logits."""


def read_signature(graph: Message, source: OnnxFolder) -> DecoderSignature:
    names = source.settings.names
    stored = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value for value in graph.input if value.name not in stored}
    outputs = {value.name: value for value in graph.output}
    caches = _find_caches(inputs, outputs, source)
    if not caches and not source.settings.is_decoder:
        raise ExportError(
            f"{source.graph}: this {source.settings.architecture} model is not a decoder-only "
            "language model. Choose one that generates text, such as SmolLM2-135M-Instruct."
        )

    roles = {names.get(role, role): role for role in _RANKS}
    cached = {cache.name for cache in caches}
    for name, value in inputs.items():
        if name not in cached and not _can_feed(roles.get(name), get_declared_shape(value)):
            raise _make_input_error(source, value)
    for name, declared in ((names["input_ids"], inputs), (names["logits"], outputs)):
        if name not in declared:
            raise ExportError(
                f"{source.graph}: has no {name}, so is not a language model. {_REMEDY}"
            )
    if not caches:
        raise ExportError(
            f"{source.graph}: has no KV cache, so each token would take a pass over the whole "
            f"text. {_REMEDY}"
        )
    return DecoderSignature(
        {
            roles[name]: DecoderInput(name, get_element_type(inputs[name]))
            for name in inputs
            if name in roles
        },
        caches,
        names["logits"],
        _read_logits_width(outputs[names["logits"]], source),
    )


def _can_feed(role: str | None, shape: list[int | None]) -> bool:
    """Whether the runtime can feed an input. A sequence's length must not be fixed."""
    if role is None or len(shape) != _RANKS[role]:
        return False
    return len(shape) < 2 or shape in ([None, None], [1, None])


def _find_caches(
    inputs: Mapping[str, Message], outputs: Mapping[str, Message], source: OnnxFolder
) -> tuple[KVCacheInput, ...]:
    settings = source.settings
    caches = []
    for layer in range(len(inputs)):
        for part in ("key", "value"):
            past, present = (
                settings.names[f"{prefix}.%d.{part}"].replace("%d", str(layer))
                for prefix in ("past_key_values", "present")
            )
            if past in inputs and present in outputs:
                value, slot = inputs[past], f"{layer}.{part}"
                shape = _read_cache_shape(value, source)
                caches.append(KVCacheInput(past, get_element_type(value), slot, present, *shape))
    return tuple(caches)


def _read_cache_shape(value: Message, source: OnnxFolder) -> tuple[int, int]:
    """Returns the number of heads and the head size. Refuses a cache that could not be trimmed."""
    if get_element_type(value) not in (FLOAT, FLOAT16):
        raise ExportError(
            f"{source.graph}: its cache ({value.name}) is neither float32 nor float16. Build it "
            "again without bfloat16, and without quantizing the cache."
        )
    shape = get_declared_shape(value)
    if len(shape) != 4 or shape[2] is not None:
        raise _make_input_error(source, value)
    heads, size = shape[1] or source.settings.kv_heads, shape[3] or source.settings.head_size
    if heads is None or size is None:
        raise _make_unknown_error(source, "the number and size of its heads")
    return heads, size


def _read_logits_width(logits: Message, source: OnnxFolder) -> int:
    width = [None, *get_declared_shape(logits)][-1] or source.settings.width
    if width is None:
        raise _make_unknown_error(source, "the size of its vocabulary")
    return width


def _make_input_error(source: OnnxFolder, value: Message) -> ExportError:
    shape = ", ".join(str(size or "?") for size in get_declared_shape(value))
    return ExportError(
        f"{source.graph}: has an input that edge-decode cannot feed ({value.name}, of shape "
        f"[{shape}]). {_REMEDY}"
    )


def _make_unknown_error(source: OnnxFolder, what: str) -> ExportError:
    return ExportError(
        f"{source.graph}: neither it nor its settings give {what}. Put the model's own config.json "
        f"in {source.root}."
    )
