"""The record that describes a model family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from edge_export.families.decoder import Decoder

Json = dict[str, Any]

_SHARED_KEYS = ("eos_token_id", "tie_word_embeddings", "quantization_config", "quantization")


@dataclass(frozen=True)
class ModelFamily:
    model_type: str
    """As in config.json."""
    read_decoder: Callable[[Any, int], Decoder] | None = None
    """Takes the transformers model and the context length. A family without this function and the
    next gets the plain graph."""
    find_unsupported: Callable[[Any], str | None] | None = None
    """Takes the transformers config, and returns why `read_decoder` cannot describe that model, or
    None if it can."""
    translate: Callable[[Json], Json] = dict
    """Rewrites config.json into a form that every supported release of transformers reads alike.
    The result may have another `model_type`."""
    fixed_settings: Mapping[str, Any] = field(default_factory=dict)
    """Config keys that transformers ignores for this family, with the value that its code assumes.
    A config with any other value is refused."""
    renamed_keys: Mapping[str, str] = field(default_factory=dict)
    """Config keys that other releases of transformers write, with the name that ours reads."""
    legacy_keys: tuple[str, ...] = ()
    """Config keys that transformers 5 reads for this family, but no longer declares."""
    layer_types: tuple[str, ...] = ()
    """The entries of `layer_types` that it has besides full and sliding attention."""


def extract_text_model(settings: Json, model_type: str) -> Json:
    """Returns the config of a multimodal model's text part, whose type defaults to `model_type`."""
    text = settings.get("text_config")
    if not isinstance(text, dict):
        return settings
    outer = {key: settings[key] for key in _SHARED_KEYS if settings.get(key)}
    trained = [
        str(name).replace("ForConditionalGeneration", "ForCausalLM")
        for name in settings.get("architectures") or ()
    ]
    return {"model_type": model_type} | text | outer | {"architectures": trained}
