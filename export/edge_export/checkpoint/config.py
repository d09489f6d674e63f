"""Loads a model's config, and refuses any setting that should change the logits but is ignored.

Validation against PyTorch cannot find such a setting. The graph and the PyTorch model both come
from the installed transformers, so both would ignore it.
"""

import copy
import inspect
import json
import re
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import transformers
from transformers.activations import ACT2CLS
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from edge_export.checkpoint.files import make_not_found_error, read_json
from edge_export.checkpoint.rope import Json, translate_rope
from edge_export.errors import ExportError, summarize_error
from edge_export.families import get_family

_TOPICS = {  # each part of a model, and the words that mark a config key as affecting it
    "position embedding": "rope|rotary|mrope|nope|alibi",
    "attention": "window|sliding|swa|causal|bidirectional|sinks?|attention_chunk",
    "activation": "act|activation|swiglu",
    "normalization": "norm|layernorm|rmsnorm",
    "biases": "bias",
    "limits on values": "softcap|softcapping|cap|capping|clip|clamp",
    "scaling": "multipliers?|scale|scaling|scalar|mup",
    "layers": "experts|residual|per_layer|shared_layers",
}
_HARMLESS_WORDS = (  # these keys serve only training, kernels, other modalities or another key
    "dropout|pdrop|init|initializer|loss|lr|grad|lora|fusion|fused|fp32|summary|mm|vision|image|"
    "audio|sequence_parallel|max_window_layers|use_sliding_window|window_pattern"
)
_RECURRENT_TYPES = re.compile(
    "mamba|rwkv|bamba|jamba|zamba|falcon_h1|nemotron_h|recurrent_gemma|xlstm|qwen3_next|qwen3_5|"
    "plamo2|kimi_linear|olmo_hybrid|^minimax$"
)
_RECURRENT_LAYERS = re.compile("mamba|linear_attention|recurrent")


def load_config(model: str, max_context: int) -> Any:
    """Returns the transformers config of `model`, a folder or a name on the Hub.

    `max_context` is the device profile's context length. A longer sliding window has no effect, and
    is accepted.
    """
    settings = _translate(_read_config(model))
    _refuse_recurrent(model, settings)
    kind, place = settings.get("model_type"), f"{model}: config.json"
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise ExportError(
            f"{model}: transformers {transformers.__version__} does not know the model type "
            f"{kind!r}, and export runs no code that comes with a model. Choose another model."
        )
    _require_decoder(model, settings)
    settings.pop("quantization_config", None)  # transformers fails on a null one
    settings = text = translate_rope(settings, place)
    if isinstance(settings.get("text_config"), dict):
        settings["text_config"] = text = translate_rope(settings["text_config"], place)
    for other, name in get_family(kind).renamed_keys.items():
        if settings.get(other) is not None:
            settings[name] = settings.pop(other)
    try:
        config = transformers.CONFIG_MAPPING[kind].from_dict(copy.deepcopy(settings))
    except Exception as error:
        raise ExportError(
            f"{model}: config.json is not valid: {summarize_error(error)}."
        ) from error
    for key, value, topic in _find_unimplemented(text, config.get_text_config(), max_context):
        raise ExportError(
            f"{place}: {key} is {json.dumps(value)[:60]}, which changes the model's {topic}, and "
            f"export does not implement that for {kind}. Choose another model, or delete the key "
            "if the model does not use it."
        )
    return config


def _read_config(model: str) -> Json:
    settings = None if Path(model).is_file() else read_json(model, "config.json")
    if settings is None and not Path(model).exists():
        raise make_not_found_error(model)
    if settings is None:
        raise ExportError(
            f"{model}: not a model folder. Give the folder that holds config.json and the "
            "weights, or a name on the Hugging Face Hub."
        )
    return settings


def _translate(settings: Json) -> Json:
    """Applies the family's translation, and then that of the family which it leads to."""
    kinds = set()
    while (kind := str(settings.get("model_type"))) not in kinds:
        kinds.add(kind)
        settings = get_family(kind).translate(settings)
    return settings


def _refuse_recurrent(model: str, settings: Json) -> None:
    kind = str(settings.get("model_type"))
    holders = [each for each in (settings, settings.get("text_config")) if isinstance(each, dict)]
    layers = _RECURRENT_LAYERS.search(str([each.get("layer_types") for each in holders]))
    if layers or _RECURRENT_TYPES.search(kind):
        named = f" ({layers[0]})" if layers else ""
        raise ExportError(
            f"{model}: this {kind} model has recurrent layers{named}, whose state cannot be rolled "
            "back after a rejected draft. Choose a model without them, such as "
            "ibm-granite/granite-4.0-350m."
        )


def _require_decoder(model: str, settings: Json) -> None:
    """Raises unless the model is an unquantized, decoder-only language model.

    BERT and BART have causal classes too, so this checks the class that the model was trained as.
    """
    kind = settings["model_type"]
    causal = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(kind)
    trained = settings.get("architectures") or [causal]
    generates = any(str(name).endswith(("ForCausalLM", "LMHeadModel")) for name in trained)
    if causal is None or settings.get("is_encoder_decoder") or not generates:
        raise ExportError(
            f"{model}: {trained[0] or kind} is not a decoder-only language model. "
            "Choose one that generates text, such as HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    for key in ("quantization_config", "quantization", "compression_config"):
        if settings.get(key):
            raise ExportError(
                f"{model}: its weights are quantized already, as {key} in config.json says. "
                "Export the model that it was made from."
            )


def _find_unimplemented(
    settings: Json, config: Any, max_context: int
) -> Iterator[tuple[str, Any, str]]:
    """Yields each ignored key, with its value and the part of the model that it should change."""
    known, fixed = _get_known_keys(config), get_family(config.model_type).fixed_settings
    nested = {key: attrgetter(key)(config) for key in fixed if "." in key}
    for key, value in (settings | nested).items():
        topic = _get_topic(key)
        if value is None:
            continue
        if key in fixed:
            is_implemented = value == fixed[key]
        elif key == "layer_types":
            is_implemented = _supports_layer_types(config, key in known, max_context)
        elif key in known:
            is_implemented = topic != "activation" or not isinstance(value, str) or value in ACT2CLS
        else:
            is_implemented = (
                topic is None
                or _is_neutral(key, value, settings, max_context)
                or _is_duplicate_setting(value, topic, config, known)
            )
        if not is_implemented:
            yield key, value, topic or "attention"


def _get_known_keys(config: Any) -> set[str]:
    """Returns the keys that the config's class declares or sets. It stores any others unread."""
    kind = type(config)
    keys = {*inspect.signature(kind).parameters, *kind.attribute_map, *vars(kind())}
    keys.update(get_family(config.model_type).legacy_keys)
    # Every rotary embedding reads these two, whether or not the class declares them.
    has_rope = keys & {"rope_theta", "rope_parameters"}
    return keys | {"rope_theta", "rope_scaling"} if has_rope else keys


def _get_topic(key: str) -> str | None:
    """Returns the part of the model that a key's name refers to, or None for a harmless key."""
    if key.startswith("_") or _has_word(key, _HARMLESS_WORDS):
        return None
    return next((topic for topic, words in _TOPICS.items() if _has_word(key, words)), None)


def _has_word(key: str, words: str) -> bool:
    return re.search(f"(^|[_.])({words})(_|$)", key.lower()) is not None


def _is_neutral(key: str, value: Any, settings: Json, max_context: int) -> bool:
    """Whether the value says that the feature is off."""
    if _has_word(key, "causal|no_bias"):
        return value is True
    if not value:
        return True
    if type(value) not in (int, float):
        return False
    if _has_word(key, "window|attention_chunk"):
        is_off = settings.get("use_sliding_window") is False
        return is_off or not 0 < value < _limit_context(settings, max_context)
    # Attention's own scale is not 1, but the inverse square root of the head size.
    is_factor = _has_word(key, f"{_TOPICS['scaling']}|factor|pct|percent")
    return value == 1 and is_factor and not _has_word(key, "attention|attn|softmax")


def _is_duplicate_setting(value: Any, topic: str, config: Any, known: set[str]) -> bool:
    """Whether a known key on the same topic has the same value.

    Converters often keep a setting under its old name too, such as `norm_eps` or `rope_pct`.
    """
    others = [getattr(config, key, None) for key in known if _get_topic(key) == topic]
    return not isinstance(value, bool) and value in [o for o in others if not isinstance(o, bool)]


def _supports_layer_types(config: Any, reads_layer_types: bool, max_context: int) -> bool:
    """Whether transformers runs each layer as the config's `layer_types` says.

    A model that does not read that key gives every layer the same window, or none.
    """
    window = getattr(config, "sliding_window", None)
    kinds = {"full_attention", "sliding_attention"} if window else {"full_attention"}
    kinds.update(get_family(config.model_type).layer_types)
    if not reads_layer_types and window and window < _limit_context(vars(config), max_context):
        kinds = {"sliding_attention"}
    return isinstance(config.layer_types, list) and set(map(str, config.layer_types)) <= kinds


def _limit_context(settings: Json, max_context: int) -> int:
    own = settings.get("max_position_embeddings")
    return min(own, max_context) if isinstance(own, int) else max_context
