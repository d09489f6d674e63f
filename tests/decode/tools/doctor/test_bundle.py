import re
import shutil

import numpy as np
import pytest

from edge_decode.model.loader import BundleSession
from edge_decode.tools.doctor import bundle as bundle_check
from edge_decode.tools.doctor.bundle import try_bundle
from edge_decode.tools.doctor.report import ProviderStatus
from edge_devices.nvidia import CudaDriver, Gpu
from edge_devices.runtime import PROVIDERS

WORKING = dict.fromkeys(PROVIDERS, ProviderStatus(True, None))


def refusal(verdict):
    assert verdict.device.provider is None
    return verdict.device.reason


@pytest.mark.parametrize(("integrated", "available"), [(True, 1000), (False, 2000)])
def test_a_jetson_counts_main_memory_and_a_card_its_own(
    tiny_bundle, monkeypatch, integrated, available
):
    monkeypatch.setattr(
        bundle_check, "query_driver", lambda: CudaDriver("12.6", (Gpu("", "8.7", 0, integrated),))
    )
    monkeypatch.setattr(bundle_check, "query_free_memory", lambda: 2000)
    verdict = try_bundle(tiny_bundle.with_name("bundle-jetson"), "auto", WORKING, 1000)
    assert (verdict.fit.provider, verdict.fit.available) == ("cuda", available)
    assert "Free memory" in refusal(verdict)


def test_a_card_need_not_hold_what_stays_on_the_host(tiny_bundle, monkeypatch):
    def needed(integrated):
        gpus = (Gpu("", "8.7", 0, integrated),)
        monkeypatch.setattr(bundle_check, "query_driver", lambda: CudaDriver("12.6", gpus))
        return try_bundle(tiny_bundle.with_name("bundle-appending"), "auto", WORKING, 1).fit.needs

    monkeypatch.setattr(bundle_check, "query_free_memory", lambda: 1)
    assert needed(integrated=True) - needed(integrated=False) > 250_000_000


def test_no_engine_is_built(tiny_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(bundle_check, "locate_engine", lambda *_: tmp_path)
    verdict = try_bundle(tiny_bundle.with_name("bundle-appending"), "tensorrt", WORKING, None)
    assert "edge-decode cache-engine" in refusal(verdict)


def test_a_runtime_too_old_for_the_graph_is_named(tiny_bundle, tmp_path):
    manifest = shutil.copytree(tiny_bundle, tmp_path / "bundle") / "manifest.json"
    manifest.write_text(re.sub(r'(min_onnxruntime": )"[\d.]+"', r'\1"1.999"', manifest.read_text()))
    assert "needs ONNX Runtime 1.999" in refusal(try_bundle(manifest.parent, "cpu", WORKING, None))


def test_logits_that_are_not_finite_fail(tiny_bundle, monkeypatch):
    monkeypatch.setattr(BundleSession, "next_logits", lambda *_: np.array([0, np.nan]))
    assert "not finite" in refusal(try_bundle(tiny_bundle, "cpu", WORKING, None))


def test_a_folder_that_is_no_bundle_fails(tmp_path):
    assert "not a bundle" in refusal(try_bundle(tmp_path, "auto", WORKING, None))
