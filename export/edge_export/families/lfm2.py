"""LFM2 and LFM2.5: most layers have a gated short convolution in place of attention."""

from typing import Any

from edge_export.families.decoder import (
    Attention,
    Decoder,
    FeedForward,
    Layer,
    Rotary,
    ShortConvolution,
)
from edge_export.families.family import ModelFamily
from edge_export.families.llama import (
    find_unsupported_setting,
    get_head_size,
    make_decoder,
    read_linear,
    read_norm,
    read_rotary,
)


def read_lfm2(model: Any, context: int) -> Decoder:
    body, kinds = model.model, model.config.layer_types
    rotary = read_rotary(body.rotary_emb, context)

    def read_layer(index: int) -> Layer:
        layer, mlp = body.layers[index], body.layers[index].feed_forward
        is_conv = kinds[index] == "conv"
        return Layer(
            read_norm(layer.operator_norm),
            _read_convolution(layer.conv) if is_conv else _read_attention(layer.self_attn, rotary),
            read_norm(layer.ffn_norm),
            FeedForward(read_linear(mlp.w1), read_linear(mlp.w3), read_linear(mlp.w2), "silu"),
        )

    return make_decoder(model, context, read_norm(body.embedding_norm), read_layer)


def _read_attention(module: Any, rotary: Rotary) -> Attention:
    projections = (module.q_proj, module.k_proj, module.v_proj, module.out_proj)
    query, key, value, output = map(read_linear, projections)
    norms = read_norm(module.q_layernorm), read_norm(module.k_layernorm)
    return Attention(query, key, value, output, float(module.scaling), rotary, None, *norms)


def _read_convolution(module: Any) -> ShortConvolution:
    kernel, output = module.conv.weight[:, 0], read_linear(module.out_proj)
    input_gate, output_gate, value = read_linear(module.in_proj).split(*[len(kernel)] * 3)
    return ShortConvolution(input_gate, output_gate, value, output, kernel, module.conv.bias)


def _find_unsupported(config: Any) -> str | None:
    if config.hidden_size % (config.num_key_value_heads * get_head_size(config)):
        return "its hidden size is not a multiple of the width of its keys"
    if "full_attention" not in config.layer_types:
        return "it has no attention layer"
    return find_unsupported_setting(config, "silu")


LFM2 = ModelFamily(
    "lfm2",
    read_lfm2,
    _find_unsupported,
    fixed_settings={"block_use_swiglu": True, "use_pos_enc": True},
    renamed_keys={"theta": "rope_theta"},
    layer_types=("conv",),
)
