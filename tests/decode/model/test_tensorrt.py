"""When an engine is built, and when a cached one is trusted."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest
from click.testing import CliRunner

from edge_decode.bundle.reader import Bundle
from edge_decode.cli.commands.devices import cache_engine_command
from edge_decode.errors import BundleError, DeviceError
from edge_decode.model import tensorrt
from edge_decode.model.loader import BundleSession
from edge_decode.model.selection import list_load_plans
from edge_decode.model.tensorrt import get_cache_root
from edge_decode.tools.cache_engine import cache_engine
from edge_devices import Target
from tests.decode.model.fake_tensorrt import FIXTURE, TIMINGS, FakeTensorRT, session_on_the_cpu
from tests.decode.tools.updates.bundles import rewrite


@pytest.fixture
def bundle():
    return Bundle.open(FIXTURE)


@pytest.fixture
def platform(tmp_path, monkeypatch):
    """The folder of this GPU's engines."""
    monkeypatch.setenv("EDGE_DECODE_ENGINE_DIR", str(tmp_path / "engines"))
    monkeypatch.setattr(tensorrt, "identify_platform", lambda: "orin")
    return tmp_path / "engines" / "orin"


@pytest.fixture
def provider(platform, monkeypatch):
    fake = FakeTensorRT()
    monkeypatch.setattr("edge_devices.open_graph", fake)
    monkeypatch.setattr(Target, "memory", "cpu")
    return fake


def profile(folder, text):
    (folder / "own.toml").write_text(f'providers = ["tensorrt"]\n{text}')
    return folder / "own.toml"


def test_the_first_load_builds_and_says_so(bundle, provider, caplog):
    sessions = [BundleSession(bundle), BundleSession(bundle, "tensorrt")]
    expected = session_on_the_cpu(bundle).score([1, 2, 3])
    for session in sessions:
        assert session.device == "tensorrt"
        assert (session.score([1, 2, 3]) == expected).all()
    assert provider.builds == 1
    assert caplog.text.count("Building a TensorRT engine") == 1


@pytest.mark.parametrize(("release", "warned"), [("1.26.1", False), ("1.27.0", True)])
def test_a_build_in_float32_is_announced(bundle, provider, caplog, monkeypatch, release, warned):
    monkeypatch.setattr("onnxruntime.__version__", release)
    cache_engine(bundle, "tensorrt")
    assert ("float32" in caplog.text) == warned


def test_what_the_provider_is_told(bundle, provider, tmp_path):
    own = profile(tmp_path, "context = 300\n[options.tensorrt]\ntrt_auxiliary_streams = 0")
    folder = str(cache_engine(bundle, own))
    BundleSession(bundle, own)
    assert provider.options[-1] == {
        "trt_auxiliary_streams": 0,
        "trt_profile_min_shapes": "input_ids:1,logit_positions:1,past:1x128",
        "trt_profile_opt_shapes": "input_ids:8,logit_positions:1,past:300x128",
        "trt_profile_max_shapes": "input_ids:256,logit_positions:256,past:300x128",
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": folder,
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": folder,
    }


@pytest.mark.parametrize("option", ["trt_fp16_enable = true", 'trt_engine_cache_path = "x"'])
def test_a_profile_cannot_undo_the_types_or_the_cache(bundle, tmp_path, option):
    with pytest.raises(DeviceError, match=option.split()[0]):
        BundleSession(bundle, profile(tmp_path, f"[options.tensorrt]\n{option}"))


def test_once_built_ahead_a_moved_bundle_loads_without_a_write(provider, platform, tmp_path):
    result = CliRunner().invoke(cache_engine_command, [str(FIXTURE)])
    assert result.output.startswith(f"The engine is cached in {platform}")
    written = {path: path.stat().st_mtime_ns for path in [platform, *platform.rglob("*")]}
    BundleSession(Bundle.open(shutil.copytree(FIXTURE, tmp_path / "moved")), "tensorrt")
    assert written == {path: path.stat().st_mtime_ns for path in [platform, *platform.rglob("*")]}
    assert provider.builds == 1


def test_the_key_changes_with_all_that_decides_an_engine(bundle, platform, monkeypatch, tmp_path):
    (plan,) = list_load_plans(bundle, "tensorrt", None)
    target = replace(plan.target, options={"trt_builder_optimization_level": 5})
    others = [plan, replace(plan, context=64), replace(plan, target=target)]
    folders = [tensorrt.locate_engine(bundle, each) for each in others]
    for name in ("graphs/decoder-tensorrt.onnx", "graphs/decoder-tensorrt.data"):
        changed = shutil.copytree(FIXTURE, tmp_path / name)
        rewrite(changed, name, (changed / name).read_bytes() + b"\x32\x00")  # an empty doc_string
        folders.append(tensorrt.locate_engine(Bundle.open(changed), plan))
    assert tensorrt.locate_engine(bundle, *list_load_plans(bundle, "tensorrt", 3)) == folders[0]
    monkeypatch.setattr(tensorrt, "identify_platform", lambda: "thor")
    assert len({*folders, tensorrt.locate_engine(bundle, plan)}) == 6


def test_timings_carry_over_to_the_next_engine(bundle, provider, platform, tmp_path):
    BundleSession(bundle, "tensorrt")
    BundleSession(bundle, profile(tmp_path, "context = 64"))
    assert (platform / TIMINGS).read_bytes() == b"++"


def test_what_a_killed_build_left_is_not_used(bundle, provider, platform, tmp_path):
    provider.after_build = lambda: shutil.copytree(platform, tmp_path / "when killed")
    folder = cache_engine(bundle, "tensorrt")
    shutil.rmtree(platform)
    (tmp_path / "when killed").rename(platform)
    provider.after_build = lambda: None
    BundleSession(bundle, "tensorrt")
    assert provider.builds == 2
    assert set(platform.iterdir()) == {folder, platform / TIMINGS}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"written": b"wh"}, "could not deserialize"),
        ({"parts": 0}, "one engine for the whole graph"),
        ({"parts": 2}, "one engine for the whole graph"),
    ],
)
def test_a_failed_build_leaves_nothing(bundle, provider, platform, fault, words):
    vars(provider).update(fault)
    with pytest.raises(DeviceError, match=words):
        BundleSession(bundle, "tensorrt")
    assert list(platform.iterdir()) == []


def test_damaged_weights_leave_no_engine(provider, platform, tmp_path):
    weights = shutil.copytree(FIXTURE, tmp_path / "bundle") / "graphs/decoder-tensorrt.data"
    weights.write_bytes(weights.read_bytes()[::-1])
    with pytest.raises(BundleError, match="checksum"):
        BundleSession(Bundle.open(tmp_path / "bundle"), "tensorrt")
    assert list(platform.iterdir()) == []


def test_weights_copied_in_during_a_build_do_not_reach_the_engine(provider, platform, tmp_path):
    weights = shutil.copytree(FIXTURE, tmp_path / "bundle") / "graphs/decoder-tensorrt.data"
    provider.after_build = lambda: weights.write_bytes(weights.read_bytes()[::-1])
    with pytest.raises(BundleError, match=r"decoder-tensorrt\.data"):
        BundleSession(Bundle.open(tmp_path / "bundle"), "tensorrt")
    bundle = Bundle.open(FIXTURE)
    logits = BundleSession(bundle, "tensorrt").score([1, 2, 3])
    assert (logits == session_on_the_cpu(bundle).score([1, 2, 3])).all()
    assert provider.builds == 1


def test_a_damaged_engine_is_named_and_a_missing_one_is_built(bundle, provider):
    folder = cache_engine(bundle, "tensorrt")
    (folder / "0.engine").write_bytes(b"wh")
    with pytest.raises(DeviceError, match=f"delete {folder}"):
        BundleSession(bundle, "tensorrt")
    (folder / "0.engine").unlink()
    assert cache_engine(bundle, "tensorrt") == folder
    assert provider.builds == 2


def test_loads_at_the_same_time_build_once(bundle, provider, monkeypatch):
    barrier, hold_lock = Barrier(2, timeout=30), tensorrt.hold_lock
    monkeypatch.setattr(tensorrt, "hold_lock", lambda path: (barrier.wait(), hold_lock(path))[1])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(BundleSession, [bundle] * 2, ["tensorrt"] * 2))
    assert provider.builds == 1


def test_without_an_engine_a_read_only_disk_is_explained(bundle, provider, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("pathlib.Path.mkdir", refuse)
    with pytest.raises(DeviceError, match=r"Read-only.*cache-engine.*EDGE_DECODE_ENGINE_DIR"):
        BundleSession(bundle, "tensorrt")
    session = BundleSession(bundle)
    assert session.device == "cpu"
    assert "cache-engine" in str(session.choice)


def test_without_tensorrt_the_cause_is_the_providers(bundle, monkeypatch):
    monkeypatch.setattr(tensorrt, "identify_platform", lambda: None)
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(DeviceError, match="no TensorrtExecutionProvider"):
        cache_engine(bundle, "tensorrt")


def test_only_tensorrt_has_engines(bundle):
    with pytest.raises(DeviceError, match="does not run it on TensorRT"):
        cache_engine(bundle, "cpu")


def test_the_default_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("EDGE_DECODE_ENGINE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert get_cache_root() == tmp_path / ".cache/edge-decode/engines"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert get_cache_root() == tmp_path / "caches/edge-decode/engines"
