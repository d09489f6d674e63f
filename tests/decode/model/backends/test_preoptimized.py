"""The `preoptimized` interface: a tuned graph that loads without ONNX Runtime's graph optimizer."""

from pathlib import Path

import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import open_ort_session
from edge_decode.model.selection import list_load_plans

FIXTURES = Path(__file__).parents[3] / "fixtures"


@pytest.mark.parametrize(
    ("name", "is_optimized"), [("preoptimized", False), ("shortlist", False), ("v1", True)]
)
def test_only_a_tuned_graph_goes_through_the_optimizer(name, is_optimized):
    bundle = Bundle.open(FIXTURES / f"bundle-{name}")
    options = open_ort_session(bundle, list_load_plans(bundle, "cpu", 1)[0]).get_session_options()
    assert (options.graph_optimization_level.name != "ORT_DISABLE_ALL") == is_optimized
