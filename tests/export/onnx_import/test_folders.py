"""Folders as users have them: where the files lie, and what their settings say."""

import json
import shutil

import pytest

from edge_automata import Vocabulary
from edge_automata.vocabulary.folder import read_settings
from edge_export import ExportError
from edge_export.onnx_import.folder import find_onnx
from tests.export.onnx_import.folders import edit, import_model, logit_error, model_folder

LONGROPE = {"rope_type": "longrope", "original_max_position_embeddings": 40}


@pytest.fixture
def genai(tmp_path):
    return model_folder(tmp_path, "genai")


@pytest.fixture
def optimum(tmp_path):
    return model_folder(tmp_path, "optimum")


def test_the_hubs_layout(optimum, tmp_path, monkeypatch):
    (optimum / "onnx").mkdir()
    for name in ("model_fp16.onnx", "decoder_model_merged.onnx", "._model.onnx"):
        (optimum / "onnx" / name).touch()
    (optimum / "model.onnx").rename(optimum / "onnx" / "model_q4.onnx")
    assert find_onnx(optimum).graph.name == "decoder_model_merged.onnx"
    (optimum / "onnx" / "decoder_model_merged.onnx").unlink()
    with pytest.raises(ExportError, match=r"\(onnx/model_fp16.onnx, onnx/model_q4.onnx\)\. Give"):
        find_onnx(optimum)
    monkeypatch.chdir(optimum / "onnx")
    assert import_model("model_q4.onnx", tmp_path)[0].manifest.model == "optimum"


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model-00001-of-00002.bin"])
def test_pytorch_weights_come_first(optimum, weights):
    (optimum / weights).touch()
    assert find_onnx(optimum) is None
    assert find_onnx(optimum / "model.onnx").root == optimum


def test_a_collection_names_its_models(tmp_path):
    model_folder(tmp_path / "cpu_and_mobile", "genai")
    with pytest.raises(ExportError, match=r"\(cpu_and_mobile/genai\)\. Give one"):
        find_onnx(tmp_path)


def test_links_as_in_the_hugging_face_cache(genai, tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for number, file in enumerate(sorted(genai.iterdir())):
        file.rename(genai / f"{number:064x}")
        (snapshot / file.name).symlink_to(f"../../genai/{number:064x}")
    bundle, _ = import_model(snapshot / "model.onnx", tmp_path)
    shutil.rmtree(genai)
    bundle.check_every_file()
    assert logit_error(bundle) < 1e-4


@pytest.mark.parametrize("in_one_file", [True, False])
def test_external_weights_become_one_file(tmp_path, in_one_file):
    onnx = pytest.importorskip("onnx", reason="writing ONNX needs the [export] extra")
    folder = model_folder(tmp_path, "optimum-merged")
    path = folder / "decoder_model_merged.onnx"
    where = {"all_tensors_to_one_file": in_one_file, "location": "my weights.onnx_data"}
    onnx.save(onnx.load(path), path, save_as_external_data=True, **where)
    bundle, _ = import_model(folder, tmp_path)
    graphs = [name for name in bundle.manifest.files if name.startswith("graphs/")]
    assert graphs == ["graphs/decoder.data", "graphs/decoder.onnx"]
    assert logit_error(bundle) < 1e-4


def test_the_same_folder_gives_the_same_bytes(optimum, tmp_path):
    assert (
        import_model(optimum, tmp_path / "a")[0].manifest
        == import_model(optimum, tmp_path / "b")[0].manifest
    )


@pytest.mark.parametrize(
    ("file", "value"),
    [
        ("tokenizer_config.json", "{{ 1 }}"),
        ("tokenizer_config.json", [{"name": "default", "template": "{{ 1 }}"}]),
        ("chat_template.json", "{{ 1 }}"),
    ],
)
def test_the_chat_template_is_found(genai, tmp_path, file, value):
    own = (genai / "chat_template.jinja").read_text()
    edit(genai / file, "chat_template", value)
    assert read_settings(import_model(genai, tmp_path)[0].path).chat_template == own
    (genai / "chat_template.jinja").unlink()
    assert read_settings(import_model(genai, tmp_path)[0].path).chat_template == "{{ 1 }}"


def test_warnings(genai, tmp_path):
    """Random weights predict no better than a model with another's tokenizer."""
    (genai / "chat_template.jinja").unlink()
    report = import_model(genai, tmp_path)[1]
    assert report.loss > report.chance == pytest.approx(5.6, abs=0.01)
    assert "Warning: it predicts English little better than chance" in str(report)
    assert "Warning: it has no chat template" in str(report)


def test_every_end_token_counts(genai, tmp_path):
    edit(genai / "genai_config.json", "model.eos_token_id", [5, 9999])
    edit(genai / "generation_config.json", "eos_token_id", 6)
    edit(genai / "config.json", "eos_token_id", [7, -1])
    edit(genai / "special_tokens_map.json", "eos_token", {"content": "<|start|>"})
    assert Vocabulary.load(import_model(genai, tmp_path)[0].path).end_tokens == (5, 6, 7, 0)


@pytest.mark.parametrize(
    ("settings", "context"),
    [
        ({"max_position_embeddings": 131072}, 2048),
        ({"max_position_embeddings": None, "n_positions": 100}, 100),
        ({"text_config": {"max_position_embeddings": 90}}, 90),
        ({"sliding_window": 50}, 50),
        ({"sliding_window": 50, "use_sliding_window": False}, 128),
        ({"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 60}, 60),
        ({"rope_parameters": LONGROPE}, 40),
        ({"rope_parameters": {"full_attention": LONGROPE, "sliding_attention": {}}}, 40),
        ({"rope_scaling": LONGROPE | {"rope_type": "llama3"}}, 128),
    ],
)
def test_the_context(optimum, tmp_path, settings, context):
    for key, value in settings.items():
        edit(optimum / "config.json", key, value)
    assert import_model(optimum, tmp_path, device="jetson-orin-nano")[0].manifest.context == context


@pytest.mark.parametrize(
    ("ignored", "message"),
    [
        ({"rope_theta": 500000.0}, "rope_theta is 10000.0, but 500000.0 in rope_parameters"),
        ({"rope_type": "linear", "factor": 2.0}, 'rope_type is "default", but "linear"'),
    ],
)
def test_a_graph_whose_exporter_ignored_rope_parameters(optimum, tmp_path, ignored, message):
    rope = {"rope_type": "default", "rope_theta": 10000}
    edit(optimum / "config.json", "rope_parameters", rope)
    assert logit_error(import_model(optimum, tmp_path)[0]) < 1e-4
    edit(optimum / "config.json", "rope_parameters", rope | ignored)
    with pytest.raises(ExportError, match=message):
        import_model(optimum, tmp_path)


def test_the_context_ends_with_a_window_that_the_graph_lacks(genai, tmp_path):
    """As the builder writes Mistral: it names the window in its settings alone."""
    edit(genai / "genai_config.json", "model.decoder.sliding_window.window_size", 50)
    bundle, report = import_model(genai, tmp_path)
    assert bundle.manifest.context == 50
    assert "Warning: its context ends with its sliding window" in str(report)
    edit(genai / "genai_config.json", "model.decoder.sliding_window.window_size", 128)
    assert "sliding window" not in str(import_model(genai, tmp_path)[1])


def test_the_context_ends_with_the_rotary_table(genai, tmp_path):
    edit(genai / "genai_config.json", "model.context_length", 4096)
    assert import_model(genai, tmp_path)[0].manifest.context == 128


def test_files_with_a_byte_order_mark_and_crlf(genai, tmp_path):
    clean = import_model(genai, tmp_path / "clean")[0].manifest
    for path in [*genai.glob("*.json"), genai / "chat_template.jinja"]:
        path.write_text(path.read_text("utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert import_model(genai, tmp_path)[0].manifest == clean
    assert json.loads((tmp_path / "bundle" / "tokenizer_config.json").read_bytes()) == {
        "bos_token": "<|start|>",
        "eos_token": "<|end|>",
    }
