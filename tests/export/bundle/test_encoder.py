"""Which sentence encoder an export includes, how it adapts the graph, and what it refuses."""

import shutil
import sys
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnx
import pytest
import tokenizers
from click.testing import CliRunner
from onnx import helper, numpy_helper

from edge_decode.bundle.onnx_model import parse_model
from edge_decode.bundle.reader import ENCODER, ENCODER_GRAPH, ENCODER_TOKENIZER, Bundle
from edge_decode.bundle.writer import update_bundle
from edge_decode.cli import main
from edge_decode.tools.verify import verify
from edge_export import ExportError, ExportOptions, export_bundle
from tests.export.onnx_import.folders import import_model, model_folder

EMBEDDINGS = "/embeddings/LayerNorm/Add_1_output_0"
LAYER = "/encoder/layer.{}/output/LayerNorm/Add_1_output_0"


def save_encoder(folder, file="onnx/model.onnx", layers=6, layer=LAYER, rows=4, **names):
    """Saves an encoder that puts its pooled output first. Each layer is a tanh."""
    states = [EMBEDDINGS, *map(layer.format, range(layers))]
    last = names.get("output", "last_hidden_state")
    nodes = [helper.make_node("Gather", ["table", "input_ids"], states[:1])]
    nodes += [helper.make_node("Tanh", states[i : i + 1], [states[i + 1]]) for i in range(layers)]
    nodes.append(helper.make_node("Identity", states[-1:], [last]))
    nodes.append(helper.make_node("ReduceMean", [last], ["pooled"], axes=[1], keepdims=0))
    inputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["batch", "tokens"])
        for name in ("input_ids", names.get("input", "attention_mask"))
    ]
    outputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("pooled", ["batch", 8]), (last, ["batch", "tokens", 8]))
    ]
    table = numpy_helper.from_array(np.random.default_rng(0).random((rows, 8), np.float32), "table")
    graph = helper.make_graph(nodes, "encoder", inputs, outputs, [table])
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), folder / file)
    words = {"on": 0, "the": 1, "light": 2, "[UNK]": 3}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def list_outputs(bundle):
    return [value.name for value in parse_model(bundle.read_added(ENCODER_GRAPH)).graph.output]


@pytest.fixture
def model(tmp_path):
    return model_folder(tmp_path, "optimum")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the Hub and its cache, each a folder with one folder for each name."""
    hub = SimpleNamespace(remote=tmp_path / "hub", cache=tmp_path / "cache", is_online=True)

    def head(url, timeout):
        if not hub.is_online:
            raise ConnectionError("no route")
        return SimpleNamespace(status_code=200)

    def download(name, path, local_files_only):
        assert hub.is_online or local_files_only, "a real download would retry for a long time"
        found = (hub.cache if local_files_only else hub.remote) / name / path
        if not found.exists():
            raise huggingface_hub.utils.LocalEntryNotFoundError(path)
        return str(found)

    monkeypatch.setattr("huggingface_hub.get_session", lambda: SimpleNamespace(head=head))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return hub


def test_the_real_bundle_has_the_default_encoder(bundle):
    expected = ["last_hidden_state", EMBEDDINGS, LAYER.format(1), LAYER.format(3)]
    assert list_outputs(Bundle.open(bundle)) == expected


def test_the_encoder_is_two_added_files(model, tmp_path):
    encoder = save_encoder(tmp_path / "mine")
    arguments = ["export", str(model), "-o", str(tmp_path / "b"), "--encoder", str(encoder)]
    assert "Sentence encoder: mine\n" in CliRunner().invoke(main, arguments).stdout
    bundle = Bundle.open(tmp_path / "b")
    assert set(bundle.manifest.added) == {ENCODER_GRAPH, ENCODER_TOKENIZER}
    assert not any(name.startswith(ENCODER) for name in bundle.manifest.files)
    assert bundle.read_added(ENCODER_TOKENIZER) == (encoder / "tokenizer.json").read_bytes()
    assert verify(bundle.path).unlisted == []


@pytest.mark.parametrize(
    ("settings", "earlier"),
    [
        ({"layers": 6}, [EMBEDDINGS, LAYER.format(1), LAYER.format(3)]),
        ({"layers": 12, "file": "model.onnx"}, [EMBEDDINGS, LAYER.format(3), LAYER.format(7)]),
        ({"layers": 2, "output": "states"}, [EMBEDDINGS, LAYER.format(0)]),
        ({"layer": "block{}"}, []),
        ({"layer": "/encoder/layer.{}/fused"}, []),
    ],
)
def test_the_outputs_are_hidden_states(model, tmp_path, settings, earlier):
    bundle, _ = import_model(model, tmp_path, save_encoder(tmp_path / "mine", **settings))
    assert list_outputs(bundle) == [settings.get("output", "last_hidden_state"), *earlier]


def test_an_int8_file_for_any_cpu_is_preferred(model, tmp_path, hub):
    for name in ("model_qint8_avx512", "model", "model_quint8_avx2", "model_quantized"):
        save_encoder(hub.remote / "some/encoder", f"onnx/{name}.onnx", output=name)
        if name == "model_qint8_avx512":
            with pytest.raises(ExportError, match=r"has no model\.onnx"):
                import_model(model, tmp_path, "some/encoder")
        else:
            assert list_outputs(import_model(model, tmp_path, "some/encoder")[0])[0] == name


def with_external_weights(folder):
    path = save_encoder(folder) / "onnx/model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)


def with_zero_weights(folder):
    path = save_encoder(folder) / "onnx/model.onnx"
    graph = onnx.load(path)
    graph.graph.initializer[0].raw_data = bytes(4 * 8 * 4)
    onnx.save(graph, path)


def with_file(name, content):
    return lambda folder: (save_encoder(folder) / name).write_bytes(content)


FAULTS = [
    (lambda folder: None, "neither a folder nor a name"),
    (lambda folder: (save_encoder(folder) / "tokenizer.json").unlink(), "has no tokenizer.json"),
    (lambda folder: shutil.rmtree(save_encoder(folder) / "onnx"), "has no model.onnx"),
    (with_file("onnx/model.onnx", b"version https://git-lfs"), "not an ONNX graph"),
    (with_file("onnx/model.onnx", b""), "or is truncated"),
    (with_external_weights, "weights outside"),
    (lambda folder: save_encoder(folder, input="position_ids"), "takes input_ids, position_ids"),
    (lambda folder: save_encoder(folder, output="logits"), "a vector for each token"),
    (with_file("tokenizer.json", b"{"), "fails on a test sentence"),
    (lambda folder: save_encoder(folder, rows=2), "belong together"),
    (with_zero_weights, "a finite vector"),
]


@pytest.mark.parametrize(("make", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_bad_encoder_stops_the_export_at_once(model, tmp_path, hub, make, message):
    make(tmp_path / "mine")
    stages, options = [], ExportOptions(encoder=str(tmp_path / "mine"))
    with pytest.raises(ExportError, match=message) as caught:
        export_bundle(str(model), tmp_path / "bundle", options, stages.append)
    assert "\n" not in str(caught.value)
    assert stages == [f"Loading the encoder {tmp_path / 'mine'}"]
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize("cause", ["cannot be reached", "needs huggingface_hub", "gives no"])
def test_only_the_default_may_be_missing(model, tmp_path, hub, monkeypatch, cause):
    hub.is_online = cause != "cannot be reached"
    if cause == "needs huggingface_hub":
        monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ExportError, match=cause):
        import_model(model, tmp_path, "Xenova/all-MiniLM-L6-v2")
    report = export_bundle(str(model), tmp_path / "bundle")
    assert (report.encoder, report.kept_encoder) == (None, False)
    assert cause in str(report)
    assert "off-topic input is seldom declined" in str(report)
    assert not (tmp_path / "bundle" / ENCODER).exists()


def test_offline_the_default_comes_from_the_cache(model, tmp_path, hub):
    hub.is_online = False
    save_encoder(hub.cache / "Xenova/all-MiniLM-L6-v2")
    assert export_bundle(str(model), tmp_path / "bundle").encoder == "Xenova/all-MiniLM-L6-v2"


def test_exporting_again_replaces_keeps_or_removes_the_encoder(model, tmp_path, hub):
    bundle, _ = import_model(model, tmp_path, save_encoder(tmp_path / "old", output="old"))
    with update_bundle(bundle.path) as staged:
        for name in ("examples/a.json", "encoder/stray.txt"):
            (staged / name).parent.mkdir()
            (staged / name).write_bytes(b"mine")

    bundle, report = import_model(model, tmp_path, "default")
    assert (list_outputs(bundle)[0], report.kept_encoder) == ("old", True)
    assert "kept from the old bundle" in str(report)

    save_encoder(hub.remote / "Xenova/all-MiniLM-L6-v2", output="new")
    bundle, report = import_model(model, tmp_path, "default")
    assert (list_outputs(bundle)[0], report.kept_encoder) == ("new", False)
    assert set(bundle.manifest.added) == {ENCODER_GRAPH, ENCODER_TOKENIZER, "examples/a.json"}

    bundle, report = import_model(model, tmp_path, "none")
    assert (report.encoder, report.encoder_error, report.kept_encoder) == (None, None, False)
    assert not (bundle.path / ENCODER).exists()
    assert bundle.read_added("examples/a.json") == b"mine"
