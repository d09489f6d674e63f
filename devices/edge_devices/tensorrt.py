"""Options for the TensorRT execution provider, and the platform that its engines are tied to.

`trt_fp16_enable` stays off on purpose: it would let TensorRT run any layer in float16, and some
layers overflow. Without it, no layer has less precision than the graph gives it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_devices.installation import find_installation, try_load_library
from edge_devices.nvidia import query_driver, query_loaded_libraries
from edge_devices.runtime import get_runtime_version, import_onnxruntime

_TRUE = "True"  # this provider refuses "1"
_WEAKLY_TYPED_SINCE = (1, 27)  # github.com/microsoft/onnxruntime/pull/29779


@dataclass(frozen=True)
class ShapeRange:
    """The shapes of one input. An engine accepts `min` to `max`, and is optimized for `opt`."""

    min: tuple[int, ...]
    opt: tuple[int, ...]
    max: tuple[int, ...]


def build_shape_options(inputs: Mapping[str, ShapeRange]) -> dict[str, str]:
    """Returns the options for one optimization profile. The provider never switches to a second.

    When the profile covers every input, the engine is built as the graph loads, and never later.
    """
    return {
        f"trt_profile_{bound}_shapes": ",".join(
            f"{name}:{'x'.join(map(str, getattr(shapes, bound)))}"
            for name, shapes in inputs.items()
        )
        for bound in ("min", "opt", "max")
    }


def build_cache_options(folder: Path) -> dict[str, str]:
    """Returns the options that cache the engine in `folder`, which is written only to build one."""
    return {
        "trt_engine_cache_enable": _TRUE,
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": _TRUE,
        "trt_timing_cache_path": str(folder),
    }


def is_strongly_typed() -> bool:
    """Whether the provider keeps the graph's own dtypes. If not, TensorRT 10 uses float32."""
    return get_runtime_version() < _WEAKLY_TYPED_SINCE


def identify_platform() -> str | None:
    """Returns a file name made of the GPU and the versions of TensorRT and ONNX Runtime.

    An engine runs only where all of these match. Returns None if any is unknown.
    """
    ort_version = import_onnxruntime().__version__
    for name in find_installation().list_libraries("tensorrt"):
        if name.startswith("libnvinfer."):
            try_load_library(name)  # as the provider will, so that we can ask for its version
    trt_version = query_loaded_libraries().tensorrt
    if trt_version is None or not (gpus := query_driver().gpus):
        return None
    name = f"{gpus[0].name} sm{gpus[0].capability} trt{trt_version} ort{ort_version}"
    return re.sub(r"[^a-z0-9.]+", "-", name.lower())
