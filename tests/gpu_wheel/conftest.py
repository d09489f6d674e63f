"""The real onnxruntime-gpu wheel on a mock of NVIDIA's libraries, from scripts/test-gpu-wheel.

The provider does all that it would on a GPU, but its kernels compute nothing: every logit is 0.
"""

import os
from pathlib import Path

import pytest

from edge_decode.bundle.reader import Bundle
from tests.gpu_wheel.mock import MockGpu

BUNDLES = os.environ.get("EDGE_DECODE_TEST_GPU_WHEEL")


@pytest.fixture(autouse=True)
def gpu(tmp_path):
    """No test may make a call that CUDA refuses, even if the provider overlooks the error."""
    if not BUNDLES:
        pytest.skip("needs onnxruntime-gpu on mock libraries: run scripts/test-gpu-wheel")
    gpu = MockGpu(tmp_path / "trace")
    with gpu.recorded() as calls:
        yield gpu
    gpu.close()
    assert calls.details("fault") == []


@pytest.fixture
def exported():
    """Opens one of the bundles that `bundles.py` names."""
    return lambda name: Bundle.open(Path(BUNDLES, name))
