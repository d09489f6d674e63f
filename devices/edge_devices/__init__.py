"""Execution providers, device profiles and hardware detection. Internal to edge-decode.

`runtime` opens a graph on an execution provider, with the settings of a `profile`. `host`,
`nvidia`, `machine` and `installation` inspect the system without importing ONNX Runtime or writing
to a disk, and `diagnosis` uses them to explain a failure. A function that takes a `root` reads only
files under it, so it can run on a copy of another machine's system files.
"""

from edge_devices.errors import GraphError, ProviderError
from edge_devices.host import get_default_threads
from edge_devices.runtime import Target, get_runtime_version, import_onnxruntime, open_graph

__all__ = [
    "GraphError",
    "ProviderError",
    "Target",
    "get_default_threads",
    "get_runtime_version",
    "import_onnxruntime",
    "open_graph",
]
