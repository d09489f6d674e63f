"""onnxruntime-genai's own graphs for CUDA, once they are in a bundle."""

import pytest

from edge_decode.session import Session
from tests.export.adoption.folders import adopt, model_folder


@pytest.mark.parametrize("name", ["genai-cuda", "genai-int4", "genai-qwen3"])
def test_its_passes_are_recorded(gpu, tmp_path, name):
    """The provider records nothing if one node lacks a CUDA kernel."""
    bundle, _ = adopt(model_folder(tmp_path, name), tmp_path, device="jetson-orin-nano")
    session = Session(bundle, "cuda")
    for count in (20, 1, 3):
        assert session.score([7] * count).shape == (count, session.width)
    assert session.choice.candidate.replays
