"""TensorRT's real provider with our graph, options and cache, on a mock that computes."""

import ctypes
import shutil

import numpy as np
import pytest

from edge_decode.bundle import Bundle
from edge_decode.choosing import candidates
from edge_decode.errors import DeviceError
from edge_decode.qualifying.placement import placement
from edge_decode.session import Read, Session
from edge_decode.tensorrt.ahead import cache_engine
from edge_devices.probing.libraries import Libraries
from edge_devices.tensorrt import keeps_types
from tests.decode.tensorrt.stand_in import FIXTURE, session_on_the_cpu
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
    found = Libraries(None, None, "10.9.0")  # the probe goes by file names, and the mock has one
    monkeypatch.setattr("edge_devices.tensorrt.loaded_libraries", lambda: found)
    mock = MockTensorRT(bundle.manifest.logits_width, ROW_WIDTH)
    for name, address in mock.objects().items():
        monkeypatch.setattr(ctypes.c_void_p.in_dll(ctypes.CDLL(MOCK), name), "value", address)
    return mock


def walk(session):
    """Prefill, a rejected draft, steps to the end of the context, and the longest read."""
    rows = [session.forward(TOKENS[:300]).copy()]
    rows += list(session.read([5, 6, 7], [Read(0), Read(1), Read(2)]).copy())
    session.trim(300)
    rows += [session.forward([token]).copy() for token in TOKENS[300 : session.context]]
    session.trim(0)
    return np.array([*rows, *session.score(TOKENS)])


def test_one_engine_serves_every_pass(bundle, tensorrt):
    session = Session(bundle)
    assert session.device == "tensorrt", session.choice
    assert len(tensorrt.builds) == 1
    np.testing.assert_allclose(walk(session), walk(session_on_the_cpu(bundle)), atol=0.01)
    assert len(tensorrt.builds) == 1


def test_tensorrt_may_narrow_nothing(bundle, tensorrt):
    Session(bundle, "tensorrt")
    (flags,) = tensorrt.builds
    assert flags["builder"] == []
    assert flags["network"] == STRONGLY_TYPED or not keeps_types()


def test_tensorrt_is_given_the_cache_itself_at_aligned_addresses(bundle, tensorrt):
    session = Session(bundle, "tensorrt")
    for count in (3, 1, 1):
        session.forward(TOKENS[:count])
    start = tensorrt.addresses[0]["past"]
    rows = [(each["past"] - start, each["new"] - start) for each in tensorrt.addresses]
    assert rows == [(0, row * 2 * ROW_WIDTH) for row in (1, 4, 5)]
    assert all(address % 256 == 0 for each in tensorrt.addresses for address in each.values())


def test_a_cached_engine_loads_with_no_build_and_no_write(bundle, tensorrt, tmp_path):
    folder = cache_engine(bundle, "tensorrt")
    written = {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*")}
    Session(Bundle.open(shutil.copytree(FIXTURE, tmp_path / "moved")), "tensorrt").forward([1])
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
        Session(bundle, "tensorrt")


def test_a_graph_that_tensorrt_takes_only_in_part_is_refused(bundle, tensorrt, tmp_path):
    tensorrt.declined = 1
    with pytest.raises(DeviceError, match="does not take every node"):
        Session(bundle, "tensorrt")
    assert list((tmp_path / "engines").rglob("*.engine")) == []


def test_the_graph_is_one_node(bundle):
    found = placement(bundle, *candidates(bundle, "tensorrt", None))
    assert (found.nodes, found.strays) == ({"TensorrtExecutionProvider": 1}, {})
