"""What ONNX Runtime's TensorRT provider is told, and what its engines are tied to.

`trt_fp16_enable` stays off on purpose: it would let TensorRT narrow any layer, and some overflow
float16. Without it, nothing is narrower than the graph has it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_devices.probing.gpus import driver
from edge_devices.probing.libraries import loaded_libraries
from edge_devices.probing.linking import load_error
from edge_devices.probing.wheels import installation
from edge_devices.runtime import onnxruntime, runtime_version

_ON = "True"  # this provider refuses "1"
_WEAKLY_TYPED_SINCE = (1, 27)  # github.com/microsoft/onnxruntime/pull/29779


@dataclass(frozen=True)
class Shapes:
    """Of one input. Kernels are picked for the usual shape, and work from the least to the most."""

    least: tuple[int, ...]
    usual: tuple[int, ...]
    most: tuple[int, ...]


def shape_options(inputs: Mapping[str, Shapes]) -> dict[str, str]:
    """One optimisation profile, since the provider never switches to a second.

    Given one for every input, it builds the engine as the graph loads, and never after.
    """

    def listed(bound: str) -> str:
        return ",".join(
            f"{name}:{'x'.join(map(str, getattr(shapes, bound)))}"
            for name, shapes in inputs.items()
        )

    return {
        "trt_profile_min_shapes": listed("least"),
        "trt_profile_opt_shapes": listed("usual"),
        "trt_profile_max_shapes": listed("most"),
    }


def cache_options(folder: Path) -> dict[str, str]:
    """The provider writes in the folder only if it finds no engine there."""
    return {
        "trt_engine_cache_enable": _ON,
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": _ON,
        "trt_timing_cache_path": str(folder),
    }


def keeps_types() -> bool:
    """Whether the provider asks for the graph's own types. If not, TensorRT 10 uses float32."""
    return runtime_version() < _WEAKLY_TYPED_SINCE


def platform_name() -> str | None:
    """The GPU and the releases that an engine runs with, fit for a file name. None if unknown."""
    version = onnxruntime().__version__
    for name in installation().libraries_of("tensorrt"):
        if name.startswith("libnvinfer."):
            load_error(name)  # loads it, as the provider will, so that it can be asked
    release = loaded_libraries().tensorrt
    if release is None or not (gpus := driver().gpus):
        return None
    facts = f"{gpus[0].name} sm{gpus[0].capability} trt{release} ort{version}"
    return re.sub(r"[^a-z0-9.]+", "-", facts.lower())
