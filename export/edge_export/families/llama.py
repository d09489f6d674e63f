"""Llama, and models of the same architecture such as SmolLM2.

Each layer has RMSNorm, grouped-query attention with rotary embeddings, RMSNorm again, and a gated
feed-forward network. The other families differ from it in a few places, and so read the rest of
their modules with the functions here. A linear module is a `LazyLinear` of `checkpoint/lazy.py`.
"""

from collections.abc import Callable
from typing import Any, Literal

import torch

from edge_export.families.decoder import (
    Attention,
    Decoder,
    FeedForward,
    Layer,
    Linear,
    Norm,
    Rotary,
    Table,
)
from edge_export.families.family import ModelFamily

ACTIVATIONS: dict[str, Literal["silu", "gelu_tanh"]] = {
    "silu": "silu",
    "swish": "silu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}
HEAD_SIZE_MULTIPLE = 16
"""GroupQueryAttention rotates no other number of channels."""


def read_llama(
    model: Any, context: int, get_window: Callable[[Any, int], int | None] = lambda *_: None
) -> Decoder:
    """`get_window` takes the config and a layer's index, and returns its sliding window."""
    body, config = model.model, model.config
    rotary = read_rotary(body.rotary_emb, context)

    def read_layer(index: int) -> Layer:
        layer = body.layers[index]
        return Layer(
            read_norm(layer.input_layernorm),
            read_attention(layer.self_attn, rotary, get_window(config, index)),
            read_norm(layer.post_attention_layernorm),
            read_feed_forward(layer.mlp, config.hidden_act),
        )

    return make_decoder(model, context, read_norm(body.norm), read_layer)


def make_decoder(
    model: Any, context: int, norm: Norm, read_layer: Callable[[int], Layer]
) -> Decoder:
    config, embedding = model.config, Table(model.model.embed_tokens.weight)
    head = embedding if model.lm_head.weight is embedding.stored else Table(model.lm_head.weight)
    sizes = config.num_attention_heads, config.num_key_value_heads, get_head_size(config)
    return Decoder(embedding, head, norm, config.num_hidden_layers, read_layer, *sizes, context)


def read_linear(module: Any) -> Linear:
    weight, bias = module.read()
    return Linear(weight, bias, module)


def read_norm(module: Any) -> Norm:
    return Norm(module.weight.clone(), float(module.variance_epsilon))


def read_rotary(module: Any, context: int, *layer_type: str) -> Rotary:
    """Computes RoPE's tables with the model's own code, whatever its kind of scaling."""
    tables = module(torch.zeros(1), torch.arange(context)[None], *layer_type)
    return Rotary(*(table[0, :, : table.shape[2] // 2] for table in tables))


def read_attention(module: Any, rotary: Rotary | None, window: int | None) -> Attention:
    query, key, value, output = (read_linear(getattr(module, f"{name}_proj")) for name in "qkvo")
    return Attention(query, key, value, output, float(module.scaling), rotary, window)


def read_feed_forward(module: Any, activation: str) -> FeedForward:
    gate, up, down = map(read_linear, (module.gate_proj, module.up_proj, module.down_proj))
    return FeedForward(gate, up, down, ACTIVATIONS[activation])


def read_joined_feed_forward(gate_up: Any, down: Any, activation: str) -> FeedForward:
    """Reads a feed-forward network whose gate and up projections are one module."""
    joined = read_linear(gate_up)
    gate, up = joined.split(*[len(joined.weight) // 2] * 2)
    return FeedForward(gate, up, read_linear(down), ACTIVATIONS[activation])


def get_layer_window(config: Any, index: int) -> int | None:
    """Returns a layer's sliding window, in a model whose `layer_types` say which layers have it."""
    return config.sliding_window if config.layer_types[index] == "sliding_attention" else None


def get_head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads)


def find_unsupported_setting(config: Any, activation: str | None = None) -> str | None:
    """Returns the setting of a Llama-like model that the tuned graph lacks, if there is one."""
    activation, head_size = activation or config.hidden_act, get_head_size(config)
    if activation not in ACTIVATIONS:
        return f"its activation is {activation}, not SiLU or GELU's tanh approximation"
    if head_size % HEAD_SIZE_MULTIPLE:
        return f"its head size, {head_size}, is not a multiple of {HEAD_SIZE_MULTIPLE}"
    return None


LLAMA = ModelFamily("llama", read_llama, find_unsupported_setting)
