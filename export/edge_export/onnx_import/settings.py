"""Reads a model's config.json, generation_config.json and genai_config.json."""

from collections.abc import Mapping
from dataclasses import dataclass
from os.path import lexists
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import parse_object, read_text
from edge_export.checkpoint.rope import find_rope_conflict, get_longrope_length
from edge_export.errors import ExportError

GENAI_CONFIG = "genai_config.json"

_DEFAULT_NAMES = {  # optimum's name for each input and output, by its genai_config.json key
    "inputs.input_ids": "input_ids",
    "inputs.attention_mask": "attention_mask",
    "inputs.position_ids": "position_ids",
    "inputs.past_key_names": "past_key_values.%d.key",
    "inputs.past_value_names": "past_key_values.%d.value",
    "outputs.logits": "logits",
    "outputs.present_key_names": "present.%d.key",
    "outputs.present_value_names": "present.%d.value",
}
_MAX_SIZE = 1 << 24  # the manifest's limit
_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
_TYPE_NAMES = {
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
    bool: "a bool",
}

_T = TypeVar("_T")


@dataclass(frozen=True)
class ModelSettings:
    """What the files say about the model. A field is None if no file gives it."""

    architecture: str
    is_decoder: bool
    """False if the model is an encoder, or has one."""
    graph: str | None
    """The graph's file name."""
    names: Mapping[str, str]
    """Maps optimum's input and output names to this graph's. `%d` stands for the layer."""
    provider: str | None
    """The provider that onnxruntime-genai built the graph for, unless it is the CPU."""
    kv_heads: int | None
    head_size: int | None
    width: int | None
    """The number of logits."""
    context: int | None
    window: int | None
    """The length of the sliding window."""
    end_tokens: tuple[int, ...]


class JsonFile:
    """A JSON file, which may be missing. Reading a value of the wrong type raises ExportError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.content = parse_object(read_text(path), path) if lexists(path) else {}
        except VocabularyError as error:
            raise ExportError(str(error)) from error

    def get(self, kind: type[_T], *keys: str) -> _T | None:
        """Returns the value of the first of these dotted keys that is set."""
        for key in keys:
            if (value := self._look_up(key)) is not None:
                if type(value) is not kind:
                    raise self.make_error(key, _TYPE_NAMES[kind])
                return value
        return None

    def get_size(self, *keys: str) -> int | None:
        """Returns a positive integer, or None. These files write 0 or -1 for "not set"."""
        size = self.get(int, *keys)
        if size is not None and size > _MAX_SIZE:
            raise self.make_error(" or ".join(keys), f"within {_MAX_SIZE:,}")
        return size if size is not None and size > 0 else None

    def get_token_ids(self, key: str) -> list[int]:
        value = self._look_up(key)
        ids = value if isinstance(value, list) else [] if value is None else [value]
        if any(type(token) is not int for token in ids):
            raise self.make_error(key, "a token's id, or a list of ids")
        return ids

    def make_error(self, key: str, expected: str) -> ExportError:
        return ExportError(f"{self._path}: {key} is not {expected}. Use the model's own file.")

    def _look_up(self, key: str) -> Any:
        parent, _, name = key.rpartition(".")
        return ((self.get(dict, parent) or {}) if parent else self.content).get(name)


def read_model_settings(folder: Path) -> ModelSettings:
    config, genai = JsonFile(folder / "config.json"), JsonFile(folder / GENAI_CONFIG)
    if not config.content and not genai.content:
        raise ExportError(
            f"{folder}: has neither config.json nor {GENAI_CONFIG}, so the model's context is "
            "unknown. Put the model's own file there."
        )
    config.content = config.content | (config.get(dict, "text_config") or {})
    if conflict := find_rope_conflict(config.content):
        raise ExportError(
            f"{folder / 'config.json'}: {conflict}. An exporter that runs transformers 4 ignores "
            "rope_parameters, so its graph has the wrong rotary embedding. Give export the PyTorch "
            "model instead."
        )
    heads = config.get_size("num_attention_heads", "n_head")
    hidden = config.get_size("hidden_size", "n_embd")
    return ModelSettings(
        architecture=config.get(str, "model_type") or genai.get(str, "model.type") or "unknown",
        is_decoder=_is_decoder(config) and genai.get(dict, "model.encoder") is None,
        graph=_read_graph_name(genai),
        names={
            name: genai.get(str, f"model.decoder.{k}") or name for k, name in _DEFAULT_NAMES.items()
        },
        provider=_read_provider(genai),
        kv_heads=genai.get_size("model.decoder.num_key_value_heads")
        or config.get_size("num_key_value_heads")
        or heads,
        head_size=genai.get_size("model.decoder.head_size")
        or config.get_size("head_dim")
        or (hidden // heads if hidden and heads else None),
        width=genai.get_size("model.vocab_size") or config.get_size("vocab_size"),
        context=min(filter(None, _read_context_limits(config, genai)), default=None),
        window=_read_window(config) or genai.get_size("model.decoder.sliding_window.window_size"),
        end_tokens=(
            *genai.get_token_ids("model.eos_token_id"),
            *JsonFile(folder / "generation_config.json").get_token_ids("eos_token_id"),
            *config.get_token_ids("eos_token_id"),
        ),
    )


def _is_decoder(config: JsonFile) -> bool:
    trained = config.get(list, "architectures") or ["ForCausalLM"]
    generates = any(str(name).endswith(("ForCausalLM", "LMHeadModel")) for name in trained)
    return generates and not config.get(bool, "is_encoder_decoder")


def _read_graph_name(genai: JsonFile) -> str | None:
    key = "model.decoder.filename"
    name = genai.get(str, key)
    if name is not None and not is_safe_relative_path(name):
        raise genai.make_error(key, "the name of a file in its folder")
    return name


def is_safe_relative_path(name: str) -> bool:
    """Whether a path that was read from a file stays inside that file's folder."""
    path = PurePosixPath(name)
    stays_inside = bool(path.parts) and not path.is_absolute() and ".." not in path.parts
    return name.isprintable() and stays_inside


def _read_provider(genai: JsonFile) -> str | None:
    listed = genai.get(list, "model.decoder.session_options.provider_options") or []
    names = (name.lower() for entry in listed if isinstance(entry, dict) for name in entry)
    return next((name for name in names if name != "cpu"), None)


def _read_context_limits(config: JsonFile, genai: JsonFile) -> list[int | None]:
    short = get_longrope_length(config.content)
    if short is not None and type(short) is not int:
        raise config.make_error("original_max_position_embeddings", _TYPE_NAMES[int])
    limits = [genai.get_size("model.context_length"), config.get_size(*_CONTEXT_KEYS)]
    return [*limits, short if short and short > 0 else None]


def _read_window(config: JsonFile) -> int | None:
    is_used = config.get(bool, "use_sliding_window") is not False
    return config.get_size("sliding_window") if is_used else None
