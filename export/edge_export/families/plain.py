"""Families that get optimum's plain graph. Only those whose configs have a quirk are listed."""

from edge_export.families.family import ModelFamily

PLAIN_FAMILIES = (
    ModelFamily("bloom", fixed_settings={"offset_alibi": 100, "skip_bias_add": True}),
    ModelFamily("codegen", fixed_settings={"rotary": True, "scale_attn_weights": True}),
    ModelFamily("gemma", renamed_keys={"hidden_activation": "hidden_act"}),
    ModelFamily("gpt_neox", fixed_settings={"position_embedding_type": "rotary"}),
    ModelFamily("gpt_oss", fixed_settings={"swiglu_alpha": 1.702, "swiglu_limit": 7.0}),
    ModelFamily("gptj", fixed_settings={"rotary": True, "scale_attn_weights": True}),
    ModelFamily(
        "mpt",
        fixed_settings={"logit_scale": None, "attn_config.alibi": True, "attn_config.qk_ln": False},
    ),
    ModelFamily("nemotron", fixed_settings={"rope_scaling": None}),
    ModelFamily(
        "qwen3_moe",
        fixed_settings={"qk_norm": True, "use_qk_norm": True},
        renamed_keys={"num_local_experts": "num_experts"},
    ),
)
