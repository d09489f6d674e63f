"""onnxruntime-genai's own graphs for CUDA, once they are in a bundle."""

import pytest

from edge_decode.model.loader import BundleSession
from tests.export.onnx_import.folders import import_model, model_folder


@pytest.mark.parametrize("name", ["genai-cuda", "genai-int4", "genai-qwen3"])
def test_its_passes_are_captured(gpu, tmp_path, name):
    """The provider captures nothing if one node lacks a CUDA kernel."""
    bundle, _ = import_model(model_folder(tmp_path, name), tmp_path, device="jetson-orin-nano")
    session = BundleSession(bundle, "cuda")
    for count in (20, 1, 3):
        assert session.score([7] * count).shape == (count, session.width)
    assert session.choice.plan.uses_cuda_graphs
