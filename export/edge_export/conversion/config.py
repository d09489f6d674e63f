"""Loads a model's config, and refuses any setting of its arithmetic that would be ignored.

The comparison with PyTorch cannot find such a setting, because the graph and the PyTorch model
both come from the pinned transformers, and would ignore it alike.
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

from edge_export.errors import ExportError, gist
from edge_export.rope import Json, translate_rope

_RENAMED = {  # by model type: a key of other releases of transformers, and the one to give it as
    "gemma": {"hidden_activation": "hidden_act"},
    "qwen3_moe": {"num_local_experts": "num_experts"},
}
_HARD_WIRED: dict[str, Json] = {  # by model type: what its code does, whatever the key says
    "bloom": {"offset_alibi": 100, "skip_bias_add": True},
    "codegen": {"rotary": True, "scale_attn_weights": True},
    "gemma3_text": {"attn_logit_softcapping": None, "use_bidirectional_attention": False},
    "gpt_neox": {"position_embedding_type": "rotary"},
    "gpt_oss": {"swiglu_alpha": 1.702, "swiglu_limit": 7.0},
    "gptj": {"rotary": True, "scale_attn_weights": True},
    "mpt": {"logit_scale": None, "attn_config.alibi": True, "attn_config.qk_ln": False},
    "nemotron": {"rope_scaling": None},
    "qwen2": {"attention_bias": True, "qkv_bias": True},
    "qwen3": {"qk_norm": True, "use_qk_norm": True},
    "qwen3_moe": {"qk_norm": True, "use_qk_norm": True},
}
_TOPICS = {  # the words of a key's name that show what it would change
    "position embedding": "rope|rotary|mrope|nope|alibi",
    "attention": "window|sliding|swa|causal|bidirectional|sinks?|attention_chunk",
    "activation": "act|activation|swiglu",
    "normalization": "norm|layernorm|rmsnorm",
    "biases": "bias",
    "limits on values": "softcap|softcapping|cap|capping|clip|clamp",
    "scaling": "multipliers?|scale|scaling|scalar|mup",
    "layers": "experts|residual|per_layer|shared_layers",
}
_INERT = (  # words of keys that serve only training, kernels, other modalities or another key
    "dropout|pdrop|init|initializer|loss|lr|grad|lora|fusion|fused|fp32|summary|mm|vision|image|"
    "audio|max_window_layers|use_sliding_window|window_pattern"
)


def load_config(model: str, most_context: int) -> Any:
    """`most_context` is the device profile's. No sliding window beyond it has any effect."""
    settings = _read(model)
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
    for other, name in _RENAMED.get(kind, {}).items():
        if settings.get(other) is not None:
            settings[name] = settings.pop(other)
    try:
        config = transformers.CONFIG_MAPPING[kind].from_dict(copy.deepcopy(settings))
    except Exception as error:
        raise ExportError(f"{model}: config.json is not valid: {gist(error)}.") from error
    for key, value, topic in _unimplemented(text, config.get_text_config(), most_context):
        raise ExportError(
            f"{place}: {key} is {json.dumps(value)[:60]}, which changes the model's {topic}, and "
            f"export does not implement that for {kind}. Choose another model, or delete the key "
            "if the model does not use it."
        )
    return config


def _read(model: str) -> Json:
    path = Path(model)
    if path.is_file() or (path.is_dir() and not (path / "config.json").is_file()):
        raise ExportError(
            f"{model}: not a model folder. Give the folder that holds config.json and the "
            "weights, or a name on the Hugging Face Hub."
        )
    try:
        settings: Json = transformers.PretrainedConfig.get_config_dict(model)[0]
    except Exception as error:  # the Hub's errors, the network's and the parser's share no base
        if path.is_dir():
            raise ExportError(f"{model}: config.json cannot be read: {gist(error)}.") from error
        raise ExportError(
            f"{model}: no such folder, and no model of that name could be fetched from the Hugging "
            "Face Hub. Check the name and the connection, or log in with `hf auth login`."
        ) from error
    return settings


def _require_decoder(model: str, settings: Json) -> None:
    """BERT and BART have causal classes too, so the class that was trained decides."""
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


def _unimplemented(
    settings: Json, config: Any, most_context: int
) -> Iterator[tuple[str, Any, str]]:
    """Each such key, its value, and the part of the model that it would change."""
    known, wired = _known_keys(config), _HARD_WIRED.get(config.model_type, {})
    nested = {key: attrgetter(key)(config) for key in wired if "." in key}
    for key, value in (settings | nested).items():
        topic = _topic(key)
        if value is None:
            continue
        if key in wired:
            is_implemented = value == wired[key]
        elif key == "layer_types":
            is_implemented = _has_layer_types(config, key in known, most_context)
        elif key in known:
            is_implemented = topic != "activation" or not isinstance(value, str) or value in ACT2CLS
        else:
            is_implemented = (
                topic is None
                or _is_neutral(key, value, settings, most_context)
                or _repeats_known(value, topic, config, known)
            )
        if not is_implemented:
            yield key, value, topic or "attention"


def _known_keys(config: Any) -> set[str]:
    """Those that the config's class declares or sets, as against those that it merely stores."""
    kind = type(config)
    keys = {*inspect.signature(kind).parameters, *kind.attribute_map, *vars(kind())}
    # Every rotary embedding looks for a scaling, whether or not the class declares one.
    return keys | {"rope_scaling"} if "rope_theta" in keys else keys


def _topic(key: str) -> str | None:
    if key.startswith("_") or _has_word(key, _INERT):
        return None
    return next((topic for topic, words in _TOPICS.items() if _has_word(key, words)), None)


def _has_word(key: str, words: str) -> bool:
    return re.search(f"(^|[_.])({words})(_|$)", key.lower()) is not None


def _is_neutral(key: str, value: Any, settings: Json, most_context: int) -> bool:
    """Whether the value says that the feature is off."""
    if _has_word(key, "causal|no_bias"):
        return value is True
    if not value:
        return True
    if type(value) not in (int, float):
        return False
    if _has_word(key, "window|attention_chunk"):
        is_off = settings.get("use_sliding_window") is False
        return is_off or not 0 < value < _context(settings, most_context)
    # Attention's own scale is not 1, but the inverse square root of the head size.
    is_factor = _has_word(key, f"{_TOPICS['scaling']}|factor|pct|percent")
    return value == 1 and is_factor and not _has_word(key, "attention|attn|softmax")


def _repeats_known(value: Any, topic: str, config: Any, known: set[str]) -> bool:
    """Converters often keep a setting under its old name too, as `norm_eps` or `rope_pct`."""
    others = [getattr(config, key, None) for key in known if _topic(key) == topic]
    return not isinstance(value, bool) and value in [o for o in others if not isinstance(o, bool)]


def _has_layer_types(config: Any, reads_them: bool, most_context: int) -> bool:
    """A model that does not read them gives every layer the same window, or none."""
    window = getattr(config, "sliding_window", None)
    kinds = {"full_attention", "sliding_attention"} if window else {"full_attention"}
    if not reads_them and window and window < _context(vars(config), most_context):
        kinds = {"sliding_attention"}
    return isinstance(config.layer_types, list) and set(map(str, config.layer_types)) <= kinds


def _context(settings: Json, most_context: int) -> int:
    own = settings.get("max_position_embeddings")
    return min(own, most_context) if isinstance(own, int) else most_context
