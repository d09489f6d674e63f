"""Gemma 3 and FunctionGemma. Of a multimodal model, only the text part is read.

Each block has a norm of its output too, and so has each head of queries and keys. Most layers have
a sliding window, and a rotary embedding of their own.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from edge_export.families.decoder import Decoder, Layer, Norm, Rotary
from edge_export.families.family import ModelFamily, extract_text_model
from edge_export.families.llama import (
    find_unsupported_setting,
    get_layer_window,
    make_decoder,
    read_attention,
    read_feed_forward,
    read_rotary,
)


def read_gemma3(model: Any, context: int) -> Decoder:
    body, config = model.model, model.config
    rotaries = {kind: _read_rotary(body, context, kind) for kind in set(config.layer_types)}

    def read_layer(index: int) -> Layer:
        layer, rotary = body.layers[index], rotaries[config.layer_types[index]]
        attention = read_attention(layer.self_attn, rotary, get_layer_window(config, index))
        attention.query_norm = _read_norm(layer.self_attn.q_norm)
        attention.key_norm = _read_norm(layer.self_attn.k_norm)
        return Layer(
            _read_norm(layer.input_layernorm),
            attention,
            _read_norm(layer.pre_feedforward_layernorm),
            read_feed_forward(layer.mlp, config.hidden_activation),
            mixer_output_norm=_read_norm(layer.post_attention_layernorm),
            feed_forward_output_norm=_read_norm(layer.post_feedforward_layernorm),
        )

    decoder = make_decoder(model, context, _read_norm(body.norm), read_layer)
    return replace(decoder, embedding_scale=config.hidden_size**0.5)


def _read_norm(module: Any) -> Norm:
    return Norm(1 + module.weight, float(module.eps))


def _read_rotary(body: Any, context: int, layer_type: str) -> Rotary:
    if not hasattr(body, "rotary_emb_local"):  # transformers 5 has one module for both types
        return read_rotary(body.rotary_emb, context, layer_type)
    is_local = layer_type == "sliding_attention"
    return read_rotary(body.rotary_emb_local if is_local else body.rotary_emb, context)


def _find_unsupported(config: Any) -> str | None:
    if config.final_logit_softcapping is not None:
        return "it has a soft cap on its logits"
    return find_unsupported_setting(config, config.hidden_activation)


GEMMA3 = ModelFamily(
    "gemma3_text",
    read_gemma3,
    _find_unsupported,
    fixed_settings={"attn_logit_softcapping": None, "use_bidirectional_attention": False},
    legacy_keys=("rope_local_base_freq",),
)
GEMMA3_MULTIMODAL = ModelFamily(
    "gemma3", translate=partial(extract_text_model, model_type="gemma3_text")
)
