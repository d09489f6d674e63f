"""Loads a text decoder, or a LoRA adapter merged into its base, with its tokenizer."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_decode.tools.qualify.agreement import MAX_SAMPLE_TOKENS, read_sample_text
from edge_export.bundle.files import TOKENIZER_FILES, check_tokenizer_fits, write_generation_config
from edge_export.checkpoint.adapter import Adapter, fetch_base, find_adapter, merge_adapter
from edge_export.checkpoint.config import load_config
from edge_export.checkpoint.files import find_file, read_json
from edge_export.checkpoint.lazy import make_float32, make_lazy
from edge_export.checkpoint.rope import Json, get_longrope_length
from edge_export.checkpoint.tokenizer import load_tokenizer
from edge_export.checkpoint.weights import map_weights, tie_equal_tables
from edge_export.errors import ExportError
from edge_export.families import find_untuned_reason

_CONTEXT_KEYS = ("max_position_embeddings", "max_seq_len")  # the second is MPT's
_DEFAULT_CONTEXT = 4096  # the default profile's
_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")


@dataclass(frozen=True)
class Checkpoint:
    """What is known of a model before its weights are downloaded."""

    name: str
    """The name on the Hub, or the last part of the folder's path. For an adapter, its base's."""
    source: str
    """The folder or the name from which the whole model's files are read."""
    adapter: Adapter | None
    config: Any
    context: int
    """The bundle's context length: the smaller of the model's and the device profile's."""

    @property
    def untuned_reason(self) -> str | None:
        return find_untuned_reason(self.config)

    def find_owner(self, *names: str) -> str:
        """Returns the adapter's folder or name if it has one of these files, or else `source`."""
        if self.adapter and any(find_file(self.adapter.source, name) for name in names):
            return self.adapter.source
        return self.source


def open_checkpoint(model: str, max_context: int) -> Checkpoint:
    """Reads the config of `model`, a folder or a name on the Hugging Face Hub."""
    adapter = None if Path(model).is_file() else find_adapter(model)
    try:
        source = model if adapter is None else fetch_base(adapter)
        config = load_config(source, max_context)
    except ExportError as error:
        if adapter is None:
            raise
        raise ExportError(
            f"{model}: its base model cannot be used. {error} To name another copy of the base, "
            "unquantized, set base_model_name_or_path in adapter_config.json."
        ) from error
    limits = [max_context, *(getattr(config, name, None) for name in _CONTEXT_KEYS)]
    limits.append(get_longrope_length(vars(config)))
    context = min(limit for limit in limits if limit and limit > 0)
    base = model if adapter is None else adapter.base
    name = Path(base).resolve().name if Path(base).is_dir() else base
    return Checkpoint(name, source, adapter, config, context)


def load_transformers_model(model: str) -> Any:
    """Returns the transformers causal LM that export would read, in float32 and frozen."""
    return _load_float32(open_checkpoint(model, _DEFAULT_CONTEXT))


@contextmanager
def load_model(checkpoint: Checkpoint) -> Iterator[Any]:
    """Yields the transformers model, which computes in float32, and frees its weights afterwards.

    A model with a tuned graph is lazy, as `lazy.py` describes. optimum needs any other as it is.
    """
    if checkpoint.untuned_reason is None:
        model = map_weights(checkpoint.source, checkpoint.config)
        weights = list(model.parameters())
        _merge_and_tie(model, checkpoint.adapter, lazily=True)
        make_lazy(model)
    else:
        model, weights = _load_float32(checkpoint), []
    yield model
    for weight in (*weights, *model.parameters()):
        weight.data = torch.empty(0)  # a reference cycle may keep the model itself for a while


def _load_float32(checkpoint: Checkpoint) -> Any:
    model = map_weights(checkpoint.source, checkpoint.config)
    tie_equal_tables(model)  # first, so that a tied table is converted once
    make_float32(model)
    model.name_or_path = model.config.name_or_path = checkpoint.source  # peft saves it as the base
    _merge_and_tie(model, checkpoint.adapter, lazily=False)
    return model


def _merge_and_tie(model: Any, adapter: Adapter | None, lazily: bool) -> None:
    tie_equal_tables(model)
    if adapter is not None:
        merge_adapter(model, adapter, lazily)
        tie_equal_tables(model)


def load_own_tokenizer(checkpoint: Checkpoint) -> Any:
    """Returns the transformers tokenizer. An adapter's own, and its chat template, come first."""
    tokenizer = load_tokenizer(checkpoint.find_owner(*_VOCABULARY_FILES), checkpoint.config)
    if checkpoint.adapter and (own := find_file(checkpoint.adapter.source, "chat_template.jinja")):
        tokenizer.chat_template = own.read_text(encoding="utf-8-sig")
    elif not tokenizer.chat_template:  # a multimodal model may keep it with its processor
        processor = read_json(checkpoint.source, "chat_template.json") or {}
        tokenizer.chat_template = processor.get("chat_template")
    return tokenizer


def save_tokenizer(checkpoint: Checkpoint, tokenizer: Any, rows: int, folder: Path) -> list[int]:
    """Writes the tokenizer files into `folder`, and returns the tokens of the validation text.

    `rows` is the size of the model's embedding. transformers writes the files, because older ones
    may leave part of its behaviour implicit.
    """
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tokenizer.save_pretrained(scratch)
        for name in TOKENIZER_FILES:
            if Path(scratch, name).exists():
                shutil.copyfile(Path(scratch, name), folder / name)
    generation = _read_generation_config(checkpoint)
    named = (generation.get("eos_token_id"), checkpoint.config.eos_token_id, tokenizer.eos_token_id)
    candidates = [token for each in named for token in (each if isinstance(each, list) else [each])]
    end_tokens = [token for token in candidates if isinstance(token, int)]
    size = min(rows, len(tokenizer))
    write_generation_config(checkpoint.name, folder, generation, end_tokens, size)
    try:
        vocabulary = Vocabulary.load(folder)
    except VocabularyError as error:  # fail here, and not later on the device
        raise ExportError(str(error).replace(str(folder), checkpoint.name)) from error
    length = min(MAX_SAMPLE_TOKENS, checkpoint.context)
    tokens: list[int] = tokenizer.encode(read_sample_text())[:length]
    check_tokenizer_fits(checkpoint.name, vocabulary, tokens, rows)
    return tokens


def _read_generation_config(checkpoint: Checkpoint) -> Json:
    """Returns generation_config.json. Older models keep those settings in config.json."""
    name = "generation_config.json"
    own = read_json(checkpoint.find_owner(name), name)
    return own or read_json(checkpoint.source, "config.json") or {}
