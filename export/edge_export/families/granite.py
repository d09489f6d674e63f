"""Granite 3 and the dense models of Granite 4: Llama with four multipliers.

They scale the embedding, the attention scores, each block's output and the logits. Granite 4 also
joins the gate and up projections, and may have no position embedding.
"""

from dataclasses import replace
from typing import Any

import torch

from edge_export.families.decoder import Decoder, Layer
from edge_export.families.family import Json, ModelFamily
from edge_export.families.llama import (
    find_unsupported_setting,
    make_decoder,
    read_attention,
    read_joined_feed_forward,
    read_llama,
    read_norm,
    read_rotary,
)


def read_granite(model: Any, context: int) -> Decoder:
    return _fold_multipliers(read_llama(model, context), model.config)


def read_granite4(model: Any, context: int) -> Decoder:
    body, config = model.model, model.config
    rotary = None if body.rotary_emb is None else read_rotary(body.rotary_emb, context)

    def read_layer(index: int) -> Layer:
        layer, mlp = body.layers[index], body.layers[index].shared_mlp
        return Layer(
            read_norm(layer.input_layernorm),
            read_attention(layer.self_attn, rotary, None),
            read_norm(layer.post_attention_layernorm),
            read_joined_feed_forward(mlp.input_linear, mlp.output_linear, config.hidden_act),
        )

    return _fold_multipliers(make_decoder(model, context, read_norm(body.norm), read_layer), config)


def _fold_multipliers(decoder: Decoder, config: Any) -> Decoder:
    """Applies three of the multipliers. `read_attention` has read the fourth as its scale."""

    def read_layer(index: int) -> Layer:
        layer = decoder.read_layer(index)
        for linear in (layer.mixer.output, layer.feed_forward.down):
            linear.divide_outputs(1 / torch.tensor(config.residual_multiplier))
        return layer

    decoder.norm.gain /= config.logits_scaling
    return replace(decoder, read_layer=read_layer, embedding_scale=config.embedding_multiplier)


def _find_unsupported(config: Any) -> str | None:
    if config.num_local_experts:
        return "it is a mixture of experts"
    return find_unsupported_setting(config)


def _translate(settings: Json) -> Json:
    """Gives the layer types the names of transformers 4, which release 5 reads too."""
    kinds = settings.get("layer_types") or settings.get("layers_block_type") or ["mamba"]
    if isinstance(kinds, list):
        kinds = ["attention" if kind == "full_attention" else kind for kind in kinds]
    unused = ("layers_block_type", "time_step_limit")  # the second is for Mamba layers
    kept = {key: value for key, value in settings.items() if key not in unused}
    return kept | {"layer_types": kinds}


GRANITE = ModelFamily("granite", read_granite, find_unsupported_setting)
GRANITE4 = ModelFamily(
    "granitemoehybrid", read_granite4, _find_unsupported, _translate, layer_types=("attention",)
)
