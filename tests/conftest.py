"""The real model and its bundles, made once for a run. torch is imported only to export."""

import fcntl
import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
IS_FULL = bool(os.environ.get("EDGE_DECODE_TEST_FULL"))
WORKER = os.environ.get("PYTEST_XDIST_WORKER")


def pytest_configure():
    """Gives each parallel worker its share of the cores: spinning threads must not compete."""
    if WORKER and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        shares = min(int(os.environ["PYTEST_XDIST_WORKER_COUNT"]), len(cores))
        os.sched_setaffinity(0, cores[int(WORKER.removeprefix("gw")) % shares :: shares])


@pytest.fixture(scope="session", autouse=True)
def cached_kernels():
    """A command that has to compile says so on stderr, which many tests read."""
    from edge_decode.tools.warmup import cache_kernels

    cache_kernels()


@pytest.fixture(scope="session")
def model_folder():
    hub = pytest.importorskip("huggingface_hub", reason="the real model needs the [export] extra")
    patterns = ["*.json", "merges.txt", "model.safetensors"]
    return Path(hub.snapshot_download(MODEL, allow_patterns=patterns))


@pytest.fixture(scope="session")
def bundle(request):
    """The path of the real model's int8 bundle. Shared: copy it before changing it."""
    return _real_bundle(request, "int8")


@pytest.fixture(scope="session")
def fp32_bundle(request):
    return _real_bundle(request, "fp32")


@pytest.fixture(scope="session")
def tiny_bundle():
    """The path of a committed bundle with random weights, which loads in milliseconds."""
    return Path(__file__).parent / "fixtures" / "bundle-v1"


@pytest.fixture(scope="session")
def jetson_bundle():
    """The same, exported for jetson-orin-nano: fp16 for CUDA, and int8 for the CPU."""
    return Path(__file__).parent / "fixtures" / "bundle-jetson"


def _real_bundle(request, precision):
    ready = os.environ.get("EDGE_DECODE_TEST_BUNDLES")
    if ready and Path(ready, precision).is_dir():
        return Path(ready, precision)
    reason = f"needs the [export] extra, or a bundle in $EDGE_DECODE_TEST_BUNDLES/{precision}"
    pytest.importorskip("torch", reason=reason)
    from edge_export import ExportOptions, export_bundle

    source = request.getfixturevalue("model_folder")
    own = request.getfixturevalue("tmp_path_factory").getbasetemp()
    shared = own.parent if WORKER else own
    with (shared / f"{precision}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / precision).is_dir():
            export_bundle(str(source), shared / precision, ExportOptions(precision=precision))
    return shared / precision
