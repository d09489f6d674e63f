"""The model families that export knows, by the `model_type` of their config.json.

Any decoder that optimum can trace exports without being listed here, as the slower plain graph.
`plain.py` has the quirks of their configs. To give a family the tuned graph:

1. Copy `qwen3.py`, set its `model_type`, and add it to `TUNED_FAMILIES` below. That is all the code
   for a family whose layers are those that `llama.py` describes.
2. If its layers differ, write the difference in `graph/decoder.py` and `graph/tensorrt.py`, as is
   done there for Qwen3's `q_norm`. Check that `quantization/smoothing.py` still holds for it.
3. Make its `find_unsupported` name each setting that the graph does not compute. Export compares
   the graph with PyTorch on a short text only, so it would miss, say, a long sliding window.
4. Add a tiny model of it to `TUNED` in `tests/export/graph/test_decoders.py`.
"""

from typing import Any

from edge_export.families.family import ModelFamily
from edge_export.families.llama import LLAMA
from edge_export.families.plain import PLAIN_FAMILIES
from edge_export.families.qwen2 import QWEN2
from edge_export.families.qwen3 import QWEN3

TUNED_FAMILIES = (LLAMA, QWEN2, QWEN3)
_FAMILIES = {family.model_type: family for family in (*TUNED_FAMILIES, *PLAIN_FAMILIES)}


def get_family(model_type: str) -> ModelFamily:
    """Returns the family of `model_type`. An unlisted type gets the plain graph and no quirks."""
    return _FAMILIES.get(model_type) or ModelFamily(model_type)


def find_untuned_reason(model: Any, context: int) -> str | None:
    """Returns why a transformers model cannot have the tuned graph, or None if it can."""
    family = get_family(model.config.model_type)
    if family.find_unsupported is None:
        tuned = ", ".join(each.model_type for each in TUNED_FAMILIES)
        return f"only the model types {tuned} have a tuned graph, and this is {family.model_type}"
    return family.find_unsupported(model, context)
