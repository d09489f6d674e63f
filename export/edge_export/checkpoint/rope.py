"""Reads the rotary embedding (RoPE) settings of a config.json. Needs no PyTorch.

transformers 5 keeps them all under `rope_parameters`. transformers 4 ignores that key and uses its
defaults, so the settings are moved to the older keys, which both releases read.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

from edge_export.errors import ExportError

Json = dict[str, Any]

_ORIGINAL_LENGTH = "original_max_position_embeddings"
_YARN_PARAMETERS = ("beta_fast", "beta_slow", "mscale", "mscale_all_dim", "truncate")
_PARAMETERS = {  # the required and the optional parameters of each RoPE type
    "default": ((), ()),
    "linear": (("factor",), ()),
    "dynamic": (("factor",), ()),
    "llama3": (("factor", "low_freq_factor", "high_freq_factor"), ()),
    "yarn": ((), ("factor", "attention_factor", *_YARN_PARAMETERS)),
    "longrope": (("short_factor", "long_factor"), ("factor", "attention_factor")),
}
_COMMON_KEYS = (
    "rope_type",
    "type",
    "rope_theta",
    "partial_rotary_factor",
    _ORIGINAL_LENGTH,
    "finetuned",
)
_USES_OLD_TYPE_KEY = ("olmo", "olmo2", "phi3")  # these configs refuse `rope_type`
_NEOX_NAMES = {"rope_theta": "rotary_emb_base", "partial_rotary_factor": "rotary_pct"}


def translate_rope(settings: Json, place: object) -> Json:
    """Returns the config with the RoPE keys of transformers 4. `place` names the file in errors."""
    key = "rope_scaling" if settings.get("rope_parameters") is None else "rope_parameters"
    rest = {name: value for name, value in settings.items() if name != "rope_parameters"}
    if not settings.get(key):
        return rest
    if conflict := find_rope_conflict(settings):
        raise ExportError(
            f"{place}: {conflict}, so it is unclear which the model was trained with. Delete the "
            "one that is wrong."
        )
    where = f"{place}: {key}"
    if not isinstance(settings[key], dict):
        raise ExportError(f"{where} is not an object. Use the model's own file.")
    rope, sliding = _split_by_layer_type(settings, key)
    if settings.get("model_type") == "gemma3_text" and sliding is not None:
        if sliding.keys() - {"rope_type", "rope_theta"} or _get_rope_type(sliding) != "default":
            raise ExportError(
                f"{where}.sliding_attention sets more than rope_theta, which export does not "
                "implement. Choose another model."
            )
        if "rope_theta" in sliding:
            rest["rope_local_base_freq"] = sliding["rope_theta"]
    elif sliding is not None and sliding != rope:
        raise ExportError(
            f"{where} differs between layer types, which export implements only for Gemma 3. "
            "Choose another model."
        )
    _check_parameters(rope, where)
    for name, neox_name in _NEOX_NAMES.items():
        if rope.get(name) is not None:
            rest[name] = rope[name]
            if settings.get("model_type") == "gpt_neox":
                rest[neox_name] = rope[name]
    return rest | _make_rope_scaling(rope, settings, where)


def find_rope_conflict(settings: Json) -> str | None:
    """Describes how `rope_parameters` contradicts the older RoPE keys. None if it does not."""
    if not isinstance(settings.get("rope_parameters"), dict):
        return None
    rope, _ = _split_by_layer_type(settings, "rope_parameters")
    old = settings.get("rope_scaling")
    old = old if isinstance(old, dict) else {}
    # When transformers 4 saves such a model again, it writes the old keys that it ran with next
    # to the `rope_parameters` that it ignored.
    is_resaved = str(settings.get("transformers_version")).startswith("4.") and all(
        "rope_theta" in holder for holder in (settings, rope)
    )
    pairs = {f"rope_scaling.{name}": (old[name], rope.get(name)) for name in old.keys() - {"type"}}
    if old or is_resaved:
        pairs["rope_scaling.rope_type"] = (_get_rope_type(old), _get_rope_type(rope))
    if is_resaved:
        pairs |= {name: (settings.get(name), rope.get(name)) for name in _NEOX_NAMES}
    for name, values in sorted(pairs.items()):
        if None not in values and values[0] != values[1]:
            stated, other = map(json.dumps, values)
            return f"{name} is {stated}, but {other} in rope_parameters"
    return None


def get_longrope_length(settings: Mapping[str, Any]) -> Any:
    """Returns the length at which LongRoPE switches frequencies. None for any other RoPE type.

    The switch invalidates every cached key, so the context must end there.
    """
    for key in ("rope_parameters", "rope_scaling"):
        if isinstance(settings.get(key), dict):
            for rope in _split_by_layer_type(settings, key):
                if rope is not None and _get_rope_type(rope) == "longrope":
                    return settings.get(_ORIGINAL_LENGTH) or rope.get(_ORIGINAL_LENGTH)
    return None


def _split_by_layer_type(settings: Mapping[str, Any], key: str) -> tuple[Json, Json | None]:
    """Returns the RoPE parameters of full attention, and of sliding attention if it has its own."""
    rope = settings[key]
    full, sliding = (rope.get(kind) for kind in ("full_attention", "sliding_attention"))
    if "sliding_attention" not in str(settings.get("layer_types", "sliding_attention")):
        sliding = None
    if not isinstance(sliding, dict):
        return (full if isinstance(full, dict) else rope), None
    return (full if isinstance(full, dict) else sliding), sliding


def _get_rope_type(rope: Json) -> str:
    kind = str(rope.get("rope_type") or rope.get("type") or "default")
    return "longrope" if kind == "su" else kind  # the first Phi-3 models call it "su"


def _check_parameters(rope: Json, where: str) -> None:
    kind = _get_rope_type(rope)
    if kind not in _PARAMETERS:
        raise ExportError(
            f"{where} has the type {kind!r}, which export does not implement. Choose a model with "
            f"one of {', '.join(_PARAMETERS)}."
        )
    required, optional = _PARAMETERS[kind]
    given = {name for name, value in rope.items() if value is not None}
    if missing := set(required) - given:
        raise ExportError(f"{where} lacks {min(missing)}. Use the model's own file.")
    if unknown := given - {*required, *optional, *_COMMON_KEYS}:
        raise ExportError(
            f"{where} has {min(unknown)}, which export does not implement for the type {kind!r}. "
            "Choose another model, or delete the key if the model does not use it."
        )


def _make_rope_scaling(rope: Json, settings: Json, where: str) -> Json:
    """Returns the `rope_scaling` setting, with the values that transformers 5 infers filled in."""
    kind = _get_rope_type(rope)
    if kind == "default":
        return {"rope_scaling": None}
    required, optional = _PARAMETERS[kind]
    scaling = {name: rope[name] for name in (*required, *optional) if rope.get(name) is not None}
    scaling["type" if settings.get("model_type") in _USES_OLD_TYPE_KEY else "rope_type"] = kind
    if kind in ("linear", "dynamic"):
        return {"rope_scaling": scaling}

    is_new = settings.get("rope_parameters") is not None
    longest: Any = settings.get("max_position_embeddings")
    outer = settings.get(_ORIGINAL_LENGTH) if is_new or kind == "longrope" else None
    original = outer or rope.get(_ORIGINAL_LENGTH) or longest
    if kind != "longrope" and "factor" in scaling:
        longest = longest or original  # it matters only where the factor must be inferred
    numbers = (longest, original, scaling.get("factor", 2))
    if not all(isinstance(number, int | float) and number > 0 for number in numbers):
        raise ExportError(
            f"{where} needs positive numbers for factor, {_ORIGINAL_LENGTH} and "
            "max_position_embeddings. Use the model's own file."
        )
    ratio = longest / original
    if kind != "longrope":
        return {"rope_scaling": {"factor": ratio, _ORIGINAL_LENGTH: original} | scaling}

    # Given the original length, transformers 4 replaces the stated factor with the ratio.
    factor = scaling.pop("factor", ratio)
    if factor != ratio and (is_new or not outer):
        growth = max(math.log(factor), 0) / math.log(max(original, 2))
        scaling.setdefault("attention_factor", math.sqrt(1 + growth))
    return {"rope_scaling": scaling, _ORIGINAL_LENGTH: original}
