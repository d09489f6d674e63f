"""Loads the model to export, if it is a text decoder. Runs no code that comes with it."""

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
from transformers.utils import cached_file, find_adapter_config_file

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_decode.qualifying.agreement import MAX_TOKENS, check_text
from edge_export.bundling.layout import TOKENIZER_FILES
from edge_export.bundling.tokenizer import require_fit, write_end_tokens
from edge_export.conversion.config import load_config
from edge_export.errors import ExportError, gist
from edge_export.rope import longrope_length

_LENGTHS = ("max_position_embeddings", "max_seq_len")  # the second is MPT's
_COMPUTED = re.compile(
    r"rotary_emb\.|(attn|attention)\.(bias|masked_bias|causal_mask)$|_extra_state$"
)
"""Tables and masks that older checkpoints store, and that the model computes for itself."""


@dataclass(frozen=True)
class Source:
    name: str
    """The name on the Hub, or the last part of the folder's path."""
    model: Any
    tokenizer: Any
    most_context: int
    """The device profile's."""

    @property
    def context(self) -> int:
        config = self.model.config
        limits = [self.most_context, *(getattr(config, name, None) for name in _LENGTHS)]
        limits.append(longrope_length(vars(config)))
        return min(limit for limit in limits if limit and limit > 0)

    @property
    def end_tokens(self) -> list[int]:
        """As its generation settings, its config and its tokenizer name them."""
        tokens: list[int | None] = []
        for holder in (self.model.generation_config, self.model.config, self.tokenizer):
            named = getattr(holder, "eos_token_id", None)
            tokens += named if isinstance(named, list) else [named]
        return [token for token in tokens if token is not None]


def load_source(model: str, most_context: int) -> Source:
    config = load_config(model, most_context)
    tokenizer = _load_tokenizer(model, config)
    name = Path(model).resolve().name if Path(model).is_dir() else model
    return Source(name, _load_weights(model, config), tokenizer, most_context)


def write_tokenizer(source: Source, folder: Path) -> list[int]:
    """As transformers runs it, which old-style files may only imply. Returns the check text."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source.tokenizer.save_pretrained(scratch)
        for name in TOKENIZER_FILES:
            if Path(scratch, name).exists():
                shutil.copyfile(Path(scratch, name), folder / name)
    rows = source.model.get_input_embeddings().num_embeddings
    write_end_tokens(source.name, folder, source.end_tokens, min(rows, len(source.tokenizer)))
    try:
        vocabulary = Vocabulary.load(folder)
    except VocabularyError as error:  # better now than on the device
        raise ExportError(str(error).replace(str(folder), source.name)) from error
    tokens: list[int] = source.tokenizer.encode(check_text())[: min(MAX_TOKENS, source.context)]
    require_fit(source.name, vocabulary, tokens, rows)
    return tokens


def _load_tokenizer(model: str, config: Any) -> Any:
    remedy = "Put the model's tokenizer.json beside its config.json."
    try:
        settings = get_tokenizer_config(model)
        if "backend" in settings or settings.get("tokenizer_class") == "TokenizersBackend":
            tokenizer = _load_tokenizer_json(model, settings)
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                model, config=config, trust_remote_code=False, **_extra_tokens(settings)
            )
    except Exception as error:  # with no files at all, even TypeError
        raise ExportError(f"{model}: has no tokenizer that can be loaded. {remedy}") from error
    if not tokenizer.is_fast:
        raise ExportError(f"{model}: its tokenizer has no tokenizer.json form. {remedy}")
    return tokenizer


def _load_tokenizer_json(model: str, settings: dict[str, Any]) -> Any:
    """transformers 5 saves the whole pipeline in tokenizer.json, BOS token and prefix space too.

    The classes of transformers 4 would put their own defaults in place of those two.
    """
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(
        model, **_extra_tokens(settings)
    )
    saved = tokenizers.Tokenizer.from_file(cached_file(model, "tokenizer.json"))
    tokenizer.backend_tokenizer.pre_tokenizer = saved.pre_tokenizer
    return tokenizer


def _extra_tokens(settings: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 lists under `extra_special_tokens` what 4 calls additional ones."""
    extra = settings.get("extra_special_tokens")
    if not isinstance(extra, list):
        return {}
    return {"extra_special_tokens": {}, "additional_special_tokens": extra}


def _load_weights(model: str, config: Any) -> Any:
    if find_adapter_config_file(model) is not None:
        raise ExportError(
            f"{model}: has an adapter_config.json, and export does not apply adapters. Merge the "
            "adapter with PEFT's `merge_and_unload`, and save the result in a folder of its own."
        )
    # A checkpoint may hold a head of its own whatever its config says, and tying would drop it. So
    # the head is tied after loading, unless the model's class would not report it as missing.
    kind = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    ties_later = config.tie_word_embeddings and not kind._keys_to_ignore_on_load_missing
    if ties_later:
        config.tie_word_embeddings = False
    # PyTorch's fused attention has no soft cap, and transformers leaves it out without a word.
    is_capped = getattr(config, "attn_logit_softcapping", None)
    try:
        loaded, notes = transformers.AutoModelForCausalLM.from_pretrained(
            model,
            config=config,
            dtype=torch.float32,
            attn_implementation="eager" if is_capped else None,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:
        raise ExportError(
            f"{model}: its weights cannot be loaded: {gist(error)}. Download the model again. If "
            "it is ONNX alone, download it to a folder and give that."
        ) from error
    missing = set(notes["missing_keys"])
    if ties_later:
        missing = _tie_head(loaded, missing)
    if missing:  # transformers would fill them at random
        raise ExportError(
            f"{model}: its weights lack {min(missing)}. Export a whole language model, with its "
            "head."
        )
    if unused := [name for name in notes["unexpected_keys"] if _is_part_of(loaded, name)]:
        raise ExportError(
            f"{model}: its weights include {min(unused)}, which a {config.model_type} model with "
            "this config.json does not use. Use the model's own config.json, or choose another "
            "model."
        )
    return loaded.eval().requires_grad_(False)


def _tie_head(loaded: Any, missing: set[str]) -> set[str]:
    """Ties head and embedding, unless the checkpoint has two that differ. Returns what it lacks."""
    head, embedding = loaded.get_output_embeddings(), loaded.get_input_embeddings()
    names = {layer: f"{name}.weight" for name, layer in loaded.named_modules()}
    if names[embedding] in missing and names[head] not in missing:
        embedding.weight = head.weight
        missing = missing - {names[embedding]}
    if names[head] in missing or torch.equal(head.weight, embedding.weight):
        loaded.config.tie_word_embeddings = True
        loaded.tie_weights()
    return missing - {names[head]}


def _is_part_of(loaded: Any, name: str) -> bool:
    """Whether a stored tensor belongs to a layer that runs, as a bias or a norm would.

    A value head, a vision tower or a layer for drafting changes no logit.
    """
    if _COMPUTED.search(name):
        return False
    layers = dict(loaded.named_modules()) | dict(loaded.base_model.named_modules())
    block = re.match(r".*?\.\d+(?=\.)", name)
    owner = block[0] if block else name.rpartition(".")[0]
    return owner in layers and layers[owner] not in (loaded, loaded.base_model)
