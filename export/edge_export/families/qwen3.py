"""Qwen3: Llama with an RMSNorm on each head's queries and keys."""

from dataclasses import replace
from typing import Any

from edge_export.families.decoder import Attention, Decoder, Layer
from edge_export.families.family import ModelFamily
from edge_export.families.llama import (
    find_unsupported_setting,
    get_layer_window,
    read_llama,
    read_norm,
)


def read_qwen3(model: Any, context: int) -> Decoder:
    llama = read_llama(model, context, get_layer_window)

    def read_layer(index: int) -> Layer:
        layer, module = llama.read_layer(index), model.model.layers[index].self_attn
        assert isinstance(layer.mixer, Attention)
        layer.mixer.query_norm = read_norm(module.q_norm)
        layer.mixer.key_norm = read_norm(module.k_norm)
        return layer

    return replace(llama, read_layer=read_layer)


QWEN3 = ModelFamily(
    "qwen3",
    read_qwen3,
    find_unsupported_setting,
    fixed_settings={"qk_norm": True, "use_qk_norm": True},
)
