"""Mistral and Ministral: Llama with a sliding window, in all layers or in some."""

from functools import partial

from edge_export.families.family import Json, ModelFamily, extract_text_model
from edge_export.families.llama import find_unsupported_setting, get_layer_window, read_llama

_MINISTRAL3_DEFAULTS = {"head_dim": 128, "rms_norm_eps": 1e-5, "sliding_window": None}


def _translate_mistral(settings: Json) -> Json:
    """Ministral 8B says that it is a Mistral. Only its `layer_types` tell them apart."""
    if settings.get("layer_types") and settings.get("sliding_window"):
        return settings | {"model_type": "ministral"}
    return settings


def _translate_ministral3(settings: Json) -> Json:
    """Returns the config of a Mistral, which transformers 4 can load too.

    Ministral 3 differs only past its original context length, where it scales its queries up. So
    the context ends there.
    """
    if not isinstance(settings.get("rope_parameters"), dict):
        return settings
    rope, changes = dict(settings["rope_parameters"]), {"model_type": "mistral"}
    rope.pop("max_position_embeddings", None)
    original = rope.get("original_max_position_embeddings")
    if original and rope.pop("llama_4_scaling_beta", None):
        changes["max_position_embeddings"] = original
    return _MINISTRAL3_DEFAULTS | settings | changes | {"rope_parameters": rope}


MISTRAL = ModelFamily(
    "mistral",
    partial(read_llama, get_window=lambda config, index: config.sliding_window),
    find_unsupported_setting,
    _translate_mistral,
)
MINISTRAL = ModelFamily(
    "ministral", partial(read_llama, get_window=get_layer_window), find_unsupported_setting
)
MINISTRAL3 = ModelFamily("ministral3", translate=_translate_ministral3)
MISTRAL3_MULTIMODAL = ModelFamily(
    "mistral3", translate=partial(extract_text_model, model_type="mistral")
)
