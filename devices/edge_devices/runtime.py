"""The one place that imports ONNX Runtime: late, and with its telemetry off."""

import os
import re
from typing import Any

_PAST_LIMIT = r"Available memory of \d+ is smaller than requested bytes of \d+"
_CAUSE = re.compile(rf"\w+ failure \d+: [^;]*|Failed to allocate memory for [\w ]*|{_PAST_LIMIT}")
_NO_MEMORY = re.compile("Failed to allocate memory|out of memory|_ALLOC_FAILED")


class ProviderError(Exception):
    """A device that cannot be used as asked. The message gives the cause and the remedy."""


class GraphError(Exception):
    """A graph that ONNX Runtime refuses, in its words."""


def onnxruntime() -> Any:
    """The `onnxruntime` module."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, during the import
    # Read as a graph loads. On the CPU, tiled attention is slower at our lengths, and its last bits
    # depend on where a pass ends.
    os.environ.setdefault("ORT_GQA_DISABLE_FLASH_ATTENTION", "1")
    try:
        import onnxruntime as module

        module.disable_telemetry_events()  # for a program that had imported it already
    except Exception as error:  # a damaged installation may raise any
        from edge_devices.probing.explaining import failed_import

        raise ProviderError(failed_import(error)) from error
    return module


def runtime_version() -> tuple[int, int]:
    """ONNX Runtime's major and minor version."""
    major, minor = onnxruntime().__version__.split(".")[:2]
    return int(major), int(minor)


def gist(error: str) -> str:
    """ONNX Runtime buries the cause of an error in the signatures of its own functions."""
    cause = _CAUSE.search(error)
    return (cause[0] if cause else error).strip(" .\n")


def memory_remedy(error: str) -> str | None:
    """The remedy, if the error says that memory ran out."""
    if re.search(_PAST_LIMIT, error):
        return "Raise the profile's gpu_mem_limit"
    return "Free memory or use a smaller model" if _NO_MEMORY.search(error) else None
