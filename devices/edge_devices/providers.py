"""Opens a graph on exactly the provider that was named, or says why not."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_devices.options import Options, as_text
from edge_devices.runtime import GraphError, ProviderError, onnxruntime

RUNTIME_NAMES = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_FATAL_ONLY = 4  # every error also arrives as an exception
_ERRORS = 3
_WARNINGS = 2  # the default, since the level in force cannot be read


@dataclass(frozen=True)
class Target:
    """Where a graph is to run, and how."""

    provider: str
    threads: int = 1
    options: Options = field(default_factory=dict)
    trace: Path | None = None
    """If given, ONNX Runtime records each node that runs, in a file whose path starts so."""

    @property
    def memory(self) -> str:
        """ONNX Runtime's name for the memory that the provider computes in."""
        return "cpu" if self.provider == "cpu" else "cuda"


def open_graph(path: Path, target: Target, *, as_written: bool = False) -> Any:
    """An `InferenceSession` whose first provider is the target's.

    `as_written` is for a graph that is fused already: it loads sooner without the optimizer.
    """
    runtime = onnxruntime()
    device, provider = target.provider, RUNTIME_NAMES[target.provider]
    if provider not in runtime.get_available_providers():
        from edge_devices.probing.explaining import not_built

        raise ProviderError(not_built(device, provider))
    options = _session_options(target, as_written)
    providers = [(provider, {} if device == "cpu" else as_text(target.options))]
    starting = contextlib.nullcontext() if device == "cpu" else _starting_gpu(runtime, device)
    try:
        with starting, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            session = runtime.InferenceSession(str(path), options, providers, enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if device == "cpu":
            raise GraphError(str(error)) from error
        raise _did_not_start(device, str(error).strip()) from error
    # A provider whose libraries are missing is dropped, even with fallback off.
    if session.get_providers()[0] != provider:
        raise _did_not_start(device, "ONNX Runtime dropped it")
    session.disable_fallback()
    return session


def _session_options(target: Target, as_written: bool) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = target.threads
    options.log_severity_level = _FATAL_ONLY
    if target.provider == "cpu":  # which takes its options from the session's
        for name, value in as_text(target.options).items():
            options.add_session_config_entry(f"session.intra_op.{name}", value)
    if target.provider == "tensorrt":  # or what it turns down would run on the CPU, unnoticed
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if target.provider == "cuda" and "gpu_mem_limit" not in target.options:
        # Or the weights would come from an arena that grows by doubling. Only it keeps a limit.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    if as_written:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if as_written or target.memory != "cpu":
        # It would plan anew for each shape of pass. On a GPU each plan also takes a new block,
        # perhaps while a CUDA graph is being recorded, which CUDA refuses.
        options.enable_mem_pattern = False
    if target.trace:
        options.enable_profiling, options.profile_file_prefix = True, str(target.trace)
    return options


@contextlib.contextmanager
def _starting_gpu(runtime: Any, device: str) -> Iterator[None]:
    """Finds CUDA and cuDNN where NVIDIA's wheels put them, and keeps the failures quiet.

    They are printed or logged for the whole process, and our error explains them. Why TensorRT
    could not build an engine is only in the log, so its errors stay.
    """
    with contextlib.redirect_stdout(io.StringIO()):
        runtime.preload_dlls()
    runtime.set_default_logger_severity(_ERRORS if device == "tensorrt" else _FATAL_ONLY)
    try:
        yield
    finally:
        runtime.set_default_logger_severity(_WARNINGS)


def _did_not_start(device: str, cause: str) -> ProviderError:
    from edge_devices.probing.explaining import not_started

    return ProviderError(not_started(device, RUNTIME_NAMES[device], cause))
