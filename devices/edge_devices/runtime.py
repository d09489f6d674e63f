"""Imports ONNX Runtime, and opens a graph on exactly the execution provider that was named."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_devices.diagnosis import (
    explain_import_failure,
    explain_missing_provider,
    explain_start_failure,
)
from edge_devices.errors import GraphError, ProviderError

ORT_PROVIDER_NAMES = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
PROVIDERS = tuple(ORT_PROVIDER_NAMES)
"""Our names for the execution providers, the fastest first."""

ProviderOptions = Mapping[str, bool | int | str]

# Left to choose, the CUDA provider takes cuDNN's attention on compute capability 9 and up. That
# builds a plan for each new length of pass, in each thread, and never frees one. These kernels take
# any length. The option has no say over XQA, the kernel for a pass of one token.
_FLASH_ATTENTION, _EFFICIENT_ATTENTION, _UNFUSED_ATTENTION = 1, 2, 16
_DEFAULT_OPTIONS: Mapping[str, ProviderOptions] = {
    "cuda": {"sdpa_kernel": _FLASH_ATTENTION | _EFFICIENT_ATTENTION | _UNFUSED_ATTENTION}
}

_LOG_FATAL = 4  # enough as a rule, since every error also arrives as an exception
_LOG_ERROR = 3
_LOG_WARNING = 2  # ONNX Runtime's default


@dataclass(frozen=True)
class Target:
    """The execution provider that a graph is to run on, with its settings."""

    provider: str
    threads: int = 1
    options: ProviderOptions = field(default_factory=dict)
    trace: Path | None = None
    """If set, ONNX Runtime profiles each node, into a file whose path has this prefix."""

    @property
    def memory(self) -> str:
        """ONNX Runtime's device type for the provider's tensors: "cpu" or "cuda"."""
        return "cpu" if self.provider == "cpu" else "cuda"


def import_onnxruntime() -> Any:
    """Returns the `onnxruntime` module, with its telemetry off. Nothing else may import it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, during the import
    # Read when a graph loads. On the CPU, flash attention is slower for passes of several tokens.
    os.environ.setdefault("ORT_GQA_DISABLE_FLASH_ATTENTION", "1")
    try:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the program had imported it already
    except Exception as error:  # a damaged installation may raise anything
        raise ProviderError(explain_import_failure(error)) from error
    return onnxruntime


def get_runtime_version() -> tuple[int, int]:
    """Returns ONNX Runtime's major and minor version."""
    major, minor = import_onnxruntime().__version__.split(".")[:2]
    return int(major), int(minor)


def open_graph(graph: Path | bytes, target: Target, *, optimize: bool = True) -> Any:
    """Returns an `InferenceSession` on the target's provider, and never falls back to another.

    `optimize=False` turns the graph optimizer off, so a graph that is fused already loads sooner.
    Raises ProviderError if the provider cannot be used, and GraphError if the CPU refuses the file.
    """
    ort = import_onnxruntime()
    provider, ort_name = target.provider, ORT_PROVIDER_NAMES[target.provider]
    if ort_name not in ort.get_available_providers():
        raise ProviderError(explain_missing_provider(provider, ort_name))
    source = graph if isinstance(graph, bytes) else str(graph)
    options = _build_session_options(target, optimize)
    provider_options = _format_options({**_DEFAULT_OPTIONS.get(provider, {}), **target.options})
    providers = [(ort_name, {} if provider == "cpu" else provider_options)]
    starting = contextlib.nullcontext() if provider == "cpu" else _starting_gpu(ort, provider)
    try:
        with starting, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            session = ort.InferenceSession(source, options, providers, enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        if provider == "cpu":
            raise GraphError(str(error)) from error
        message = explain_start_failure(provider, ort_name, str(error).strip())
        raise ProviderError(message) from error
    # A provider whose libraries are missing is dropped, even with fallback off.
    if session.get_providers()[0] != ort_name:
        raise ProviderError(explain_start_failure(provider, ort_name, "ONNX Runtime dropped it"))
    session.disable_fallback()
    return session


def _build_session_options(target: Target, optimize: bool) -> Any:
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = target.threads
    options.log_severity_level = _LOG_FATAL
    if target.provider == "cpu":  # the CPU provider reads its options from the session's
        for name, value in _format_options(target.options).items():
            options.add_session_config_entry(f"session.intra_op.{name}", value)
    if target.provider == "tensorrt":
        # Otherwise the nodes that TensorRT rejects would silently run on the CPU.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if target.provider == "cuda" and "gpu_mem_limit" not in target.options:
        # Keep the weights out of the arena, which grows by doubling. With gpu_mem_limit they stay
        # in it, because only the arena enforces that limit.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not optimize or target.memory != "cpu":
        # A memory pattern is planned anew for each input shape. On a GPU each plan also allocates
        # a block, perhaps while a CUDA graph is being captured, which CUDA refuses.
        options.enable_mem_pattern = False
    if target.trace:
        options.enable_profiling, options.profile_file_prefix = True, str(target.trace)
    return options


def _format_options(options: ProviderOptions) -> dict[str, str]:
    """Turns the values into the strings that ONNX Runtime takes."""
    return {
        name: str(int(value) if isinstance(value, bool) else value)
        for name, value in options.items()
    }


@contextlib.contextmanager
def _starting_gpu(ort: Any, provider: str) -> Iterator[None]:
    """Preloads CUDA and cuDNN from NVIDIA's wheels, and silences ONNX Runtime during the block.

    It would print or log failures that our own error explains better. TensorRT's errors stay on,
    because only the log says why an engine could not be built.
    """
    with contextlib.redirect_stdout(io.StringIO()):
        ort.preload_dlls()
    ort.set_default_logger_severity(_LOG_ERROR if provider == "tensorrt" else _LOG_FATAL)
    try:
        yield
    finally:
        ort.set_default_logger_severity(_LOG_WARNING)  # the previous level cannot be read
