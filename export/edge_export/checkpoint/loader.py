"""Loads the weights and tokenizer of a text decoder. Never runs code that comes with the model."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import cached_file

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_decode.tools.qualify.agreement import MAX_SAMPLE_TOKENS, read_sample_text
from edge_export.bundle.files import TOKENIZER_FILES, check_tokenizer_fits, write_end_tokens
from edge_export.checkpoint.adapter import Adapter, find_adapter, merge_adapter
from edge_export.checkpoint.config import load_config
from edge_export.checkpoint.rope import get_longrope_length
from edge_export.errors import ExportError, summarize_error

_CONTEXT_KEYS = ("max_position_embeddings", "max_seq_len")  # the second is MPT's
_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")
_TRAINING_CONTEXT = 4096  # the default profile's
_COMPUTED_BUFFERS = re.compile(
    r"rotary_emb\.|(attn|attention)\.(bias|masked_bias|causal_mask)$|_extra_state$"
)
"""Tables and masks that older checkpoints store, and that the model computes for itself."""


@dataclass(frozen=True)
class Checkpoint:
    """A transformers model in float32, with its tokenizer."""

    name: str
    """The name on the Hub, or the last part of the folder's path."""
    model: Any
    tokenizer: Any
    max_context: int
    """The device profile's context length."""

    @property
    def context(self) -> int:
        """The bundle's context length: the smaller of the model's and the profile's."""
        config = self.model.config
        limits = [self.max_context, *(getattr(config, name, None) for name in _CONTEXT_KEYS)]
        limits.append(get_longrope_length(vars(config)))
        return min(limit for limit in limits if limit and limit > 0)

    @property
    def end_tokens(self) -> list[int]:
        """Every end token that the generation config, the config or the tokenizer names."""
        tokens: list[int | None] = []
        for holder in (self.model.generation_config, self.model.config, self.tokenizer):
            named = getattr(holder, "eos_token_id", None)
            tokens += named if isinstance(named, list) else [named]
        return [token for token in tokens if token is not None]


def load_checkpoint(model: str, max_context: int) -> Checkpoint:
    """Loads `model`, a folder or a name on the Hugging Face Hub. It may be a LoRA adapter."""
    adapter = find_adapter(model)
    base = model if adapter is None else adapter.base
    config = _load_base_config(model, base, max_context)
    has_own = adapter is not None and any(_find_file(model, name) for name in _VOCABULARY_FILES)
    tokenizer = _load_tokenizer(model if has_own else base, config)
    if adapter is not None and (template := _find_file(model, "chat_template.jinja")):
        tokenizer.chat_template = Path(template).read_text(encoding="utf-8-sig")
    name = Path(base).resolve().name if Path(base).is_dir() else base
    return Checkpoint(name, _load_merged(base, config, adapter), tokenizer, max_context)


def load_transformers_model(model: str) -> Any:
    """Returns the transformers causal LM that export would read, in float32 and frozen."""
    adapter = find_adapter(model)
    base = model if adapter is None else adapter.base
    return _load_merged(base, _load_base_config(model, base, _TRAINING_CONTEXT), adapter)


def _load_base_config(model: str, base: str, max_context: int) -> Any:
    try:
        return load_config(base, max_context)
    except ExportError as error:
        if base == model:
            raise
        raise ExportError(
            f"{model}: its base model cannot be used. {error} To name another copy of the base, "
            "unquantized, set base_model_name_or_path in adapter_config.json."
        ) from error


def _find_file(model: str, name: str) -> str | None:
    path: str | None = cached_file(model, name, _raise_exceptions_for_missing_entries=False)
    return path


def _load_merged(base: str, config: Any, adapter: Adapter | None) -> Any:
    loaded = _load_weights(base, config)
    if adapter is not None:
        loaded = merge_adapter(loaded, adapter)
        loaded.config.tie_word_embeddings = False
        _tie_head(loaded, set())
    return loaded


def save_tokenizer(checkpoint: Checkpoint, folder: Path) -> list[int]:
    """Writes the tokenizer files into `folder`, and returns the tokens of the validation text.

    transformers writes the files, because older ones may leave part of its behaviour implicit.
    """
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        checkpoint.tokenizer.save_pretrained(scratch)
        for name in TOKENIZER_FILES:
            if Path(scratch, name).exists():
                shutil.copyfile(Path(scratch, name), folder / name)
    rows = checkpoint.model.get_input_embeddings().num_embeddings
    write_end_tokens(
        checkpoint.name, folder, checkpoint.end_tokens, min(rows, len(checkpoint.tokenizer))
    )
    try:
        vocabulary = Vocabulary.load(folder)
    except VocabularyError as error:  # fail here, and not later on the device
        raise ExportError(str(error).replace(str(folder), checkpoint.name)) from error
    length = min(MAX_SAMPLE_TOKENS, checkpoint.context)
    tokens: list[int] = checkpoint.tokenizer.encode(read_sample_text())[:length]
    check_tokenizer_fits(checkpoint.name, vocabulary, tokens, rows)
    return tokens


def _load_tokenizer(model: str, config: Any) -> Any:
    remedy = "Put the model's tokenizer.json beside its config.json."
    try:
        settings = get_tokenizer_config(model)
        if "backend" in settings or settings.get("tokenizer_class") == "TokenizersBackend":
            tokenizer = _load_tokenizer_json(model, settings)
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                model, config=config, trust_remote_code=False, **_translate_extra_tokens(settings)
            )
    except Exception as error:  # with no files at all, even TypeError
        raise ExportError(f"{model}: has no tokenizer that can be loaded. {remedy}") from error
    if not tokenizer.is_fast:
        raise ExportError(f"{model}: its tokenizer has no tokenizer.json form. {remedy}")
    return tokenizer


def _load_tokenizer_json(model: str, settings: dict[str, Any]) -> Any:
    """Loads a tokenizer that transformers 5 saved, exactly as its tokenizer.json describes it.

    The model-specific classes of transformers 4 would override its BOS token and prefix space.
    """
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(
        model, **_translate_extra_tokens(settings)
    )
    saved = tokenizers.Tokenizer.from_file(cached_file(model, "tokenizer.json"))
    tokenizer.backend_tokenizer.pre_tokenizer = saved.pre_tokenizer
    return tokenizer


def _translate_extra_tokens(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments that give transformers 4 the `extra_special_tokens` of release 5."""
    extra = settings.get("extra_special_tokens")
    if not isinstance(extra, list):
        return {}
    return {"extra_special_tokens": {}, "additional_special_tokens": extra}


def _load_weights(model: str, config: Any) -> Any:
    # A checkpoint may hold a head of its own whatever its config says, and tying would drop it. So
    # the head is tied after loading, unless the model's class would not report it as missing.
    kind = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    ties_later = config.tie_word_embeddings and not kind._keys_to_ignore_on_load_missing
    if ties_later:
        config.tie_word_embeddings = False
    # PyTorch's fused attention has no soft cap, and transformers leaves it out silently.
    is_capped = getattr(config, "attn_logit_softcapping", None)
    try:
        loaded, loading_info = transformers.AutoModelForCausalLM.from_pretrained(
            model,
            config=config,
            dtype=torch.float32,
            attn_implementation="eager" if is_capped else None,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:
        raise ExportError(
            f"{model}: its weights cannot be loaded: {summarize_error(error)}. Download the "
            "model again. If it has only ONNX files, download them and give their folder."
        ) from error
    missing = set(loading_info["missing_keys"])
    if ties_later:
        missing = _tie_head(loaded, missing)
    if missing:  # transformers would fill them at random
        raise ExportError(
            f"{model}: its weights lack {min(missing)}. Export a whole language model, with its "
            "head."
        )
    unused = [name for name in loading_info["unexpected_keys"] if _belongs_to_layer(loaded, name)]
    if unused:
        raise ExportError(
            f"{model}: its weights include {min(unused)}, which a {config.model_type} model with "
            "this config.json does not use. Use the model's own config.json, or choose another "
            "model."
        )
    return loaded.eval().requires_grad_(False)


def _tie_head(loaded: Any, missing: set[str]) -> set[str]:
    """Ties the LM head to the embedding, unless the checkpoint stores two that differ.

    Returns the names of the weights that are still missing.
    """
    head, embedding = loaded.get_output_embeddings(), loaded.get_input_embeddings()
    names = {layer: f"{name}.weight" for name, layer in loaded.named_modules()}
    if names[embedding] in missing and names[head] not in missing:
        embedding.weight = head.weight
        missing = missing - {names[embedding]}
    if names[head] in missing or torch.equal(head.weight, embedding.weight):
        loaded.config.tie_word_embeddings = True
        loaded.tie_weights()
    return missing - {names[head]}


def _belongs_to_layer(loaded: Any, name: str) -> bool:
    """Whether the stored tensor `name` belongs to a layer that runs, as a bias or a norm does.

    A value head, a vision tower or a layer for speculative decoding changes no logit.
    """
    if _COMPUTED_BUFFERS.search(name):
        return False
    layers = dict(loaded.named_modules()) | dict(loaded.base_model.named_modules())
    block = re.match(r".*?\.\d+(?=\.)", name)
    owner = block[0] if block else name.rpartition(".")[0]
    return owner in layers and layers[owner] not in (loaded, loaded.base_model)
