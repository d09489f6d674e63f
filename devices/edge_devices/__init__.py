"""Which ONNX Runtime provider runs a graph, and with what options. Internal to edge-decode."""

from edge_devices.providers import Target, open_graph
from edge_devices.runtime import GraphError, ProviderError, onnxruntime, runtime_version
from edge_devices.threads import default_threads

__all__ = [
    "GraphError",
    "ProviderError",
    "Target",
    "default_threads",
    "onnxruntime",
    "open_graph",
    "runtime_version",
]
