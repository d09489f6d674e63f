"""Which provider ONNX Runtime really ran each node on, from its own trace of a few passes."""

import json
import math
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_decode.bundle import Bundle
from edge_decode.choosing import Candidate
from edge_decode.graphs import INTERFACES, Place, Read
from edge_decode.opening import open_session
from edge_devices.providers import RUNTIME_NAMES

_PASSES = (5, 1)  # a prompt, and a step after it


@dataclass(frozen=True)
class Placement:
    nodes: dict[str, int]
    """By provider."""
    strays: dict[str, int]
    """By operator, the nodes that compute on floats somewhere else than they should.

    Arithmetic on shapes, which ONNX Runtime keeps on the CPU on purpose, is not among them.
    """


def placement(bundle: Bundle, candidate: Candidate) -> Placement:
    """Raises ProviderError."""
    events = json.loads(_trace(bundle, candidate.unrecorded()))  # a replay shows no nodes
    nodes = {e["name"]: e["args"] for e in events if "provider" in e.get("args", {})}.values()
    wanted = RUNTIME_NAMES[candidate.target.provider]
    strays = (node["op_name"] for node in nodes if node["provider"] != wanted and _is_heavy(node))
    return Placement(dict(Counter(node["provider"] for node in nodes)), dict(Counter(strays)))


def _is_heavy(node: dict[str, Any]) -> bool:
    """A single float is arithmetic on a shape, such as attention's scale from the head size."""
    outputs = (output for each in node["output_type_shape"] for output in each.items())
    return any("float" in dtype and math.prod(shape) > 1 for dtype, shape in outputs)


def _trace(bundle: Bundle, candidate: Candidate) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        target = replace(candidate.target, trace=Path(scratch, "trace"))
        session = open_session(bundle, replace(candidate, target=target))
        place = Place(target.memory, candidate.context)
        graph = INTERFACES[candidate.graph.interface](session, place)
        logits = np.empty((1, bundle.manifest.logits_width), np.float32)
        for turn, count in enumerate(_PASSES):
            graph.run(np.arange(count), sum(_PASSES[:turn]), [Read(count - 1)], logits)
        return Path(session.end_profiling()).read_bytes()
