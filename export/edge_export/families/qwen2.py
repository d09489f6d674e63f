"""Qwen2 and Qwen2.5: Llama with biases on the query, key and value projections."""

from edge_export.families.family import ModelFamily
from edge_export.families.llama import find_unsupported_setting

QWEN2 = ModelFamily(
    "qwen2", find_unsupported_setting, fixed_settings={"attention_bias": True, "qkv_bias": True}
)
