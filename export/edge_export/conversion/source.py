"""Loads the model to export, if it is a text decoder. Runs no code that comes with it."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from edge_automata import Vocabulary
from edge_automata.errors import VocabularyError
from edge_decode.qualifying.agreement import MAX_TOKENS, check_text
from edge_export.bundling.layout import TOKENIZER_FILES
from edge_export.bundling.tokenizer import require_fit, write_end_tokens
from edge_export.errors import ExportError, gist

_LENGTHS = ("max_position_embeddings", "max_seq_len")  # the second is MPT's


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
        scaling = getattr(config, "rope_scaling", None) or {}
        if scaling.get("rope_type", scaling.get("type")) == "longrope":
            # Past this length the frequencies change, and with them every cached key.
            limits.append(getattr(config, "original_max_position_embeddings", None))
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
    config = _load_config(model)
    _require_decoder(model, config)
    tokenizer = _load_tokenizer(model)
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


def _load_config(model: str) -> Any:
    path = Path(model)
    if path.is_file() or (path.is_dir() and not (path / "config.json").is_file()):
        raise ExportError(
            f"{model}: not a model folder. Give the folder that holds config.json and the "
            "weights, or a name on the Hugging Face Hub."
        )
    try:
        settings, _ = transformers.PretrainedConfig.get_config_dict(model)
    except Exception as error:  # the Hub's errors, the network's and the parser's share no base
        if path.is_dir():
            raise ExportError(f"{model}: config.json cannot be read: {gist(error)}.") from error
        raise ExportError(
            f"{model}: no such folder, and no model of that name could be fetched from the Hugging "
            "Face Hub. Check the name and the connection, or log in with `hf auth login`."
        ) from error
    kind = settings.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise ExportError(
            f"{model}: transformers {transformers.__version__} does not know the model type "
            f"{kind!r}, and export runs no code that comes with a model. Choose another model."
        )
    try:
        return transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
    except Exception as error:
        raise ExportError(f"{model}: config.json is not valid: {gist(error)}.") from error


def _require_decoder(model: str, config: Any) -> None:
    """BERT and BART have causal classes too, so the class that was trained decides."""
    causal = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.model_type)
    trained = config.architectures or [causal]
    generates = any(str(name).endswith(("ForCausalLM", "LMHeadModel")) for name in trained)
    if causal is None or config.is_encoder_decoder or not generates:
        raise ExportError(
            f"{model}: {trained[0] or config.model_type} is not a decoder-only language model. "
            "Choose one that generates text, such as HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    if getattr(config, "quantization_config", None):
        raise ExportError(
            f"{model}: its weights are quantized already. Export the model that it was made from."
        )


def _load_tokenizer(model: str) -> Any:
    remedy = "Put the model's tokenizer.json beside its config.json."
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
    except Exception as error:  # with no files at all, even TypeError
        raise ExportError(f"{model}: has no tokenizer that can be loaded. {remedy}") from error
    if not tokenizer.is_fast:
        raise ExportError(f"{model}: its tokenizer has no tokenizer.json form. {remedy}")
    return tokenizer


def _load_weights(model: str, config: Any) -> Any:
    try:
        loaded, notes = transformers.AutoModelForCausalLM.from_pretrained(
            model,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:
        raise ExportError(
            f"{model}: its weights cannot be loaded: {gist(error)}. Download the model again. If "
            "it is ONNX alone, download it to a folder and give that."
        ) from error
    if notes["missing_keys"]:  # transformers would fill them at random
        raise ExportError(
            f"{model}: its weights lack {min(notes['missing_keys'])}. Export a whole language "
            "model, with its head."
        )
    return loaded.eval().requires_grad_(False)
