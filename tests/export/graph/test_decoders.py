"""Exported graphs against the torch model, on tiny models and other tokens than export's own."""

import random
from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_export import ExportOptions
from edge_export.families import TUNED_FAMILIES
from tests.decode.passes import assert_passes_do_not_matter
from tests.export.tiny import export_tiny, tiny_model, torch_logits

TOKENS = random.Random(0).choices(range(272), k=300)
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
LLAMA3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LONG = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "factor": 2.0}
WINDOW = {"use_sliding_window": True, "max_window_layers": 1}

TUNED = {
    "untied": ("llama", {}),
    "tied": ("llama", {"tie_word_embeddings": True}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama3-rope": ("llama", {"rope_scaling": LLAMA3}),
    "longrope": ("llama", {"rope_scaling": LONG, "original_max_position_embeddings": 320}),
    "odd-sizes": ("llama", {"hidden_size": 40, "head_dim": 16, "intermediate_size": 75}),
    "one-layer": ("llama", {"num_hidden_layers": 1, "num_key_value_heads": 4}),
    "qwen2-yarn": ("qwen2", {"rope_scaling": YARN, "tie_word_embeddings": True}),
    "window-past-context": ("qwen2", {**WINDOW, "sliding_window": 512}),
    "large-heads": ("llama", {"head_dim": 128}),
    "qwen3": ("qwen3", {"head_dim": 32}),
}
PLAIN = {
    "this is gpt2": ("gpt2", {}),
    "sliding window of 32": ("qwen2", {**WINDOW, "sliding_window": 32}),
    "gelu": ("llama", {"hidden_act": "gelu"}),
    "head size, 8,": ("llama", {"head_dim": 8}),
}


def export(tmp_path, kind, settings, *options):
    model = tiny_model(tmp_path / "model", kind, **settings)
    report = export_tiny(str(tmp_path / "model"), tmp_path / "bundle", ExportOptions(*options))
    return torch_logits(model, TOKENS), Bundle.open(tmp_path / "bundle"), report


def logit_error(bundle, expected):
    """Return the worst error over prefills, steps and trims, relative to the logits' spread."""
    session = BundleSession(bundle, "cpu", threads=1)
    errors = []
    for count in (1, 1, 3, 270, 1, 1, 5):
        end = session.length + count
        errors.append((session.next_logits(TOKENS[session.length : end]) - expected[end - 1]).std())
        session.next_logits([7, 8])
        session.trim(end)
    session.trim(0)
    errors.append((session.score(TOKENS) - expected).std())
    return np.max(errors) / expected.std()


def test_every_tuned_family_has_a_tiny_model():
    assert {kind for kind, _ in TUNED.values()} == {each.model_type for each in TUNED_FAMILIES}


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int8", 0.08)])
@pytest.mark.parametrize("case", TUNED)
def test_tuned(tmp_path, case, precision, tolerance):
    expected, bundle, report = export(tmp_path, *TUNED[case], precision)
    assert report.tuned
    interface = {"fp32": "tuned", "int8": "preoptimized"}[precision]
    assert bundle.manifest.graphs[0].interface == interface
    assert bundle.manifest.logits_width == 272
    assert logit_error(bundle, expected) < tolerance
    assert_passes_do_not_matter(BundleSession(bundle, "cpu", threads=1), TOKENS)


@pytest.mark.parametrize("case", ["tied", "odd-sizes"])
def test_int4(tmp_path, case):
    expected, bundle, _ = export(tmp_path, *TUNED[case], "int4")
    assert logit_error(bundle, expected) < 0.5
    assert_passes_do_not_matter(BundleSession(bundle, "cpu", threads=1), TOKENS)


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("fp32", 0.005), ("fp16", 0.01), ("int8", 0.08), ("int4", 0.5)]
)
@pytest.mark.parametrize("case", ["biases", "tied", "qwen3", "this is gpt2"])
def test_the_cuda_graph_run_on_the_cpu(tmp_path, case, precision, tolerance):
    expected, bundle, report = export(tmp_path, *(TUNED | PLAIN)[case], precision, "cuda")
    cuda, cpu = bundle.manifest.graphs
    assert (cuda.provider, cpu.provider) == report.devices == ("cuda", "cpu")
    assert (cuda.precision, cpu.precision) == (precision, precision.replace("fp16", "int8"))
    manifest = replace(bundle.manifest, graphs=(replace(cuda, provider="cpu"),))
    assert logit_error(replace(bundle, manifest=manifest), expected) < tolerance


@pytest.mark.parametrize("reason", PLAIN)
def test_plain(tmp_path, reason):
    expected, bundle, report = export(tmp_path, *PLAIN[reason], "fp32")
    assert not report.tuned
    assert "plain graph" in str(report)
    assert reason in str(report)
    assert logit_error(bundle, expected) < 1e-4


def test_a_plain_graph_is_quantized(tmp_path):
    expected, bundle, _ = export(tmp_path, "gpt2", {}, "int8")
    graph = ir.load(bundle.path / bundle.manifest.graphs[0].path).graph
    assert sum(node.op_type == "MatMulNBits" for node in graph) == 2 * 4
    assert logit_error(bundle, expected) < 0.08


def test_tied_weights_are_stored_once(tmp_path):
    sizes = []
    for case in ("untied", "tied"):
        _, bundle, _ = export(tmp_path / case, *TUNED[case], "fp32")
        sizes.append(bundle.manifest.files["graphs/decoder-cpu.data"].size)
    assert sizes[0] - sizes[1] == 272 * 64 * 4
