"""Finds the execution provider that each node really ran on, from ONNX Runtime's profiler."""

import json
import math
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends import INTERFACES, KVCacheConfig
from edge_decode.model.loader import open_ort_session
from edge_decode.model.selection import LoadPlan
from edge_devices.runtime import ORT_PROVIDER_NAMES

_PASS_LENGTHS = (5, 1)  # a prefill and a decode step


@dataclass(frozen=True)
class NodePlacement:
    nodes: dict[str, int]
    """The number of nodes on each execution provider."""
    misplaced: dict[str, int]
    """For each operator, the number of nodes that compute on floats on the wrong provider.

    Arithmetic on shapes does not count, because ONNX Runtime keeps it on the CPU on purpose.
    """


def trace_placement(bundle: Bundle, plan: LoadPlan) -> NodePlacement:
    """Loads the plan's graph with the profiler on, and runs it twice. Raises ProviderError."""
    events = json.loads(_profile(bundle, plan.without_cuda_graphs()))  # a replay shows no nodes
    nodes = {e["name"]: e["args"] for e in events if "provider" in e.get("args", {})}.values()
    wanted = ORT_PROVIDER_NAMES[plan.target.provider]
    misplaced = [node for node in nodes if node["provider"] != wanted and _outputs_floats(node)]
    return NodePlacement(
        dict(Counter(node["provider"] for node in nodes)),
        dict(Counter(node["op_name"] for node in misplaced)),
    )


def _outputs_floats(node: dict[str, Any]) -> bool:
    """Whether a node outputs several floats. One is shape arithmetic, such as attention's scale."""
    outputs = (output for each in node["output_type_shape"] for output in each.items())
    return any("float" in dtype and math.prod(shape) > 1 for dtype, shape in outputs)


def _profile(bundle: Bundle, plan: LoadPlan) -> bytes:
    """Returns the profiler's JSON."""
    with tempfile.TemporaryDirectory() as scratch:
        target = replace(plan.target, trace=Path(scratch, "trace"))
        ort_session = open_ort_session(bundle, replace(plan, target=target))
        config = KVCacheConfig(target.memory, plan.context)
        backend = INTERFACES[plan.graph.interface](ort_session, config)
        logits = np.empty((1, bundle.manifest.logits_width), np.float32)
        for index, count in enumerate(_PASS_LENGTHS):
            backend.forward(np.arange(count), sum(_PASS_LENGTHS[:index]), [count - 1], logits)
        return Path(ort_session.end_profiling()).read_bytes()
