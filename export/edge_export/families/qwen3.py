"""Qwen3: Llama with an RMSNorm on each head's queries and keys (`q_norm` and `k_norm`)."""

from edge_export.families.family import ModelFamily
from edge_export.families.llama import find_unsupported_setting

QWEN3 = ModelFamily(
    "qwen3", find_unsupported_setting, fixed_settings={"qk_norm": True, "use_qk_norm": True}
)
