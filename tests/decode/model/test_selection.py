import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edge_devices
from edge_decode import BundleError, DeviceError, Engine
from edge_decode.bundle.manifest import ProfileEntry
from edge_decode.bundle.reader import Bundle
from edge_decode.model import loader, selection
from edge_decode.model.backends.cuda_graphs import CaptureError
from edge_decode.model.loader import BundleSession
from edge_decode.model.selection import list_load_plans

CPU_ONLY = Path(__file__).parents[2] / "fixtures" / "bundle-shortlist"
JETSON_OPTIONS = {"enable_cuda_graph": True, "arena_extend_strategy": "kSameAsRequested"}


@pytest.fixture
def opened(jetson_bundle):
    return Bundle.open(jetson_bundle)


@pytest.fixture
def built_for(monkeypatch):
    def pretend(*providers):
        names = [f"{name}ExecutionProvider" for name in providers]
        monkeypatch.setattr(
            edge_devices.import_onnxruntime(), "get_available_providers", lambda: names
        )

    pretend("CPU")
    return pretend


def changed(bundle, **fields):
    return replace(bundle, manifest=replace(bundle.manifest, **fields))


def settings(bundle, device):
    return [
        (c.target.provider, c.profile, c.target.options) for c in list_load_plans(bundle, device, 1)
    ]


def test_auto_and_a_providers_name_take_the_bundles_profile(opened):
    cuda, cpu = ("cuda", "jetson-orin-nano", JETSON_OPTIONS), ("cpu", "jetson-orin-nano", {})
    assert settings(opened, "auto") == settings(opened, "Auto") == [cuda, cpu]
    assert settings(opened, "CUDA") == [cuda]
    assert settings(opened, "cpu") == [cpu]


def test_a_named_profile_replaces_the_bundles(opened):
    assert settings(opened, "cuda-desktop") == [("cuda", "cuda-desktop", {"enable_cuda_graph": 1})]
    assert settings(opened, "raspberry-pi-5") == [("cpu", "raspberry-pi-5", {})]


def test_a_bundle_without_a_profile_runs_on_defaults(tiny_bundle):
    assert settings(Bundle.open(tiny_bundle), "auto") == [("cuda", "", {}), ("cpu", "", {})]


def test_a_plain_graph_is_never_captured_nor_given_blocks_of_exact_size(opened):
    plain = replace(opened.manifest.graphs[0], interface="plain")
    assert list_load_plans(opened, "cuda", None)[0].uses_cuda_graphs
    assert list_load_plans(changed(opened, graphs=(plain,)), "cuda", None)[0].target.options == {}


def test_a_suggested_command_quotes_its_paths():
    bundle = replace(Bundle.open(CPU_ONLY), path=Path("my bundle; ls"))
    with pytest.raises(DeviceError, match="MODEL -o 'my bundle; ls' --device cuda`"):
        list_load_plans(bundle, "cuda", None)


def test_a_file_sets_order_threads_and_context(jetson_bundle, tmp_path, built_for, monkeypatch):
    monkeypatch.setattr("edge_devices.host.count_cores", lambda _: 8)
    monkeypatch.setattr("edge_devices.host.read_cpu_quota", lambda _: None)
    own = tmp_path / "own.toml"
    own.write_text('providers = ["cuda", "cpu"]\nthreads = 2\ncontext = 64')
    session = BundleSession(Bundle.open(jetson_bundle), own)
    assert (session.device, session.context) == ("cpu", 64)
    assert "profile own; threads: 2, the profile's limit" in str(session.choice)
    assert "threads: 3, as asked" in Engine.load(jetson_bundle, own, 3).device_reason


def test_a_profile_for_a_gpu_never_falls_back(opened, built_for):
    with pytest.raises(DeviceError, match="CUDAExecutionProvider"):
        BundleSession(opened, "jetson-orin-nano")


@pytest.mark.parametrize(
    ("has_gpu_graph", "providers", "device", "level", "reason"),
    [
        (True, ["CPU"], "auto", logging.WARNING, "CUDAExecutionProvider"),
        (False, ["CUDA", "CPU"], "auto", logging.WARNING, "Export it with --device cuda"),
        (False, ["CPU"], "auto", logging.INFO, "the bundle has no graph for a GPU"),
        (True, ["CUDA", "CPU"], "cpu", logging.INFO, "it was asked for"),
    ],
)
def test_the_choice_is_told_and_an_unused_gpu_is_a_warning(
    jetson_bundle, built_for, monkeypatch, caplog, has_gpu_graph, providers, device, level, reason
):
    built_for(*providers)
    monkeypatch.setattr(selection, "is_built_for_cuda", lambda: "CUDA" in providers)
    caplog.set_level(logging.INFO, "edge_decode")
    engine = Engine.load(jetson_bundle if has_gpu_graph else CPU_ONLY, device)
    assert caplog.record_tuples == [("edge_decode", level, engine.device_reason)]
    assert engine.device_reason.startswith("Running on cpu (int8;")
    assert reason in engine.device_reason


def test_cuda_graphs_that_fail_leave_eager_passes_on_the_gpu(opened, monkeypatch):
    real = loader.load_backend

    def open_on_the_cpu(bundle, plan):
        if plan.uses_cuda_graphs:
            raise CaptureError("no capture")
        return real(bundle, replace(plan, target=edge_devices.Target("cpu")))

    monkeypatch.setattr(loader, "load_backend", open_on_the_cpu)
    choice = BundleSession(opened, "cuda").choice
    assert choice.is_fallback
    assert str(choice).startswith("Running on cuda (fp16; profile jetson-orin-nano): CUDA graphs")


def test_a_bundles_profile_is_held_to_the_same_options(opened):
    written = {"providers": ["cuda"], "options": {"cuda": {"user_compute_stream": 1}}}
    with pytest.raises(BundleError, match=r"in its profile, options\.cuda\.user_compute_stream"):
        BundleSession(changed(opened, profile=ProfileEntry("edited", written)))


def test_threads_are_any_whole_number_in_range(tiny_bundle):
    assert "threads: 1, as asked" in Engine.load(tiny_bundle, "cpu", np.int64(1)).device_reason
    for threads in (0, 1.0, "1", 10**5000):
        with pytest.raises(DeviceError, match="Give a whole number from 1 to"):
            Engine.load(tiny_bundle, "cpu", threads)
