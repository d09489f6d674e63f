"""What export writes, what it refuses, and what it leaves alone."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import transformers

from edge_automata import Choice, Vocabulary
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.tools.qualify.agreement import run_mixed_passes
from edge_export import ExportError, ExportOptions
from edge_export.families.decoder import Rotary
from tests.export.tiny import (
    MERGES,
    contents,
    edit,
    export_tiny,
    tiny_model,
    tiny_tokenizer,
    with_weights,
)


@pytest.fixture
def model(tmp_path):
    tiny_model(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "bundles" / "tiny"


def test_the_bundle_holds_what_a_device_needs(model, output):
    sampling = {"do_sample": True, "temperature": 0.6, "top_k": 20, "repetition_penalty": 1.05}
    edit(model / "generation_config.json", eos_token_id=[0], top_p=None, num_beams=2, **sampling)
    stages = []
    report = export_tiny(str(model), output, progress=stages.append)
    manifest = Bundle.open(output).manifest
    assert (manifest.model, manifest.architecture, manifest.context) == ("model", "llama", 512)
    written = {path.as_posix() for path, data in contents(output).items() if data}
    assert written == {*manifest.files, "manifest.json"}
    assert "chat_template.jinja" in written
    assert set(Vocabulary.load(output).end_tokens) == {0, 1}
    assert f"top-1 agreement {report.top1_agreement:.1%}" in str(report)
    kept = json.loads((output / "generation_config.json").read_text())
    assert kept == {"eos_token_id": [0, 1], **sampling}
    assert any("|######      | layer 1 of 2" in stage for stage in stages)
    assert stages[-1] == "Comparing it with PyTorch"
    assert list(output.parent.iterdir()) == [output]
    assert output.stat().st_mode == output.parent.stat().st_mode


@pytest.mark.parametrize(
    ("kind", "settings", "context"),
    [
        ("llama", {"max_position_embeddings": 131072}, 4096),
        ("mpt", {"max_position_embeddings": None, "max_seq_len": 700}, 700),
    ],
)
def test_the_context_is_modest_and_within_the_models(tmp_path, output, kind, settings, context):
    tiny_model(tmp_path / "long", kind, **settings)
    export_tiny(str(tmp_path / "long"), output)
    assert Bundle.open(output).manifest.context == context


def test_a_control_token_needs_no_logit(tmp_path, output):
    """Gemma 3's tokenizer has one for images, past the last row of its text model."""
    tiny_model(tmp_path / "model", vocab_size=265)
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    tokenizer.save_pretrained(tmp_path / "model")
    export_tiny(str(tmp_path / "model"), output)
    engine = Engine.load(output, "cpu", 1)
    assert len(engine.vocabulary) == 266
    assert engine.generate("<image>", Choice(["on", "off"]), describe=False).text in ("on", "off")
    assert engine.generate("<image>", max_tokens=3).stats.forward_passes


def test_another_process_and_folder_give_the_same_bytes_in_silence(tmp_path):
    for kind in ("llama", "gpt2"):
        tiny_model(tmp_path / "here" / kind, kind)
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    for kind in ("llama", "gpt2"):
        export_tiny(str(tmp_path / "here" / kind), tmp_path / "here" / "out" / kind)
    program = """
import pathlib, sys, edge_export
assert "torch" not in sys.modules
options = edge_export.ExportOptions(encoder=None)
for kind in ("llama", "gpt2"):
    assert "optimum" not in sys.modules
    edge_export.export_bundle(kind, pathlib.Path("out", kind), options)
"""
    environment = os.environ | {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=tmp_path / "there", env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert contents(tmp_path / "here" / "out") == contents(tmp_path / "there" / "out")


def test_a_missing_extra_is_named(model, output, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx_ir", None)
    with pytest.raises(ExportError, match=r"\(onnx_ir\).*edge-decode\[export\]"):
        export_tiny(str(model), output)


def test_only_the_plain_graph_needs_optimum(model, output, monkeypatch):
    monkeypatch.setitem(sys.modules, "optimum", None)
    assert export_tiny(str(model), output).tuned
    edit(model / "config.json", hidden_act="relu")
    with pytest.raises(ExportError, match=r"is relu.*\(optimum\).*edge-decode\[export\]"):
        export_tiny(str(model), output)


@pytest.mark.parametrize("options", [{"precision": "int3"}, {"device": "tpu"}])
def test_bad_options(options):
    with pytest.raises(ExportError, match="Use "):
        ExportOptions(**options)


def without(*names):
    return lambda model: [(model / name).unlink() for name in names]


def with_config(**changes):
    return lambda model: edit(model / "config.json", **changes)


def without_end_tokens(model):
    for name in ("config.json", "generation_config.json"):
        edit(model / name, eos_token_id=None)
    edit(model / "tokenizer_config.json", eos_token=None)
    (model / "special_tokens_map.json").unlink()


BERT = transformers.BertConfig(architectures=["BertForMaskedLM"])
MORE_MERGES = [*MERGES, *(("x", letter) for letter in "abcdefghij")]
WORD_PIECES = {"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True}}
WORD_PIECES |= {"pre_tokenizer": {"type": "BertPreTokenizer"}}
FAULTS = [
    (shutil.rmtree, "no such folder"),
    (without("config.json"), "not a model folder"),
    (lambda model: (model / "config.json").write_text("{"), "config.json cannot be read"),
    (BERT.save_pretrained, "BertForMaskedLM is not a decoder-only"),
    (transformers.T5Config().save_pretrained, "t5 is not a decoder-only"),
    (with_config(architectures=["LlamaForSequenceClassification"]), "not a decoder-only"),
    (with_config(model_type="own", auto_map={"AutoConfig": "own.Config"}), "runs no code"),
    (with_config(quantization_config={"quant_method": "gptq"}), "quantized already"),
    (without("tokenizer.json"), "no tokenizer"),
    (without("tokenizer.json", "tokenizer_config.json"), "no tokenizer"),
    (tiny_tokenizer(MORE_MERGES).save_pretrained, "tokenizer, of 275 tokens, does not fit"),
    (lambda model: edit(model / "tokenizer.json", **WORD_PIECES), "^model"),
    (without_end_tokens, "names no end token"),
    (without("model.safetensors"), "weights cannot be loaded"),
    (lambda model: os.truncate(model / "model.safetensors", 9999), "weights cannot be loaded"),
    (with_weights(lambda weights: weights.pop("lm_head.weight")), "lack lm_head.weight"),
    (with_weights(lambda weights: weights["lm_head.weight"].div_(0)), "NaN or infinite"),
    (with_config(intermediate_size=80), "gate_proj.weight has the shape"),
    (with_weights(lambda w: w.update({name: w[name].char() for name in w})), "is torch.int8"),
    (lambda model: edit(model / "generation_config.json", top_p="0.9"), "top_p is"),
    (lambda model: tiny_model(model, "ctrl"), "optimum cannot export this ctrl"),
]


@pytest.mark.parametrize(("damage", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_bad_model_gets_one_line(model, output, damage, message):
    damage(model)
    with pytest.raises(ExportError, match=message) as caught:
        export_tiny(str(model), output)
    assert "\n" not in str(caught.value)
    assert not output.exists()


def test_a_name_that_cannot_be_fetched_is_not_taken_for_a_folder(output, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("transformers.utils.hub._is_offline_mode", True)
    with pytest.raises(ExportError, match="no model of that name could be fetched"):
        export_tiny("nobody/nothing", output)


def test_code_that_comes_with_a_model_is_not_run(model, output):
    marker = model / "ran"
    (model / "own.py").write_text(f"open({str(marker)!r}, 'w')")
    names = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    edit(model / "config.json", auto_map=names)
    assert export_tiny(str(model), output).tuned
    assert not marker.exists()


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_wrong_graph_fails_and_leaves_the_old_bundle(model, output, monkeypatch, precision):
    export_tiny(str(model), output)
    before = contents(output.parent)

    monkeypatch.setattr("edge_export.families.llama.Rotary", lambda cos, sin: Rotary(sin, cos))
    with pytest.raises(ExportError, match=r"differs from.*top-1 agreement.*KL"):
        export_tiny(str(model), output, ExportOptions(precision))
    assert contents(output.parent) == before


def test_a_slightly_wrong_int8_graph_fails(model, output, monkeypatch):
    """It is within the limits on top-1 agreement and KL divergence, which allow for near ties."""

    swaps = iter([True] * 18)  # of 512

    def swapping_some_choices(session, tokens):
        for logits in run_mixed_passes(session, tokens):
            for row in logits:
                best = row.argsort()[-2:]
                if 0.2 < np.ptp(row[best]) < 0.5 and next(swaps, False):
                    row[best] = row[best[::-1]]
            yield logits

    monkeypatch.setattr("edge_export.validation.run_mixed_passes", swapping_some_choices)
    with pytest.raises(ExportError, match="prefers another token at"):
        export_tiny(str(model), output)
    assert not output.exists()
