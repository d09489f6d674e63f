"""Each refusal names the place and the cause, and leaves nothing behind."""

import pytest

from edge_decode.bundle.onnx_model import BFLOAT16, FLOAT
from edge_export import ExportError
from edge_export.onnx_import.protobuf import NodeAppender, declare_tensor, remove_where
from tests.export.onnx_import.folders import edit, edit_graph, import_model, model_folder


@pytest.fixture
def folder(tmp_path):
    return model_folder(tmp_path, "genai")


def assert_refused(model, words, **options):
    output = model.parent / "out"
    with pytest.raises(ExportError, match=words) as caught:
        import_model(model, output, **options)
    assert str(caught.value).startswith(str(model))
    assert ".edge-decode" not in str(caught.value)
    assert not list(output.glob("*"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precision": "int8"}, "its weights are fp32, and export does not convert"),
        ({"device": "tensorrt"}, "TensorRT needs a graph that export writes"),
        ({"device": "cuda"}, "its attention is float32"),
    ],
)
def test_options_that_cannot_be_honoured(folder, options, words):
    assert_refused(folder, words, **options)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", b"{}", "tokenizer.json: is not a tokenizer.json"),
        ("genai_config.json", None, "neither config.json nor genai_config.json"),
        ("genai_config.json", b"{", "genai_config.json: is not JSON"),
        ("model.onnx", None, "model.onnx: cannot be read: No such file"),
        ("model.onnx", b"", "is not an ONNX graph"),
        ("model.onnx", b"<html>Not found</html>", "is not an ONNX graph"),
        ("model.onnx", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("model.onnx.data", None, "model.onnx.data, which is missing"),
        ("model.onnx.data", bytes(5000), "model.onnx.data: has 5,000 bytes, and lacks weights"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_missing_and_damaged_files(folder, name, content, words):
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_bytes(content)
    assert_refused(folder, words)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("model.context_length", "128", "model.context_length is not a whole number"),
        ("model.context_length", 8, "context of 8 positions"),
        ("model.eos_token_id", ["1"], "model.eos_token_id is not a token's id"),
        ("model.decoder", [], "model.decoder is not an object"),
        ("model.decoder.filename", "../model.onnx", "not the name of a file in its folder"),
        ("model.decoder.head_size", None, "number and size of its heads"),
        ("model.decoder.head_size", 32, "does not run on the CPU"),
        ("model.decoder.head_size", 10**30, "head_size is not"),
        ("model.decoder.outputs.logits", "scores", "has no scores"),
    ],
)
def test_wrong_settings(folder, key, value, words):
    edit(folder / "genai_config.json", key, value)
    assert_refused(folder, words)


def test_no_end_token(folder):
    edit(folder / "genai_config.json", "model.eos_token_id", None)
    edit(folder / "tokenizer_config.json", "eos_token", None)
    assert_refused(folder, "names no end token")


def test_a_larger_models_tokenizer(folder):
    edit(folder / "tokenizer.json", "model.vocab.zebra", 300)
    assert_refused(folder, "the tokenizer, of 301 tokens, does not fit the model, of 272")


@pytest.mark.parametrize("place", ["../weights", "{}/weights", "link", "a\0b"])
def test_weights_outside_the_folder(folder, place):
    (folder / "model.onnx.data").rename(folder.parent / "weights")
    (folder / "link").symlink_to("../weights")
    with edit_graph(folder / "model.onnx") as model:
        for entry in (e for tensor in model.graph.initializer for e in tensor.external_data):
            if entry.key == "location":
                entry.value = place.format(folder.parent)
    assert_refused(folder, "lies outside its folder")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({}, "has no KV cache"),
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, "bert model is not a deco"),
        ({"model_type": "t5", "is_encoder_decoder": True}, "t5 model is not a decoder-only"),
    ],
)
def test_no_cache(folder, config, words):
    for key, value in config.items():
        edit(folder / "config.json", key, value)
    with edit_graph(folder / "model.onnx") as model:
        remove_where(model.graph.input, lambda value: value.name.startswith("past"))
    assert_refused(folder, words)


@pytest.mark.parametrize(
    ("name", "element", "shape", "words"),
    [
        ("inputs_embeds", FLOAT, ["b", "s", 32], r"feed \(inputs_embeds, of shape \[\?, \?, 32\]"),
        ("input_ids", 7, ["b", 1], r"cannot feed \(input_ids"),
        ("position_ids", 7, [3, "b", "s"], r"cannot feed \(position_ids"),
        ("past_key_values.0.key", FLOAT, ["b", 1, 128, 16], "cannot feed"),
        ("past_key_values.0.key", FLOAT, ["b", "p", 32], "cannot feed"),
        ("past_key_values.0.key", BFLOAT16, ["b", 1, "p", 16], "neither float32 nor float16"),
    ],
)
def test_inputs_that_cannot_be_fed(folder, name, element, shape, words):
    with edit_graph(folder / "model.onnx") as model:
        remove_where(model.graph.input, lambda value: value.name == name)
        declare_tensor(model.graph.input, name, element, shape)
    assert_refused(folder, words)


def test_an_operator_of_another_provider(folder):
    with edit_graph(folder / "model.onnx") as model:
        next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "NpuOnly"
    assert_refused(folder, "does not run on the CPU.*NpuOnly")


def with_layout(parent, name, operator, **attributes):
    folder = model_folder(parent, name)
    with edit_graph(folder / "model.onnx") as model:
        NodeAppender(model.graph).op(operator, "input_ids", **attributes)  # no output needs it
    return folder


@pytest.mark.parametrize(
    ("name", "operator", "attributes"),
    [
        ("genai-cuda", "MatMulNBits", {"weight_prepacked": 1}),
        ("genai", "MatMulNBits", {"weight_prepacked": 2}),
        ("genai-cuda", "QMoE", {}),
        ("genai-cuda", "QMoE", {"weights_prepacked": -1}),
        ("genai", "QMoE", {"weights_prepacked": 1}),
    ],
)
def test_weights_packed_for_cuda(tmp_path, name, operator, attributes):
    folder = with_layout(tmp_path, name, operator, **attributes)
    assert_refused(folder, f"packed for CUDA alone.*{operator.lower()}_weights_prepacked=0")


@pytest.mark.parametrize(
    ("name", "operator", "attributes"),
    [
        ("genai-cuda", "MatMulNBits", {"weight_prepacked": 0}),
        ("genai-cuda", "QMoE", {"weights_prepacked": 0}),
        ("genai", "QMoE", {}),
    ],
)
def test_weights_that_are_not_packed(tmp_path, name, operator, attributes):
    assert import_model(with_layout(tmp_path, name, operator, **attributes), tmp_path)[1].tuned
