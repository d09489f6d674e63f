import subprocess
import sys

import pytest

import edge_devices


def test_onnxruntime_is_imported_late_and_without_telemetry(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    program = """
import os, sys, edge_devices
assert "onnxruntime" not in sys.modules
seen = []
def watch(event, args):
    if event == "import" and args[0] == "onnxruntime":
        seen.append(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(watch)
edge_devices.import_onnxruntime()
assert seen == ["1"], seen
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_missing_runtime_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(edge_devices.ProviderError, match=r"edge-decode\[cpu\]"):
        edge_devices.import_onnxruntime()


def test_a_provider_that_is_listed_but_dropped_is_an_error(tiny_bundle, monkeypatch):
    runtime = edge_devices.import_onnxruntime()
    real = runtime.InferenceSession
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(
        runtime,
        "InferenceSession",
        lambda path, *_, **__: real(path, None, ["CPUExecutionProvider"]),
    )
    with pytest.raises(edge_devices.ProviderError, match="did not start"):
        edge_devices.open_graph(
            tiny_bundle / "graphs" / "decoder-cpu.onnx", edge_devices.Target("cuda")
        )


def test_threads_and_options_reach_the_session(tiny_bundle):
    path = tiny_bundle / "graphs" / "decoder-cpu.onnx"
    target = edge_devices.Target("cpu", 3, {"allow_spinning": False})
    options = edge_devices.open_graph(path, target).get_session_options()
    assert options.intra_op_num_threads == 3
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
