"""Sessions and engines on the fused CPU kernels, and on ONNX Runtime's operators for comparison."""

from pathlib import Path

import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.cpu.simd import find_dot_instructions
from edge_decode.model.loader import BundleSession, open_reference_session

KERNEL_BUNDLE = Path(__file__).parents[1] / "fixtures" / "bundle-preoptimized"

needs_kernels = pytest.mark.skipif(
    not find_dot_instructions(), reason="the kernels need AVX2, or Arm's dot products"
)


def open_kernels(path=KERNEL_BUNDLE, threads=1, device="cpu"):
    session = BundleSession(Bundle.open(path), device, threads)
    assert session.choice.plan.kernels, session.device_reason
    return session


def open_operators(path=KERNEL_BUNDLE):
    """Returns a session in which ONNX Runtime runs the same graph."""
    return open_reference_session(Bundle.open(path), 1)
