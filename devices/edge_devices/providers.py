"""Opens a graph on exactly the device that was named, or says why not."""

import contextlib
import io
import warnings
from pathlib import Path
from typing import Any

from edge_devices.runtime import GraphError, ProviderError, onnxruntime
from edge_devices.threads import default_threads

_PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_FATAL_ONLY = 4  # every error also arrives as an exception

DEVICES = tuple(_PROVIDERS)
"""Best first. The names are also ONNX Runtime's for the memory of each."""

MAX_THREADS = 1024


def candidates(device: str) -> tuple[str, ...]:
    """The devices to try, in order, for what the user asked."""
    if device == "auto":
        return DEVICES
    if device not in DEVICES:
        raise ProviderError(f"unknown device {device!r}. Use auto, cpu or cuda.")
    return (device,)


def open_graph(path: Path, device: str, threads: int | None, *, as_written: bool = False) -> Any:
    """An `InferenceSession` whose first provider is the one for `device`.

    `as_written` is for a graph that is fused already: it loads sooner without the optimizer.
    """
    if threads is None:
        threads = default_threads()
    if not isinstance(threads, int) or not 1 <= threads <= MAX_THREADS:
        raise ProviderError(f"threads is {threads!r}. Give a whole number from 1 to {MAX_THREADS}.")
    runtime = onnxruntime()
    provider = _PROVIDERS[device]
    if provider not in runtime.get_available_providers():
        raise ProviderError(
            f"device {device}: this build of ONNX Runtime has no {provider}. Uninstall onnxruntime "
            "and install edge-decode[gpu] (on a Jetson, JetPack's build), or use device cpu."
        )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    if as_written:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would plan anew for each shape of pass
    if device == "cuda":
        _preload_cuda(runtime)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            session = runtime.InferenceSession(str(path), options, [provider], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if device == "cpu":
            raise GraphError(str(error)) from error
        raise _did_not_start(device, str(error).strip()) from error
    # A provider whose libraries are missing is dropped, even with fallback off.
    if session.get_providers()[0] != provider:
        raise _did_not_start(device, "ONNX Runtime dropped it; its log says why")
    session.disable_fallback()
    return session


def _preload_cuda(runtime: Any) -> None:
    """Find CUDA and cuDNN where NVIDIA's wheels put them. Failures are printed, not raised."""
    with contextlib.redirect_stdout(io.StringIO()):
        runtime.preload_dlls()


def _did_not_start(device: str, cause: str) -> ProviderError:
    return ProviderError(
        f"device {device}: {_PROVIDERS[device]} did not start ({cause}). Check the driver with "
        "nvidia-smi, and that CUDA and cuDNN suit this ONNX Runtime, or use device cpu."
    )
