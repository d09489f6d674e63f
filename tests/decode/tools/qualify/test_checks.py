import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import edge_devices
from edge_decode.bundle.reader import Bundle
from edge_decode.cli import main
from edge_decode.model.loader import BundleSession
from edge_decode.model.selection import list_load_plans
from edge_decode.tools.qualify import checks, placement
from edge_decode.tools.qualify.agreement import Agreement, compare_logits


def qualify(bundle, tmp_path, device):
    path = tmp_path / "report.json"
    done = CliRunner().invoke(main, ["qualify", str(bundle), "--device", device, "-o", str(path)])
    report = json.loads(path.read_bytes())
    assert done.exit_code == (0 if report["passed"] else 1)
    return done.stdout, report, {check["name"]: check["passed"] for check in report["checks"]}


def test_the_cpu_passes_and_is_measured(jetson_bundle, tmp_path):
    printed, report, passed = qualify(jetson_bundle, tmp_path, "cpu")
    assert passed == {"start": True, "parity": True, "placement": True}
    assert report["benchmark"]["rates"]["decode_tokens_per_second"] > 0
    assert report["versions"]["onnxruntime"] == edge_devices.import_onnxruntime().__version__
    assert "on CPUExecutionProvider" in printed


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_an_unused_gpu_fails_with_a_report(jetson_bundle, tmp_path, monkeypatch, device):
    runtime = edge_devices.import_onnxruntime()
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    printed, report, passed = qualify(jetson_bundle, tmp_path, device)
    assert (passed["start"], report["benchmark"]) == (False, None)
    assert printed.startswith("FAILED start: ")
    assert "CUDAExecutionProvider" in printed


def test_wrong_logits_in_short_passes_fail_parity(jetson_bundle, tmp_path, monkeypatch):
    real = BundleSession.score

    def score(session, tokens):
        logits = real(session, tokens)
        return -logits if len(tokens) < 20 else logits

    monkeypatch.setattr(BundleSession, "score", score)
    assert not qualify(jetson_bundle, tmp_path, "cpu")[2]["parity"]


@pytest.mark.parametrize("faulty", [None, 1, 7])
def test_one_wrong_length_of_pass_fails_on_a_gpu(jetson_bundle, monkeypatch, faulty):
    class OnAGpu(BundleSession):
        def __init__(self, bundle, _device, threads):
            super().__init__(bundle, "cpu", threads)
            self.device = "cuda"

        def score(self, tokens):
            return super().score(tokens) * (-1 if len(tokens) == faulty else 1)

    monkeypatch.setattr(checks, "BundleSession", OnAGpu)
    found = checks.run_checks(Bundle.open(jetson_bundle), "cuda", 1, print)
    passes = next(check for check in found if check.name == "passes")
    assert passes.passed is (faulty is None)
    assert passes.passed or passes.detail.startswith(f"Passes of {faulty} ")


def test_two_int4_graphs_must_agree_closely(jetson_bundle, monkeypatch):
    bundle = Bundle.open(jetson_bundle)
    graphs = tuple(replace(graph, precision="int4") for graph in bundle.manifest.graphs)
    bundle = replace(bundle, manifest=replace(bundle.manifest, graphs=graphs))
    monkeypatch.setattr(checks, "compare_logits", lambda *_: Agreement(0.7, 0.3, 100))
    found = checks.run_checks(bundle, "cpu", 1, print)
    assert not next(check for check in found if check.name == "parity").passed


def test_nodes_on_another_provider_are_named(jetson_bundle, monkeypatch):
    bundle = Bundle.open(jetson_bundle)
    (plan,) = list_load_plans(bundle, "cpu", 1)
    assert placement.trace_placement(bundle, plan).misplaced == {}
    monkeypatch.setattr(placement, "ORT_PROVIDER_NAMES", {"cpu": "CUDAExecutionProvider"})
    assert placement.trace_placement(bundle, plan).misplaced["GroupQueryAttention"] == 2


def test_agreement_is_top_1_and_kl_divergence():
    expected, actual = np.log([[[0.75, 0.25], [0.6, 0.4]], [[0.75, 0.25], [0.4, 0.6]]])
    found = compare_logits(expected + 5, actual - 2)
    assert (found.top1, found.kl) == (0.5, pytest.approx(0.1 * np.log(1.5)))


def test_the_coarser_precision_sets_the_limits():
    agreement = Agreement(0.9, 0.01, 100)
    assert agreement.describe_failure("fp16", "int8") is None
    assert "at least 95% wanted" in agreement.describe_failure("fp16", "fp32")
    assert replace(agreement, kl=float("nan")).describe_failure("int4")
