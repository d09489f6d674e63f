"""The provider options that a profile may set, under ONNX Runtime's own names.

A profile travels in a bundle, so none may name a file or an address: some of ONNX Runtime's options
load a library or call a pointer. CUDA_VISIBLE_DEVICES chooses among GPUs.
"""

from collections.abc import Mapping

from edge_devices.settings import Kind

Options = Mapping[str, bool | int | str]

BYTES = range(1, 1 << 48)

OPTIONS: dict[str, dict[str, Kind]] = {
    "tensorrt": {
        "trt_auxiliary_streams": range(33),
        "trt_builder_optimization_level": range(6),
        "trt_max_workspace_size": BYTES,
    },
    "cuda": {
        "arena_extend_strategy": ("kNextPowerOfTwo", "kSameAsRequested"),
        "enable_cuda_graph": bool,
        "gpu_mem_limit": BYTES,
        "sdpa_kernel": range(1 << 16),
        "use_tf32": bool,
    },
    "cpu": {"allow_spinning": bool},
}
"""By provider, the fastest first."""

PROVIDERS = tuple(OPTIONS)


def as_text(options: Options) -> dict[str, str]:
    """The form in which ONNX Runtime takes them."""
    return {
        name: str(int(value) if isinstance(value, bool) else value)
        for name, value in options.items()
    }
