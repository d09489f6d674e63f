"""This package's exceptions, and readers of ONNX Runtime's error messages."""

import re

_PAST_LIMIT = r"Available memory of \d+ is smaller than requested bytes of \d+"
_CAUSE = re.compile(rf"\w+ failure \d+: [^;]*|Failed to allocate memory for [\w ]*|{_PAST_LIMIT}")
_OUT_OF_MEMORY = re.compile("Failed to allocate memory|out of memory|_ALLOC_FAILED")


class ProviderError(Exception):
    """A device cannot be used as asked. The message gives the cause and the remedy."""


class GraphError(Exception):
    """ONNX Runtime cannot load a graph. The message is ONNX Runtime's own."""


def extract_cause(error: str) -> str:
    """Returns the cause in an ONNX Runtime error, without the C++ signatures around it."""
    cause = _CAUSE.search(error)
    return (cause[0] if cause else error).strip(" .\n")


def suggest_memory_remedy(error: str) -> str | None:
    """Returns advice for the user if an ONNX Runtime error says that memory ran out."""
    if re.search(_PAST_LIMIT, error):
        return "Raise the profile's gpu_mem_limit"
    return "Free memory or use a smaller model" if _OUT_OF_MEMORY.search(error) else None
