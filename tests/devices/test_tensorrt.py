"""The name that ties an engine to a GPU and to the versions of TensorRT and ONNX Runtime."""

import pytest

from edge_devices import import_onnxruntime, tensorrt
from edge_devices.nvidia import CudaDriver, Gpu, LibraryVersions

CARD = Gpu("NVIDIA RTX A4000/PCIe (16 GB)", "8.6", 16 << 30, False)


@pytest.mark.parametrize(
    ("gpus", "release", "expected"),
    [
        ((CARD,), "10.3.0", "nvidia-rtx-a4000-pcie-16-gb-sm8.6-trt10.3.0-ort1.23.2"),
        ((CARD,), None, None),
        ((), "10.3.0", None),
    ],
)
def test_platform_name(monkeypatch, gpus, release, expected):
    monkeypatch.setattr(tensorrt, "query_driver", lambda: CudaDriver("12.6", gpus))
    monkeypatch.setattr(
        tensorrt, "query_loaded_libraries", lambda: LibraryVersions("12.6", "9.3.0", release)
    )
    monkeypatch.setattr(import_onnxruntime(), "__version__", "1.23.2")
    assert tensorrt.identify_platform() == expected
