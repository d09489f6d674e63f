import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_decode.bundle.reader import Bundle
from edge_decode.cli import main
from edge_decode.model.memory import estimate_memory
from edge_decode.tools.doctor import checks
from edge_decode.tools.doctor.checks import examine
from edge_decode.tools.doctor.providers import TRIAL_GRAPH
from edge_decode.tools.doctor.report import KernelCacheStatus, format_report
from edge_devices import import_onnxruntime
from tests.decode.tools.updates.bundles import edit_manifest
from tests.devices.systems import SYSTEMS, install_wheel, machine_of, write_tree

pytestmark = pytest.mark.skipif(
    "CUDAExecutionProvider" in import_onnxruntime().get_available_providers(),
    reason="needs the CPU's build of ONNX Runtime",
)

STUB = "def disable_telemetry_events(): pass\n"


@pytest.fixture(autouse=True)
def warm_kernels(monkeypatch):
    monkeypatch.setattr(
        checks, "check_kernel_cache", lambda: (KernelCacheStatus("warm", "cache"), None)
    )


def doctor(*arguments):
    return CliRunner().invoke(main, ["doctor", *map(str, arguments)], catch_exceptions=False)


def keys(record):
    if isinstance(record, dict):
        return {*record, *(key for value in record.values() for key in keys(value))}
    return {key for item in record for key in keys(item)} if isinstance(record, list) else set()


def test_a_bundle_that_runs_passes_and_every_key_is_documented(tiny_bundle):
    result = doctor(tiny_bundle, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["problems"]) == (0, True, [])
    works = {name: provider["works"] for name, provider in report["providers"].items()}
    assert works == {"tensorrt": False, "cuda": False, "cpu": True}
    assert report["runtime"]["version"] == import_onnxruntime().__version__
    assert report["device"]["provider"] == report["bundle"]["provider"] == "cpu"
    assert "has no CUDAExecutionProvider" in report["device"]["reason"]
    page = (Path(__file__).parents[4] / "docs" / "reference" / "cli.md").read_text()
    assert keys(report) <= set(re.findall(r"`(\w+)`", page))


@pytest.mark.parametrize(
    ("device", "words"),
    [("jetson-orin-nano", "has no CUDAExecutionProvider"), ("gpu", "unknown device 'gpu'")],
)
def test_a_device_that_will_not_work_fails(device, words):
    result = doctor("--device", device)
    assert result.exit_code == 1
    assert re.search(r"^  cpu +works$", result.stdout, re.MULTILINE)
    assert words in result.stderr


def test_a_bundle_past_a_containers_limit_fails(tiny_bundle, tmp_path):
    root = write_tree(tmp_path, SYSTEMS["container-with-limits"]["files"])
    report = examine(tiny_bundle, "cpu", root)
    assert report.host.cpu_quota == 1.5
    assert report.bundle.needs > report.bundle.available == 128 << 20
    (problem,) = report.problems
    assert "134 MB are available. Free memory" in problem
    opened = Bundle.open(tiny_bundle)
    graph = next(each for each in opened.manifest.graphs if each.provider == "cpu")
    as_export_says = str(estimate_memory(opened, graph, report.bundle.context)).partition(" (")[0]
    assert as_export_says in problem


def test_a_bundle_for_a_later_runtime_gets_the_command_for_that(tiny_bundle, tmp_path):
    copy = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    edit_manifest(copy, lambda manifest: manifest["graphs"][1].update(min_onnxruntime="1.100"))
    report = examine(copy, "cpu")
    assert "needs ONNX Runtime 1.100 or later" in report.problems[0]
    assert report.install == 'pip install "onnxruntime>=1.100"'


def test_a_jetson_with_the_cpus_wheel_is_told_which_to_install(tmp_path, monkeypatch):
    machine = machine_of("orin-nano-super", tmp_path)
    monkeypatch.setattr(checks, "detect_machine", lambda *_: machine)
    report = examine(None, "auto", tmp_path)
    assert report.ok
    (warning,) = report.warnings
    assert "`pip uninstall -y onnxruntime`, then `pip install JETSON_WHEEL" in warning
    text = " ".join(format_report(report).split())
    assert "JetPack 6.x (L4T 36.4.3)" in text
    assert "Orin, compute capability 8.7, shares the memory" in text
    assert "CUDA 12.6.68, cuDNN 9.3.0, TensorRT 10.3.0" in text
    assert 'jetson-orin-nano Wheel to use pip install JETSON_WHEEL "numpy<2"' in text


def test_a_card_that_the_bundle_cannot_use_is_a_warning(tiny_bundle, tmp_path):
    bundle = tiny_bundle.with_name("bundle-shortlist")
    report = examine(
        bundle, "auto", write_tree(tmp_path, SYSTEMS["desktop-without-a-driver"]["files"])
    )
    assert report.ok
    assert any("the GPU is left unused" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os.kill(os.getpid(), 9)", "importing ONNX Runtime was killed by SIGKILL"),
        ("raise OSError('no libstdc++')", "did not load (no libstdc++)"),
        (STUB + "__version__ = '1.20.0'", "is 1.20.0, and 1.23 or later is needed"),
    ],
)
def test_a_broken_runtime_fails_with_its_remedy(tmp_path, monkeypatch, code, words):
    monkeypatch.syspath_prepend(install_wheel(tmp_path, "onnxruntime-gpu", "1.20.0", code))
    report = examine(None, "auto")
    (problem,) = report.problems
    assert words in problem
    assert "pip uninstall -y onnxruntime-gpu" in problem
    assert "onnxruntime-gpu 1.20.0 in" in report.warnings[0]


@pytest.mark.parametrize(
    ("files", "words"),
    [({}, "is not installed"), ({"onnxruntime/capi/left.so": ""}, "has lost its files")],
)
def test_a_bundle_is_weighed_even_without_a_runtime(
    tiny_bundle, tmp_path, monkeypatch, files, words
):
    site = Path(import_onnxruntime().__file__).parents[1]
    for entry in site.iterdir():
        if not entry.name.startswith("onnxruntime"):
            (tmp_path / entry.name).symlink_to(entry)
    write_tree(tmp_path, files)
    monkeypatch.setattr(sys, "path", [str(tmp_path) if Path(p) == site else p for p in sys.path])
    report = examine(tiny_bundle, "auto")
    (problem,) = report.problems
    assert words in problem
    assert report.bundle.needs > 0


def test_the_trial_graph_is_what_it_is_said_to_be():
    onnx = pytest.importorskip("onnx")
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        trial (float[2,2] x) => (float[2,2] y) { product = MatMul(x, x) y = Relu(product) }
    """)
    assert onnx.load(TRIAL_GRAPH) == graph
