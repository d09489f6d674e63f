"""`qualify` on a real GPU: for the fixtures, and each GPU bundle in EDGE_DECODE_TEST_BUNDLES."""

import os
from pathlib import Path

import pytest

import edge_devices
from edge_decode.bundle.reader import Bundle
from edge_decode.tools.qualify.checks import qualify
from edge_devices.nvidia import query_driver
from edge_devices.runtime import ORT_PROVIDER_NAMES

pytestmark = pytest.mark.gpu

HOMES = [Path(__file__).parents[3] / "fixtures", os.environ.get("EDGE_DECODE_TEST_BUNDLES")]
CASES = [
    pytest.param(graphs.parent, graph.provider, id=f"{graphs.parent.name}-{graph.provider}")
    for home in filter(None, HOMES)
    for graphs in sorted(Path(home).glob("*/graphs"))
    for graph in Bundle.open(graphs.parent).manifest.graphs
    if graph.provider != "cpu"
]


@pytest.mark.parametrize(("folder", "provider"), CASES)
def test_the_bundle_qualifies(folder, provider):
    """Skips only without the provider or a GPU: a provider that then fails to start is a fault."""
    if (
        ORT_PROVIDER_NAMES[provider]
        not in edge_devices.import_onnxruntime().get_available_providers()
    ):
        pytest.skip(f"needs an ONNX Runtime with {ORT_PROVIDER_NAMES[provider]}")
    if not query_driver().gpus:
        pytest.skip("needs an NVIDIA GPU")
    report = qualify(folder, provider, None, print)
    print(report)
    assert report.passed
