"""SmolLM3: Llama in which some layers, usually every fourth, have no position embedding."""

from dataclasses import replace
from typing import Any

from edge_export.families.decoder import Attention, Decoder, Layer
from edge_export.families.family import ModelFamily
from edge_export.families.llama import find_unsupported_setting, get_layer_window, read_llama


def read_smollm3(model: Any, context: int) -> Decoder:
    llama = read_llama(model, context, get_layer_window)

    def read_layer(index: int) -> Layer:
        layer = llama.read_layer(index)
        assert isinstance(layer.mixer, Attention)
        if not model.config.no_rope_layers[index]:  # despite the name, 1 marks a layer with RoPE
            layer.mixer.rotary = None
        return layer

    return replace(llama, read_layer=read_layer)


SMOLLM3 = ModelFamily("smollm3", read_smollm3, find_unsupported_setting)
