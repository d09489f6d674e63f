"""What the device profile decides: the precision, the context and the memory budget."""

from dataclasses import asdict

import onnx_ir as ir
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_export import ExportError, ExportOptions
from edge_export.report import check_memory_fit
from tests.export.tiny import export_tiny, tiny_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_model(folder, max_position_embeddings=8192)
    return str(folder)


def own_options(tmp_path, context, budget):
    path = tmp_path / "own.toml"
    path.write_text(f'providers = ["cpu"]\ncontext = {context}\nmemory_mb = {budget}')
    return ExportOptions(device=str(path))


def test_the_profile_gives_the_precision_unless_one_is_named():
    assert asdict(ExportOptions()) == {"precision": "int8", "device": "cpu", "encoder": "default"}
    assert ExportOptions(device="cuda").precision == "int8"
    assert ExportOptions(device="jetson-agx-orin").resolve_precisions() == {
        "cuda": "fp16",
        "cpu": "int8",
    }
    assert ExportOptions("int4", "jetson-agx-orin").resolve_precisions() == {
        "cuda": "int4",
        "cpu": "int4",
    }


def test_the_profile_sets_the_context_and_the_cache_is_counted(model, tmp_path):
    report = export_tiny(model, tmp_path / "bundle", own_options(tmp_path, 6000, 1000))
    assert report.fits
    assert "which fits the 1,000 MB of own" in str(report)
    session = BundleSession(Bundle.open(tmp_path / "bundle"))
    session.forward([5] * 6000, [])
    (fit,) = report.memory
    assert fit.estimate.cache == 2 * session.save(0, 6000).nbytes  # and as much in kept prefixes
    assert fit.estimate.weights == sum(f.stat().st_size for f in tmp_path.glob("bundle/graphs/*"))


def test_a_bundle_that_is_too_large_is_written_with_a_context_that_fits(model, tmp_path):
    roomy = export_tiny(model, tmp_path / "bundle", own_options(tmp_path, 8192, 1000))
    budget = roomy.memory[0].estimate.total // 1_000_000 - 2
    (fit,) = check_memory_fit(
        Bundle.open(tmp_path / "bundle"), own_options(tmp_path, 8192, budget).profile
    )
    assert "does NOT fit" in str(fit)
    context = int(str(fit).split("context = ")[1].split(",")[0])
    for length, verdict in ((context, True), (context + 200, False)):
        options = own_options(tmp_path, length, budget)
        assert export_tiny(model, tmp_path / "bundle", options).fits is verdict


def test_fp16_needs_a_gpu(model, tmp_path):
    with pytest.raises(ExportError, match="fp16 is for a GPU"):
        export_tiny(model, tmp_path / "bundle", ExportOptions("fp16", "raspberry-pi-5"))


def test_values_too_large_for_float16_are_refused_on_a_gpu_alone(tmp_path):
    loud = tiny_model(tmp_path / "model")
    loud.model.layers[1].mlp.down_proj.weight *= 30_000
    loud.save_pretrained(tmp_path / "model")
    paths = str(tmp_path / "model"), tmp_path / "bundle"
    with pytest.raises(ExportError, match=r"layers\.1\.mlp\.down_proj.*--precision fp32"):
        export_tiny(*paths, ExportOptions(device="cuda-desktop"))
    assert export_tiny(*paths, ExportOptions("fp32", "cuda-desktop")).top1_agreement > 0.97


def test_on_cuda_a_quantized_matrix_is_counted_as_float16_too(model, tmp_path):
    rests = {}
    for precision in ("fp16", "int8"):
        report = export_tiny(model, tmp_path / precision, ExportOptions(precision, "cuda"))
        rests[precision] = report.memory[0].estimate.rest
    graph = ir.load(tmp_path / "int8" / "graphs" / "decoder-cuda.onnx").graph
    products = [node.attributes for node in graph if node.op_type == "MatMulNBits"]
    largest = max(each["K"].value * each["N"].value for each in products)
    assert rests["int8"] - rests["fp16"] == 2 * largest
