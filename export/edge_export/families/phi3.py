"""Phi-3, Phi-3.5 and Phi-4-mini: Llama with joined projections, and perhaps a partial rotation."""

from typing import Any

from edge_export.families.decoder import Attention, Decoder, Layer
from edge_export.families.family import ModelFamily
from edge_export.families.llama import (
    HEAD_SIZE_MULTIPLE,
    find_unsupported_setting,
    get_head_size,
    make_decoder,
    read_joined_feed_forward,
    read_linear,
    read_norm,
    read_rotary,
)


def read_phi3(model: Any, context: int) -> Decoder:
    body, config = model.model, model.config
    rotary = read_rotary(body.rotary_emb, context)
    heads = (config.num_attention_heads, config.num_key_value_heads, config.num_key_value_heads)
    widths = [count * get_head_size(config) for count in heads]

    def read_layer(index: int) -> Layer:
        layer = body.layers[index]
        query, key, value = read_linear(layer.self_attn.qkv_proj).split(*widths)
        output, scale = read_linear(layer.self_attn.o_proj), float(layer.self_attn.scaling)
        return Layer(
            read_norm(layer.input_layernorm),
            Attention(query, key, value, output, scale, rotary, config.sliding_window),
            read_norm(layer.post_attention_layernorm),
            read_joined_feed_forward(
                layer.mlp.gate_up_proj, layer.mlp.down_proj, config.hidden_act
            ),
        )

    return make_decoder(model, context, read_norm(body.norm), read_layer)


def _find_unsupported(config: Any) -> str | None:
    rope = getattr(config, "rope_parameters", None) or vars(config)  # transformers 5, or 4
    rotated = int(get_head_size(config) * rope.get("partial_rotary_factor", 1))
    if rotated % HEAD_SIZE_MULTIPLE:
        return f"it rotates {rotated} channels of a head, not a multiple of {HEAD_SIZE_MULTIPLE}"
    return find_unsupported_setting(config)


PHI3 = ModelFamily("phi3", read_phi3, _find_unsupported, legacy_keys=("partial_rotary_factor",))
