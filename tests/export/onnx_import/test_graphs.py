"""Imported graphs against the PyTorch models that they were made from."""

import json
from contextlib import contextmanager

import numpy as np
import pytest

from edge_decode.bundle.onnx_model import FLOAT, FLOAT16, INT4, INT32, INT64
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_devices import get_runtime_version
from edge_export import ExportError
from edge_export.onnx_import.protobuf import (
    NodeAppender,
    declare_tensor,
    remove_where,
    rename_values,
)
from tests.export.onnx_import.folders import (
    EXPECTED,
    FIXTURES,
    TOKENS,
    edit,
    edit_graph,
    import_model,
    logit_error,
    model_folder,
)

GRAPHS = {  # the PyTorch model, interface, precision, providers, context, and the most error
    "genai": ("llama", "tuned", "fp32", ["cpu"], 128, 1e-4),
    "genai-cuda": ("llama", "tuned", "fp16", ["cuda", "cpu"], 128, 0.005),
    "genai-int4": ("llama", "tuned", "int4", ["cuda", "cpu"], 128, 0.3),
    "genai-qwen3": ("qwen3", "tuned", "fp16", ["cuda", "cpu"], 128, 0.005),
    "genai-longrope": ("longrope", "tuned", "fp32", ["cpu"], 64, 1e-4),
    "optimum": ("llama", "plain", "fp32", ["cpu"], 128, 1e-4),
    "optimum-merged": ("llama", "stepwise", "fp32", ["cpu"], 128, 1e-4),
}


@contextmanager
def after_the_logits(folder):
    """The block computes new `logits` from the `true` ones."""
    with edit_graph(folder / "model.onnx") as model:
        rename_values(model.graph, {"logits": "true"})
        model.graph.output[0].name = "logits"
        yield model.graph, NodeAppender(model.graph)


@pytest.mark.parametrize("name", GRAPHS)
def test_it_gives_its_torch_models_logits(tmp_path, name):
    model, interface, precision, providers, context, most = GRAPHS[name]
    bundle, report = import_model(model_folder(tmp_path, name), tmp_path)
    assert logit_error(bundle, model) < most
    assert [
        (graph.provider, graph.interface, graph.precision, graph.min_onnxruntime)
        for graph in bundle.manifest.graphs
    ] == [(provider, interface, precision, "1.23") for provider in providers]
    assert (bundle.manifest.context, bundle.manifest.logits_width) == (context, 272)
    assert (report.precision, list(report.devices)) == (precision, providers)
    assert report.tuned == BundleSession(bundle, "cpu").can_save == (interface == "tuned")
    assert "Not checked: that it agrees with the PyTorch model" in str(report)


@pytest.mark.skipif(get_runtime_version() < (1, 24), reason="its sliding window is too wide by one")
def test_a_fused_window_does_not_end_the_context(tmp_path):
    folder = model_folder(tmp_path, "genai-window")
    edit(folder / "config.json", "sliding_window", 20)
    bundle, _ = import_model(folder, tmp_path)
    assert (bundle.manifest.context, bundle.manifest.graphs[0].min_onnxruntime) == (128, "1.24")
    assert logit_error(bundle, "window") < 1e-4


def test_an_old_runtime_takes_a_fused_window_only_up_to_its_length(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_export.onnx_import.target.get_runtime_version", lambda: (1, 23))
    folder = model_folder(tmp_path, "genai-window")
    with pytest.raises(ExportError, match=r"needs ONNX Runtime 1\.24 .* with context = 20"):
        import_model(folder, tmp_path)
    edit(folder / "genai_config.json", "model.context_length", 20)
    assert import_model(folder, tmp_path)[0].manifest.graphs[0].min_onnxruntime == "1.23"


def test_a_stored_stepwise_bundle_reads_any_positions():
    """Never make this fixture again: it stands for the bundles already on devices."""
    session = BundleSession(Bundle.open(FIXTURES / "bundle-stepwise"), "cpu", threads=1)
    session.forward(TOKENS[:5], [])
    rows = session.forward(TOKENS[5:12], [1, 2, 5])
    np.testing.assert_allclose(rows[:, :32], EXPECTED["llama"][[6, 7, 10]], atol=1e-4)


@pytest.mark.parametrize("name", ["genai", "optimum"])
def test_genai_config_names_the_file_and_the_inputs(tmp_path, name):
    """Two of the new names are those of the interfaces' own inputs."""
    folder = model_folder(tmp_path, name)
    names = {"input_ids": "last_position", "attention_mask": "input_ids", "logits": "scores"}
    names |= {f"past_key_values.{layer}.key": f"k_{layer}_in" for layer in range(2)}
    names |= {f"present.{layer}.value": f"v_{layer}_out" for layer in range(2)}
    with edit_graph(folder / "model.onnx") as model:
        rename_values(model.graph, names)
    (folder / "model.onnx").rename(folder / "net.onnx")
    (folder / "model.onnx").write_text("not this one")
    for key, value in {
        "filename": "net.onnx",
        "inputs.input_ids": "last_position",
        "inputs.attention_mask": "input_ids",
        "inputs.past_key_names": "k_%d_in",
        "outputs.logits": "scores",
        "outputs.present_value_names": "v_%d_out",
    }.items():
        edit(folder / "genai_config.json", f"model.decoder.{key}", value)
    assert logit_error(import_model(folder, tmp_path)[0]) < 1e-4


def test_fused_attention_with_positions_from_outside(tmp_path):
    """As older builders wrote it. Wrong positions would swap tokens here, and wrong types fail."""
    folder = model_folder(tmp_path, "genai")
    with edit_graph(folder / "model.onnx") as model:
        graph, add = model.graph, NodeAppender(model.graph)
        rename_values(graph, {"input_ids": "checked_ids"})
        remove_where(graph.input, lambda value: value.name == "checked_ids")
        declare_tensor(graph.input, "input_ids", INT32, ["batch", "tokens"])
        declare_tensor(graph.input, "position_ids", INT64, ["batch", "tokens"])
        count = add.op("Gather", add.op("Shape", "input_ids"), add.vector(1))
        counted = add.op("Sub", add.op("CumSum", "attention_mask", add.scalar(1)), add.scalar(1))
        latest = add.op("Slice", counted, add.op("Neg", count), add.vector(999), add.vector(1))
        miss = add.op("Abs", add.op("Sub", "position_ids", latest))
        add.op("Sub", add.op("Cast", "input_ids", to=INT64), miss, output="checked_ids")
    bundle, report = import_model(folder, tmp_path)
    assert report.tuned
    assert logit_error(bundle) < 1e-4


def test_every_logit_is_kept(tmp_path):
    folder = model_folder(tmp_path, "optimum")
    with after_the_logits(folder) as (graph, add):
        declare_tensor(graph.input, "num_logits_to_keep", INT64, [])
        start = add.op("Reshape", add.op("Neg", "num_logits_to_keep"), add.vector(1))
        add.op("Slice", "true", start, add.vector(999), add.vector(1), output="logits")
    assert logit_error(import_model(folder, tmp_path)[0]) < 1e-4


def test_a_cache_that_others_read_is_not_shared(tmp_path):
    folder = model_folder(tmp_path, "genai")
    with edit_graph(folder / "model.onnx") as model:
        NodeAppender(model.graph).op("Shape", "past_key_values.1.value")
    bundle, report = import_model(folder, tmp_path)
    assert "copies the cache" in report.untuned_reason
    assert logit_error(bundle) < 1e-4


@pytest.mark.parametrize("name", ["optimum", "optimum-merged"])
def test_dynamic_quantization_is_named_and_warned_of(tmp_path, name):
    pytest.importorskip("onnx", reason="ONNX Runtime's quantizer needs the [export] extra")
    from onnxruntime.quantization import QuantType, quantize_dynamic

    folder = model_folder(tmp_path, name)
    options = {"weight_type": QuantType.QUInt8, "extra_options": {"EnableSubgraph": True}}
    quantize_dynamic(next(folder.glob("*.onnx")), folder / "q.onnx", **options)
    bundle, report = import_model(folder / "q.onnx", tmp_path, precision="int8")
    assert 1e-3 < logit_error(bundle) < 0.1
    assert "one scale" in report.warnings[-1]
    assert bundle.manifest.graphs[0].interface == GRAPHS[name][1]


def test_a_lost_mask_is_found_where_rounding_would_hide_it(tmp_path):
    folder = model_folder(tmp_path, "optimum-merged")
    with edit_graph(folder / "decoder_model_merged.onnx") as model:
        for _ in range(100):  # unused nodes, which give the graph the looser limits of int8
            NodeAppender(model.graph).op("MatMulNBits", "input_ids", bits=8)
    bundle, report = import_model(folder, tmp_path)
    assert report.precision == "int8"
    assert bundle.manifest.graphs[0].interface == "stepwise"


def test_a_graph_that_depends_on_its_passes_is_refused(tmp_path):
    folder = model_folder(tmp_path, "optimum")
    with after_the_logits(folder) as (_, add):
        add.op("CumSum", "true", add.scalar(1), output="logits")
    with pytest.raises(ExportError, match="other logits for a text in several passes"):
        import_model(folder, tmp_path)


def test_logits_that_are_not_finite_are_refused(tmp_path):
    folder = model_folder(tmp_path, "genai")
    with after_the_logits(folder) as (_, add):
        add.op("Div", "true", add.op("Cast", add.scalar(0), to=FLOAT), output="logits")
    with pytest.raises(ExportError, match="NaN or infinite"):
        import_model(folder, tmp_path)


@pytest.mark.parametrize(("name", "is_captured"), [("genai-cuda", True), ("optimum", False)])
def test_cuda_graphs_stay_on_only_where_they_work(tmp_path, name, is_captured):
    bundle, report = import_model(model_folder(tmp_path, name), tmp_path, device="jetson-orin-nano")
    stored = json.dumps(bundle.manifest.profile.settings)
    assert ("enable_cuda_graph" in stored) == is_captured
    assert ("CUDA graphs off" in str(report)) != is_captured
    assert (report.devices, report.fits) == (("cuda", "cpu"), True)


def test_an_opset_that_the_graph_needs_is_kept(tmp_path):
    folder = model_folder(tmp_path, "genai-cuda")
    with after_the_logits(folder) as (graph, add):
        graph.initializer.add(name="zero", data_type=INT4, dims=[1], raw_data=b"\0")
        add.op("Add", "true", add.op("Cast", "zero", to=FLOAT16), output="logits")
    bundle, report = import_model(folder, tmp_path, device="cuda-desktop")
    assert logit_error(bundle) < 0.005
    assert "CUDA graphs off" in str(report)


@pytest.mark.parametrize("feature", ["ir_version", "opset", "attribute"])
def test_a_graph_that_is_too_new_for_the_runtime_is_refused(tmp_path, feature):
    folder = model_folder(tmp_path, "genai")
    with edit_graph(folder / "model.onnx") as model:
        if feature == "ir_version":
            model.ir_version = 99
        elif feature == "opset":
            model.opset_import[0].version = 99
        else:
            attention = next(n for n in model.graph.node if n.op_type == "GroupQueryAttention")
            attention.attribute.add(name="from_a_later_release", type=2, i=1)
    with pytest.raises(ExportError, match=r"does not run on the CPU.*Upgrade ONNX Runtime"):
        import_model(folder, tmp_path)
