"""Loads a model's tokenizer, so that transformers 4 and 5 give the same one."""

from typing import Any

import tokenizers
import transformers

from edge_export.checkpoint.files import find_file, read_json
from edge_export.errors import ExportError

_IS_RELEASE_5 = not transformers.__version__.startswith("4.")


def load_tokenizer(model: str, config: Any) -> Any:
    """Returns the transformers tokenizer, which has a tokenizer.json form."""
    remedy = "Put the model's tokenizer.json beside its config.json."
    settings = read_json(model, "tokenizer_config.json") or {}
    try:
        is_new = "backend" in settings or settings.get("tokenizer_class") == "TokenizersBackend"
        if (is_new or _IS_RELEASE_5) and find_file(model, "tokenizer.json"):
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
    """Loads a tokenizer exactly as its tokenizer.json describes it.

    The model-specific classes of transformers 4 would override the BOS token and the prefix space
    of one that release 5 saved. Those of release 5 may replace any tokenizer's pre-tokenizer.
    """
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(
        model, **_translate_extra_tokens(settings)
    )
    saved = tokenizers.Tokenizer.from_file(str(find_file(model, "tokenizer.json")))
    tokenizer.backend_tokenizer.pre_tokenizer = saved.pre_tokenizer
    return tokenizer


def _translate_extra_tokens(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments that give transformers 4 the `extra_special_tokens` of release 5."""
    extra = settings.get("extra_special_tokens")
    if not isinstance(extra, list):
        return {}
    return {"extra_special_tokens": {}, "additional_special_tokens": extra}
