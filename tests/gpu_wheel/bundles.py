"""Exports a tiny bundle of each GPU graph: `python -m tests.gpu_wheel.bundles FOLDER`.

It runs in a process of its own, because PyTorch may bring real CUDA libraries.
"""

import sys
import tempfile
from pathlib import Path

from edge_devices.profile import PRECISIONS

# The provider picks kernels by head size and by queries for each key, so those are real models'.
MODELS = {
    "llama": {
        "head_dim": 64,
        "num_attention_heads": 3,
        "hidden_size": 96,
        "num_key_value_heads": 1,
    },
    "qwen2": {"head_dim": 64, "num_attention_heads": 7, "num_key_value_heads": 1},
    "qwen3": {"head_dim": 128, "num_attention_heads": 4, "num_key_value_heads": 2},
    "gemma3_text": {"head_dim": 256, "num_key_value_heads": 1, "sliding_window": 32},
    "lfm2": {"hidden_size": 256, "layer_types": ["conv", "full_attention"]},
    "gpt2": {},
}
TUNED = [f"llama-{precision}" for precision in PRECISIONS]
TUNED += ["qwen2-fp16", "qwen2-int8", "qwen3-fp32", "qwen3-fp16", "qwen3-int8"]
TUNED += ["gemma3_text-fp16", "gemma3_text-fp32", "lfm2-fp16"]
PLAIN = [f"gpt2-{precision}" for precision in PRECISIONS]


def export_all(folder):
    from edge_export import ExportOptions, export_bundle
    from tests.export.tiny import tiny_model

    with tempfile.TemporaryDirectory() as models:
        for kind, settings in MODELS.items():
            tiny_model(Path(models, kind), kind, **settings)
        for name in TUNED + PLAIN:
            kind, precision = name.split("-")
            options = ExportOptions(precision=precision, device="cuda", encoder="none")
            export_bundle(str(Path(models, kind)), folder / name, options)


if __name__ == "__main__":
    export_all(Path(sys.argv[1]))
