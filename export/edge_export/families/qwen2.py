"""Qwen2 and Qwen2.5: Llama with biases on the query, key and value projections."""

from functools import partial

from edge_export.families.family import ModelFamily
from edge_export.families.llama import find_unsupported_setting, get_layer_window, read_llama

QWEN2 = ModelFamily(
    "qwen2",
    partial(read_llama, get_window=get_layer_window),
    find_unsupported_setting,
    fixed_settings={"attention_bias": True, "qkv_bias": True},
)
