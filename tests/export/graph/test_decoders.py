"""Exported graphs against the torch model, on tiny models and other tokens than export's own."""

import random
from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest
import torch
import transformers

from edge_decode.bundle.reader import Bundle
from edge_decode.model.cpu.simd import find_dot_instructions
from edge_decode.model.loader import BundleSession
from edge_export import ExportOptions
from edge_export.families import TUNED_FAMILIES, find_untuned_reason
from tests.decode.kernels import open_operators
from tests.decode.passes import assert_passes_do_not_matter
from tests.export.tiny import SIZES, export_tiny, tiny_model, torch_logits

TOKENS = random.Random(0).choices(range(272), k=300)
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
LLAMA3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LONG = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "factor": 2.0}
WINDOW = {"use_sliding_window": True, "max_window_layers": 1}
HALF_SLIDING = {"sliding_window": 32, "layer_types": ["sliding_attention", "full_attention"]}
GRANITE = {"embedding_multiplier": 3, "attention_multiplier": 0.1, "residual_multiplier": 0.4}
GRANITE |= {"logits_scaling": 2, "tie_word_embeddings": True}
GRANITE4 = GRANITE | {"layer_types": ["attention"] * 2, "num_local_experts": 0}
GRANITE4 |= {"shared_intermediate_size": 80}
GEMMA3 = HALF_SLIDING | {"head_dim": 32, "query_pre_attn_scalar": 50, "rope_local_base_freq": 55.0}
PHI4 = {"hidden_size": 128, "partial_rotary_factor": 0.5, "tie_word_embeddings": True}
LFM2 = {"num_hidden_layers": 3, "layer_types": ["conv", "full_attention", "conv"]}
LFM2 |= {"block_multiple_of": 16}

TUNED = {
    "untied": ("llama", {}),
    "tied": ("llama", {"tie_word_embeddings": True}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama3-rope": ("llama", {"rope_scaling": LLAMA3}),
    "longrope": ("llama", {"rope_scaling": LONG, "original_max_position_embeddings": 320}),
    "odd-sizes": ("llama", {"hidden_size": 40, "head_dim": 16, "intermediate_size": 75}),
    "odd-vocabulary": ("llama", {"vocab_size": 275, "tie_word_embeddings": True}),
    "one-layer": ("llama", {"num_hidden_layers": 1, "num_key_value_heads": 4}),
    "qwen2-yarn": ("qwen2", {"rope_scaling": YARN, "tie_word_embeddings": True}),
    "qwen2-window": ("qwen2", {**WINDOW, "sliding_window": 32}),
    "large-heads": ("llama", {"head_dim": 128}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "mistral": ("mistral", {"sliding_window": 32}),
    "ministral": ("ministral", {**HALF_SLIDING, "head_dim": 16}),
    "granite": ("granite", {**GRANITE, "attention_bias": True, "mlp_bias": True}),
    "granite4": ("granitemoehybrid", {**GRANITE4, "position_embedding_type": "rope"}),
    "granite4-nope": ("granitemoehybrid", {**GRANITE4, "tie_word_embeddings": False}),
    "gemma3": ("gemma3_text", {**GEMMA3, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}),
    "phi3": ("phi3", {"sliding_window": 32}),
    "phi4-mini": ("phi3", {**PHI4, "sliding_window": 262144}),
    "smollm3": ("smollm3", {"no_rope_layer_interval": 2}),
    "lfm2": ("lfm2", LFM2),
    "lfm2-biases": ("lfm2", {**LFM2, "conv_bias": True, "conv_L_cache": 4}),
}
INT8 = ["untied", "biases", "odd-sizes", "large-heads", "qwen3", "granite4", "gemma3", "phi3"]
INT8 += ["lfm2-biases", "one-layer", "phi4-mini", "smollm3", "odd-vocabulary"]
GPT2 = {"gpt2": ("gpt2", {})}
UNTUNED = {
    "this is gpt2": ("gpt2", {}),
    "activation is gelu,": ("llama", {"hidden_act": "gelu"}),
    "head size, 8,": ("llama", {"head_dim": 8}),
    "rotates 8 channels": ("phi3", {"partial_rotary_factor": 0.5}),
    "soft cap": ("gemma3_text", {"final_logit_softcapping": 30.0}),
    "mixture of experts": ("granitemoehybrid", GRANITE4 | {"num_local_experts": 4}),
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


@pytest.mark.parametrize(
    ("case", "precision", "tolerance"),
    [*((case, "fp32", 1e-4) for case in TUNED), *((case, "int8", 0.08) for case in INT8)],
)
def test_tuned(tmp_path, case, precision, tolerance):
    expected, bundle, report = export(tmp_path, *TUNED[case], precision)
    assert report.tuned
    interface = {"fp32": "tuned", "int8": "preoptimized"}[precision]
    assert bundle.manifest.graphs[0].interface == interface
    assert bundle.manifest.logits_width == expected.shape[1]
    assert logit_error(bundle, expected) < tolerance
    session = BundleSession(bundle, "cpu", threads=1)
    assert_passes_do_not_matter(session, TOKENS, 2 * tolerance)
    if precision == "int8" and find_dot_instructions():
        assert bool(session.choice.plan.kernels) == (case not in ("odd-sizes", "lfm2-biases"))
        session.trim(0)
        operators = open_operators(bundle.path).score(TOKENS)
        assert (session.score(TOKENS) - operators).std() < tolerance / 3 * expected.std()


@pytest.mark.parametrize("case", ["tied", "odd-sizes"])
def test_int4(tmp_path, case):
    expected, bundle, _ = export(tmp_path, *TUNED[case], "int4")
    assert logit_error(bundle, expected) < 0.5
    assert_passes_do_not_matter(BundleSession(bundle, "cpu", threads=1), TOKENS)


@pytest.mark.parametrize(
    ("case", "precision"),
    [
        *(("biases", precision) for precision in ("fp32", "fp16", "int8", "int4")),
        *(("gemma3", "fp16"), ("qwen3", "fp32"), ("tied", "int8"), ("gpt2", "fp16")),
        *(("lfm2-biases", "fp16"), ("lfm2", "fp32")),
    ],
)
def test_the_cuda_graph_run_on_the_cpu(tmp_path, case, precision):
    tolerance = {"fp32": 0.005, "fp16": 0.01, "int8": 0.08, "int4": 0.5}[precision]
    expected, bundle, report = export(tmp_path, *(TUNED | GPT2)[case], precision, "cuda")
    cuda, cpu = bundle.manifest.graphs
    assert (cuda.provider, cpu.provider) == report.devices == ("cuda", "cpu")
    assert (cuda.precision, cpu.precision) == (precision, precision.replace("fp16", "int8"))
    manifest = replace(bundle.manifest, graphs=(replace(cuda, provider="cpu"),))
    assert logit_error(replace(bundle, manifest=manifest), expected) < tolerance


@pytest.mark.parametrize("reason", UNTUNED)
def test_what_the_tuned_graph_lacks_is_named(reason):
    kind, settings = UNTUNED[reason]
    assert reason in find_untuned_reason(
        transformers.AutoConfig.for_model(kind, **SIZES | settings)
    )


def test_a_tuned_family_falls_back_to_the_plain_graph(tmp_path):
    expected, bundle, report = export(tmp_path, "llama", {"head_dim": 8}, "fp32")
    assert not report.tuned
    assert "plain graph" in str(report)
    assert "head size, 8," in str(report)
    assert logit_error(bundle, expected) < 1e-4


def test_a_plain_graph_is_quantized_and_has_one_tied_table(tmp_path):
    expected, bundle, _ = export(tmp_path, "gpt2", {}, "int8")
    graph = ir.load(bundle.path / bundle.manifest.graphs[0].path).graph
    assert sum(node.op_type == "MatMulNBits" for node in graph) == 2 * 4
    shapes = [sorted(value.const_value.shape) for value in graph.initializers.values()]
    assert shapes.count([64, 272]) == 1
    assert logit_error(bundle, expected) < 0.08


def test_tied_weights_are_stored_once(tmp_path):
    sizes = []
    for case in ("untied", "tied"):
        _, bundle, _ = export(tmp_path / case, *TUNED[case], "fp32")
        sizes.append(bundle.manifest.files["graphs/decoder-cpu.data"].size)
    assert sizes[0] - sizes[1] == 272 * 64 * 4


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int8", 0.08)])
@pytest.mark.parametrize("case", ["untied", "gemma3"])
def test_bfloat16_shards_are_read_in_slices(tmp_path, monkeypatch, case, precision, tolerance):
    for module in ("families.decoder", "graph.int8_matmul"):
        monkeypatch.setattr(f"edge_export.{module}.SLICE_VALUES", 5000)
    kind, settings = TUNED[case]
    model = tiny_model(tmp_path / "model", kind, **settings, hidden_size=72 if settings else 64)
    (tmp_path / "model" / "model.safetensors").unlink()
    for weight in model.parameters():
        weight.data = weight.data.to(torch.bfloat16)
    model.save_pretrained(tmp_path / "model", max_shard_size="50KB")
    export_tiny(str(tmp_path / "model"), tmp_path / "bundle", ExportOptions(precision))
    expected = torch_logits(model.float(), TOKENS)
    assert logit_error(Bundle.open(tmp_path / "bundle"), expected) < tolerance
