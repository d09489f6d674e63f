"""TensorRT's real provider with our graph, options and cache, on a mock that computes."""

import ctypes
import shutil

import numpy as np
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.errors import DeviceError
from edge_decode.model.loader import BundleSession
from edge_decode.model.selection import list_load_plans
from edge_decode.tools.cache_engine import cache_engine
from edge_decode.tools.qualify.placement import trace_placement
from edge_devices.nvidia import LibraryVersions
from edge_devices.tensorrt import is_strongly_typed
from tests.decode.model.fake_tensorrt import FIXTURE, session_on_the_cpu
from tests.gpu_wheel.libraries import MOCK
from tests.gpu_wheel.tensorrt import STRONGLY_TYPED, MockTensorRT

ROW_WIDTH = 128
TOKENS = [token % 272 for token in range(0, 960, 3)]


@pytest.fixture
def bundle():
    return Bundle.open(FIXTURE)


@pytest.fixture(autouse=True)
def tensorrt(gpu, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_DECODE_ENGINE_DIR", str(tmp_path / "engines"))
    # Loaded libraries are found by file name, and the mock is one file under many names.
    found = LibraryVersions(None, None, "10.9.0")
    monkeypatch.setattr("edge_devices.tensorrt.query_loaded_libraries", lambda: found)
    mock = MockTensorRT(bundle.manifest.logits_width, ROW_WIDTH)
    for name, address in mock.objects().items():
        monkeypatch.setattr(ctypes.c_void_p.in_dll(ctypes.CDLL(MOCK), name), "value", address)
    return mock


def walk(session):
    """Prefill, a rejected draft, steps to the end of the context, and all logits at once."""
    rows = [session.next_logits(TOKENS[:300]).copy()]
    rows += list(session.forward([5, 6, 7], [0, 1, 2]).copy())
    session.trim(300)
    rows += [session.next_logits([token]).copy() for token in TOKENS[300 : session.context]]
    session.trim(0)
    return np.array([*rows, *session.score(TOKENS)])


def test_one_engine_serves_every_pass(bundle, tensorrt):
    session = BundleSession(bundle)
    assert session.device == "tensorrt", session.choice
    assert len(tensorrt.builds) == 1
    np.testing.assert_allclose(walk(session), walk(session_on_the_cpu(bundle)), atol=0.01)
    assert len(tensorrt.builds) == 1


def test_tensorrt_may_narrow_nothing(bundle, tensorrt):
    BundleSession(bundle, "tensorrt")
    (flags,) = tensorrt.builds
    assert flags["builder"] == []
    assert flags["network"] == STRONGLY_TYPED or not is_strongly_typed()


def test_tensorrt_is_given_the_cache_itself_at_aligned_addresses(bundle, tensorrt):
    session = BundleSession(bundle, "tensorrt")
    for count in (3, 1, 1):
        session.next_logits(TOKENS[:count])
    start = tensorrt.addresses[0]["past"]
    rows = [(each["past"] - start, each["new"] - start) for each in tensorrt.addresses]
    assert rows == [(0, row * 2 * ROW_WIDTH) for row in (1, 4, 5)]
    assert all(address % 256 == 0 for each in tensorrt.addresses for address in each.values())


def test_a_cached_engine_loads_with_no_build_and_no_write(bundle, tensorrt, tmp_path):
    folder = cache_engine(bundle, "tensorrt")
    written = {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*")}
    moved = Bundle.open(shutil.copytree(FIXTURE, tmp_path / "moved"))
    BundleSession(moved, "tensorrt").next_logits([1])
    assert written == {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*")}
    assert len(tensorrt.builds) == 1


def test_the_next_build_gets_the_timings(bundle, tensorrt, tmp_path):
    (tmp_path / "short.toml").write_text(
        'providers = ["tensorrt"]\ncontext = 64\n[options.tensorrt]\n'
        "trt_auxiliary_streams = 0\ntrt_builder_optimization_level = 5\n"
        "trt_max_workspace_size = 4_294_967_296"
    )
    for device in ("tensorrt", tmp_path / "short.toml"):
        cache_engine(bundle, device)
    assert tensorrt.loaded_timings == [b"", b"timings"]


def test_a_damaged_engine_is_named(bundle):
    folder = cache_engine(bundle, "tensorrt")
    next(folder.glob("*.engine")).write_bytes(b"{")
    with pytest.raises(DeviceError, match=f"could not deserialize.*delete {folder}"):
        BundleSession(bundle, "tensorrt")


def test_a_graph_that_tensorrt_takes_only_in_part_is_refused(bundle, tensorrt, tmp_path):
    tensorrt.declined = 1
    with pytest.raises(DeviceError, match="does not take every node"):
        BundleSession(bundle, "tensorrt")
    assert list((tmp_path / "engines").rglob("*.engine")) == []


def test_the_graph_is_one_node(bundle):
    found = trace_placement(bundle, *list_load_plans(bundle, "tensorrt", None))
    assert (found.nodes, found.misplaced) == ({"TensorrtExecutionProvider": 1}, {})
