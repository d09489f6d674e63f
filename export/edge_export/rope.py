"""Reads the rotary embedding (RoPE) settings of a config.json.

transformers 5 keeps them all under `rope_parameters`. transformers 4, which export runs, ignores
that key and falls back on its defaults, so they are moved to the keys that it reads.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

from edge_export.errors import ExportError

Json = dict[str, Any]

_ORIGINAL = "original_max_position_embeddings"
_YARN = ("beta_fast", "beta_slow", "mscale", "mscale_all_dim", "truncate")
_PARAMETERS = {  # by type: those that it needs, and those that it may have
    "default": ((), ()),
    "linear": (("factor",), ()),
    "dynamic": (("factor",), ()),
    "llama3": (("factor", "low_freq_factor", "high_freq_factor"), ()),
    "yarn": ((), ("factor", "attention_factor", *_YARN)),
    "longrope": (("short_factor", "long_factor"), ("factor", "attention_factor")),
}
_ANY_TYPE = ("rope_type", "type", "rope_theta", "partial_rotary_factor", _ORIGINAL, "finetuned")
_OLD_TYPE_KEY = ("olmo", "olmo2", "phi3")  # their configs refuse the name `rope_type`
_NEOX_NAMES = {"rope_theta": "rotary_emb_base", "partial_rotary_factor": "rotary_pct"}


def translate_rope(settings: Json, place: object) -> Json:
    """`settings` as transformers 4 must get them. `place` names the file in errors."""
    key = "rope_scaling" if settings.get("rope_parameters") is None else "rope_parameters"
    rest = {name: value for name, value in settings.items() if name != "rope_parameters"}
    if not settings.get(key):
        return rest
    if conflict := rope_conflict(settings):
        raise ExportError(
            f"{place}: {conflict}, so it is unclear which the model was trained with. Delete the "
            "one that is wrong."
        )
    where = f"{place}: {key}"
    if not isinstance(settings[key], dict):
        raise ExportError(f"{where} is not an object. Use the model's own file.")
    rope, sliding = _by_layer_type(settings, key)
    if settings.get("model_type") == "gemma3_text" and sliding is not None:
        if sliding.keys() - {"rope_type", "rope_theta"} or _type(sliding) != "default":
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
    _require_known(rope, where)
    for name, neox_name in _NEOX_NAMES.items():
        if rope.get(name) is not None:
            rest[name] = rope[name]
            if settings.get("model_type") == "gpt_neox":
                rest[neox_name] = rope[name]
    return rest | _scaling(rope, settings, where)


def rope_conflict(settings: Json) -> str | None:
    """How `rope_parameters` contradicts the older keys beside it, if it does."""
    if not isinstance(settings.get("rope_parameters"), dict):
        return None
    rope, _ = _by_layer_type(settings, "rope_parameters")
    old = settings.get("rope_scaling")
    old = old if isinstance(old, dict) else {}
    # transformers 4 saves the keys that it ran with beside the one that it ignored.
    is_resaved = str(settings.get("transformers_version")).startswith("4.") and all(
        "rope_theta" in holder for holder in (settings, rope)
    )
    pairs = {f"rope_scaling.{name}": (old[name], rope.get(name)) for name in old.keys() - {"type"}}
    if old or is_resaved:
        pairs["rope_scaling.rope_type"] = (_type(old), _type(rope))
    if is_resaved:
        pairs |= {name: (settings.get(name), rope.get(name)) for name in _NEOX_NAMES}
    for name, values in sorted(pairs.items()):
        if None not in values and values[0] != values[1]:
            stated, other = map(json.dumps, values)
            return f"{name} is {stated}, but {other} in rope_parameters"
    return None


def longrope_length(settings: Mapping[str, Any]) -> Any:
    """Past this length longrope changes its frequencies, and with them every cached key."""
    for key in ("rope_parameters", "rope_scaling"):
        if isinstance(settings.get(key), dict):
            for rope in _by_layer_type(settings, key):
                if rope is not None and _type(rope) == "longrope":
                    return settings.get(_ORIGINAL) or rope.get(_ORIGINAL)
    return None


def _by_layer_type(settings: Mapping[str, Any], key: str) -> tuple[Json, Json | None]:
    """The parameters of full attention, and of sliding attention if that has its own."""
    rope = settings[key]
    full, sliding = (rope.get(kind) for kind in ("full_attention", "sliding_attention"))
    if "sliding_attention" not in str(settings.get("layer_types", "sliding_attention")):
        sliding = None
    if not isinstance(sliding, dict):
        return (full if isinstance(full, dict) else rope), None
    return (full if isinstance(full, dict) else sliding), sliding


def _type(rope: Json) -> str:
    kind = str(rope.get("rope_type") or rope.get("type") or "default")
    return "longrope" if kind == "su" else kind  # its name in the first Phi-3 models


def _require_known(rope: Json, where: str) -> None:
    kind = _type(rope)
    if kind not in _PARAMETERS:
        raise ExportError(
            f"{where} has the type {kind!r}, which export does not implement. Choose a model with "
            f"one of {', '.join(_PARAMETERS)}."
        )
    needed, optional = _PARAMETERS[kind]
    given = {name for name, value in rope.items() if value is not None}
    if missing := set(needed) - given:
        raise ExportError(f"{where} lacks {min(missing)}. Use the model's own file.")
    if unknown := given - {*needed, *optional, *_ANY_TYPE}:
        raise ExportError(
            f"{where} has {min(unknown)}, which export does not implement for the type {kind!r}. "
            "Choose another model, or delete the key if the model does not use it."
        )


def _scaling(rope: Json, settings: Json, where: str) -> Json:
    """`rope_scaling`, with whatever transformers 5 would infer spelled out."""
    kind = _type(rope)
    if kind == "default":
        return {"rope_scaling": None}
    needed, optional = _PARAMETERS[kind]
    scaling = {name: rope[name] for name in (*needed, *optional) if rope.get(name) is not None}
    scaling["type" if settings.get("model_type") in _OLD_TYPE_KEY else "rope_type"] = kind
    if kind in ("linear", "dynamic"):
        return {"rope_scaling": scaling}

    is_new = settings.get("rope_parameters") is not None
    longest: Any = settings.get("max_position_embeddings")
    outer = settings.get(_ORIGINAL) if is_new or kind == "longrope" else None
    original = outer or rope.get(_ORIGINAL) or longest
    if kind != "longrope" and "factor" in scaling:
        longest = longest or original  # it matters only where the factor must be inferred
    numbers = (longest, original, scaling.get("factor", 2))
    if not all(isinstance(number, int | float) and number > 0 for number in numbers):
        raise ExportError(
            f"{where} needs positive numbers for factor, {_ORIGINAL} and max_position_embeddings. "
            "Use the model's own file."
        )
    ratio = longest / original
    if kind != "longrope":
        return {"rope_scaling": {"factor": ratio, _ORIGINAL: original} | scaling}

    # Given the original length, transformers 4 puts the ratio in place of the stated factor.
    factor = scaling.pop("factor", ratio)
    if factor != ratio and (is_new or not outer):
        growth = max(math.log(factor), 0) / math.log(max(original, 2))
        scaling.setdefault("attention_factor", math.sqrt(1 + growth))
    return {"rope_scaling": scaling, _ORIGINAL: original}
