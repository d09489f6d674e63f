"""What config.json, generation_config.json and genai_config.json say about a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from os.path import lexists
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import parse_object, read_text
from edge_export.errors import ExportError
from edge_export.rope import longrope_length, rope_conflict

GENAI_CONFIG = "genai_config.json"

_NAMES = {  # by genai_config.json's key, optimum's name for each input and output
    "inputs.input_ids": "input_ids",
    "inputs.attention_mask": "attention_mask",
    "inputs.position_ids": "position_ids",
    "inputs.past_key_names": "past_key_values.%d.key",
    "inputs.past_value_names": "past_key_values.%d.value",
    "outputs.logits": "logits",
    "outputs.present_key_names": "present.%d.key",
    "outputs.present_value_names": "present.%d.value",
}
_MOST = 1 << 24  # as in a manifest
_LENGTHS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
_WANTED = {
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
    bool: "a bool",
}

_T = TypeVar("_T")


@dataclass(frozen=True)
class Settings:
    """None stands for what no file says."""

    architecture: str
    is_decoder: bool
    """False where the files say that it is an encoder, or has one."""
    graph: str | None
    names: Mapping[str, str]
    """The graph's name for each of optimum's. A cache's has `%d` for the layer."""
    provider: str | None
    """What onnxruntime-genai built it for, if not the CPU."""
    kv_heads: int | None
    head_size: int | None
    width: int | None
    context: int | None
    window: int | None
    end_tokens: tuple[int, ...]


class Document:
    """A JSON file, which may be absent. A value of the wrong type is an error at its key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.content = parse_object(read_text(path), path) if lexists(path) else {}
        except VocabularyError as error:
            raise ExportError(str(error)) from error

    def get(self, kind: type[_T], *keys: str) -> _T | None:
        """The value of the first of these dotted keys that has one."""
        for key in keys:
            if (value := self._at(key)) is not None:
                if type(value) is not kind:
                    raise self.wrong(key, _WANTED[kind])
                return value
        return None

    def size(self, *keys: str) -> int | None:
        """0 and -1 are how these files say "none"."""
        size = self.get(int, *keys)
        if size is not None and size > _MOST:
            raise self.wrong(" or ".join(keys), f"within {_MOST:,}")
        return size if size is not None and size > 0 else None

    def ids(self, key: str) -> list[int]:
        value = self._at(key)
        ids = value if isinstance(value, list) else [] if value is None else [value]
        if any(type(token) is not int for token in ids):
            raise self.wrong(key, "a token's id, or a list of ids")
        return ids

    def wrong(self, key: str, wanted: str) -> ExportError:
        return ExportError(f"{self._path}: {key} is not {wanted}. Use the model's own file.")

    def _at(self, key: str) -> Any:
        parent, _, name = key.rpartition(".")
        return ((self.get(dict, parent) or {}) if parent else self.content).get(name)


def read_model_settings(folder: Path) -> Settings:
    config, genai = Document(folder / "config.json"), Document(folder / GENAI_CONFIG)
    if not config.content and not genai.content:
        raise ExportError(
            f"{folder}: has neither config.json nor {GENAI_CONFIG}, so the model's context is "
            "unknown. Put the model's own file there."
        )
    config.content = config.content | (config.get(dict, "text_config") or {})
    if conflict := rope_conflict(config.content):
        raise ExportError(
            f"{folder / 'config.json'}: {conflict}. An exporter that runs transformers 4 ignores "
            "rope_parameters, so its graph has the wrong rotary embedding. Give export the PyTorch "
            "model instead."
        )
    heads = config.size("num_attention_heads", "n_head")
    hidden = config.size("hidden_size", "n_embd")
    return Settings(
        architecture=config.get(str, "model_type") or genai.get(str, "model.type") or "unknown",
        is_decoder=_is_decoder(config) and genai.get(dict, "model.encoder") is None,
        graph=_graph(genai),
        names={name: genai.get(str, f"model.decoder.{k}") or name for k, name in _NAMES.items()},
        provider=_provider(genai),
        kv_heads=genai.size("model.decoder.num_key_value_heads")
        or config.size("num_key_value_heads")
        or heads,
        head_size=genai.size("model.decoder.head_size")
        or config.size("head_dim")
        or (hidden // heads if hidden and heads else None),
        width=genai.size("model.vocab_size") or config.size("vocab_size"),
        context=min(filter(None, _contexts(config, genai)), default=None),
        window=_window(config) or genai.size("model.decoder.sliding_window.window_size"),
        end_tokens=(
            *genai.ids("model.eos_token_id"),
            *Document(folder / "generation_config.json").ids("eos_token_id"),
            *config.ids("eos_token_id"),
        ),
    )


def _is_decoder(config: Document) -> bool:
    trained = config.get(list, "architectures") or ["ForCausalLM"]
    generates = any(str(name).endswith(("ForCausalLM", "LMHeadModel")) for name in trained)
    return generates and not config.get(bool, "is_encoder_decoder")


def _graph(genai: Document) -> str | None:
    key = "model.decoder.filename"
    name = genai.get(str, key)
    if name is not None and not is_inside(name):
        raise genai.wrong(key, "the name of a file in its folder")
    return name


def is_inside(name: str) -> bool:
    """Whether a path that a file gives stays in that file's folder, on any system."""
    path = PurePosixPath(name)
    is_plain = name.isprintable() and "\\" not in name and ":/" not in name
    return is_plain and bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _provider(genai: Document) -> str | None:
    listed = genai.get(list, "model.decoder.session_options.provider_options") or []
    names = (name.lower() for entry in listed if isinstance(entry, dict) for name in entry)
    return next((name for name in names if name != "cpu"), None)


def _contexts(config: Document, genai: Document) -> list[int | None]:
    short = longrope_length(config.content)
    if short is not None and type(short) is not int:
        raise config.wrong("original_max_position_embeddings", _WANTED[int])
    limits = [genai.size("model.context_length"), config.size(*_LENGTHS)]
    return [*limits, short if short and short > 0 else None]


def _window(config: Document) -> int | None:
    is_used = config.get(bool, "use_sliding_window") is not False
    return config.size("sliding_window") if is_used else None
