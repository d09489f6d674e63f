"""Llama, and models of the same architecture such as SmolLM2.

Each layer has RMSNorm, grouped-query attention with rotary embeddings, RMSNorm again, and a SwiGLU
feed-forward network. The tuned graphs read the weights by the names of transformers' Llama modules:

    model.embed_tokens, model.rotary_emb, model.norm, lm_head
    model.layers[i].input_layernorm, .post_attention_layernorm
    model.layers[i].self_attn.q_proj, .k_proj, .v_proj, .o_proj, and perhaps .q_norm, .k_norm
    model.layers[i].mlp.gate_proj, .up_proj, .down_proj

The projections may have biases, and `lm_head` may be tied to the embedding.
"""

from typing import Any

from edge_export.families.family import ModelFamily

_HEAD_SIZE_MULTIPLE = 16  # GroupQueryAttention's rotary embedding takes no other size


def find_unsupported_setting(model: Any, context: int) -> str | None:
    """Returns the setting of a Llama-like model that the tuned graph lacks, if there is one."""
    if model.config.hidden_act not in ("silu", "swish"):
        return f"its activation is {model.config.hidden_act}, not SiLU"
    for layer in model.model.layers:
        window = getattr(layer.self_attn, "sliding_window", None)
        if window is not None and window < context:
            return f"it attends within a sliding window of {window} tokens"
        head_size = layer.self_attn.head_dim
        if head_size % _HEAD_SIZE_MULTIPLE:
            return f"its head size, {head_size}, is not a multiple of {_HEAD_SIZE_MULTIPLE}"
    return None


LLAMA = ModelFamily("llama", find_unsupported_setting)
