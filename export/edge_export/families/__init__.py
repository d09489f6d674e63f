"""The model families that export knows, by the `model_type` of their config.json.

Each tuned family has a file that reads its config and weights into the `Decoder` of `decoder.py`.
Every tuned graph is built from that description alone. To add a family:

1. Copy the file of the nearest one, and add its record to `TUNED_FAMILIES` below.
2. Make its `find_unsupported` name each setting that the description cannot express. Export
   compares the graph with PyTorch on a short text only, so it could miss one.
3. Add a tiny model of it to `TUNED` in `tests/export/graph/test_decoders.py`.

Any other decoder that optimum can trace exports without being listed, as the slower plain graph.
"""

from typing import Any

from edge_export.families.family import ModelFamily
from edge_export.families.gemma3 import GEMMA3, GEMMA3_MULTIMODAL
from edge_export.families.granite import GRANITE, GRANITE4
from edge_export.families.lfm2 import LFM2
from edge_export.families.llama import LLAMA
from edge_export.families.mistral import MINISTRAL, MINISTRAL3, MISTRAL, MISTRAL3_MULTIMODAL
from edge_export.families.phi3 import PHI3
from edge_export.families.plain import PLAIN_FAMILIES
from edge_export.families.qwen2 import QWEN2
from edge_export.families.qwen3 import QWEN3
from edge_export.families.smollm3 import SMOLLM3

TUNED_FAMILIES = (
    GEMMA3,
    GRANITE,
    GRANITE4,
    LFM2,
    LLAMA,
    MINISTRAL,
    MISTRAL,
    PHI3,
    QWEN2,
    QWEN3,
    SMOLLM3,
)
_TRANSLATED = (GEMMA3_MULTIMODAL, MINISTRAL3, MISTRAL3_MULTIMODAL)  # each into a tuned family
_FAMILIES = {each.model_type: each for each in (*TUNED_FAMILIES, *_TRANSLATED, *PLAIN_FAMILIES)}


def get_family(model_type: str) -> ModelFamily:
    """Returns the family of `model_type`. An unlisted type gets the plain graph and no quirks."""
    return _FAMILIES.get(model_type) or ModelFamily(model_type)


def find_untuned_reason(config: Any) -> str | None:
    """Returns why a model with this transformers config has no tuned graph, or None if it has."""
    family = get_family(config.model_type)
    if family.find_unsupported is None:
        tuned = ", ".join(each.model_type for each in TUNED_FAMILIES)
        return f"only the model types {tuned} have a tuned graph, and this is {family.model_type}"
    return family.find_unsupported(config)
