"""Checkpoints as transformers 5 and other tools save them, against the model that they hold."""

import json

import pytest
import tokenizers
import torch

from edge_automata import Vocabulary
from edge_automata.vocabulary.chat_tokenizer import ChatTokenizer
from edge_decode.bundle.reader import Bundle
from edge_export import ExportError, ExportOptions
from tests.export.graph.test_decoders import LLAMA3, TOKENS, YARN, logit_error
from tests.export.tiny import edit, export_tiny, tiny_model, torch_logits, with_weights

BASE = {"rope_type": "default", "rope_theta": 321.0}
LINEAR = {"rope_type": "linear", "factor": 8.0}
FACTORS = {"short_factor": [1.5] * 8, "long_factor": [4.0] * 8}
ORIGINAL = {"original_max_position_embeddings": 320}
LONG = {"rope_type": "longrope", **FACTORS, **ORIGINAL}
GEMMA = {"head_dim": 16, "sliding_window": 32}
GEMMA |= {"layer_types": ["sliding_attention", "full_attention"]}
OLD_KEYS = ("rope_theta", "rope_scaling", "rope_local_base_freq", "partial_rotary_factor")
OLD_KEYS += ("rotary_pct", "rotary_emb_base")

ROPES = {  # the model's type, its settings in transformers 4, and the same as rope_parameters
    "base": ("llama", {}, BASE),
    "llama3": ("llama", {"rope_scaling": LLAMA3}, BASE | LLAMA3),
    "yarn": ("qwen2", {"rope_scaling": YARN}, BASE | YARN | {"factor": None}),
    "one-layer-type": ("qwen3", {"rope_scaling": LINEAR}, {"full_attention": BASE | LINEAR}),
    "longrope": (
        "llama",
        {"rope_scaling": LONG | {"attention_factor": 1.1664017}, **ORIGINAL},  # √(1 + ln 8/ln 320)
        BASE | LONG | {"factor": 8.0},
    ),
    "phi3": ("phi3", {"rope_scaling": {"type": "longrope", **FACTORS}, **ORIGINAL}, BASE | LONG),
    "partial": (
        "gpt_neox",
        {"rotary_pct": 0.5, "rotary_emb_base": 321.0},
        BASE | {"partial_rotary_factor": 0.5},
    ),
    "two-layer-types": (
        "gemma3_text",
        {**GEMMA, "rope_scaling": LINEAR, "rope_local_base_freq": 55.0},
        {"full_attention": BASE | LINEAR, "sliding_attention": BASE | {"rope_theta": 55.0}},
    ),
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


def exported(folder):
    export_tiny(str(folder), folder.parent / "bundle", ExportOptions("fp32"))
    return Bundle.open(folder.parent / "bundle")


def as_release_5(folder, **changes):
    path = folder / "config.json"
    kept = {k: v for k, v in json.loads(path.read_bytes()).items() if k not in OLD_KEYS}
    path.write_text(json.dumps(kept | {"transformers_version": "5.0.0"} | changes))


@pytest.mark.parametrize("case", ROPES)
def test_rope_parameters(folder, case):
    kind, settings, parameters = ROPES[case]
    model = tiny_model(folder, kind, rope_theta=321.0, **json.loads(json.dumps(settings)))
    as_release_5(folder, rope_parameters=parameters)
    if case == "longrope":
        edit(folder / "config.json", original_max_position_embeddings=None)
    bundle = exported(folder)
    assert bundle.manifest.context == (320 if "short_factor" in parameters else 512)
    assert logit_error(bundle, torch_logits(model, TOKENS)) < 1e-4


REFUSED = [
    ("llama", {"rope_parameters": BASE | {"rope_type": "proportional"}}, "'proportional'"),
    ("llama", {"rope_scaling": {"type": "mrope"}}, "rope_scaling has the type 'mrope'"),
    ("llama", {"rope_parameters": BASE | {"mrope_section": [2, 3, 3]}}, "has mrope_section"),
    ("llama", {"rope_parameters": BASE | {"rope_type": "linear"}}, "lacks factor"),
    ("llama", {"rope_parameters": YARN | {"factor": "4"}}, "positive numbers for factor"),
    ("llama", {"rope_parameters": [1]}, "rope_parameters is not an object"),
    ("llama", {"rope_parameters": BASE | {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
    ("llama", {"rope_parameters": BASE, "rope_scaling": YARN}, "rope_scaling.rope_type is"),
    (
        "llama",
        {"rope_parameters": BASE, "rope_theta": 1e4, "transformers_version": "4.57.6"},
        "rope_theta is 10000.0, but 321.0",
    ),
    (
        "llama",
        {"rope_parameters": {"full_attention": BASE, "sliding_attention": BASE | LINEAR}},
        "differs between layer types",
    ),
    ("gemma3_text", {"rope_parameters": {"sliding_attention": LINEAR}}, "sliding_attention sets"),
    ("mamba2", {}, "this mamba2 model has recurrent layers"),
    (
        "qwen3_5",
        {"text_config": {"layer_types": ["linear_attention"]}},
        "qwen3_5 model has recurrent",
    ),
    ("granitemoehybrid", {"layer_types": ["mamba", "attention"]}, r"recurrent layers \(mamba"),
    ("lfm2", {"layer_types": ["conv", "sliding_attention"]}, "layer_types is"),
    (
        "gemma3",
        {
            "architectures": ["Gemma3ForCausalLM"],
            "text_config": {"rope_parameters": {"rope_type": "axial"}},
        },
        "'axial'",
    ),
    ("nemotron", {"rope_parameters": BASE | LINEAR}, "rope_scaling is"),
    *(
        (kind, {key: value}, f"{key} is")
        for kind, key, value in [
            ("llama", "rope_interleaved", True),
            ("llama", "no_rope_layers", [1, 0]),
            ("llama", "hidden_act", "swiglu"),
            ("llama", "hidden_activation", "gelu"),
            ("llama", "sliding_window", 64),
            ("llama", "layer_types", ["full_attention", "sliding_attention"]),
            ("llama", "residual_multiplier", 0.22),
            ("llama", "attention_multiplier", 1.0),
            ("llama", "scale_emb", 12),
            ("llama", "final_logit_softcapping", 30.0),
            ("llama", "clip_qkv", 8.0),
            ("llama", "use_qk_norm", True),
            ("llama", "is_causal", False),
            ("llama", "num_local_experts", 8),
            ("llama", "per_layer_config", {"1": {"intermediate_size": 8}}),
            ("qwen2", "mlp_bias", True),
            ("qwen3", "layer_types", ["full_attention", "chunked_attention"]),
            ("mistral", "attention_bias", True),
            ("gemma3_text", "attn_logit_softcapping", 50.0),
            ("gpt_oss", "swiglu_limit", 5.0),
        ]
    ),
    ("mpt", {"attn_config": {"alibi": False}}, "attn_config.alibi is false"),
    ("llama", {"quantization": {"group_size": 64, "bits": 4}}, "quantized already"),
]


@pytest.mark.parametrize(("kind", "settings", "message"), REFUSED, ids=[c[2] for c in REFUSED])
def test_a_setting_is_refused_from_the_config_alone(folder, kind, settings, message):
    folder.mkdir()
    config = {"model_type": kind, "num_hidden_layers": 2, "max_position_embeddings": 512}
    (folder / "config.json").write_text(json.dumps(config | settings))
    with pytest.raises(ExportError, match=message):
        exported(folder)


LEFTOVERS = {
    "llama": {"is_llama_config": True, "rope_interleaved": False, "transformers.js_config": {}}
    | {"unsloth_fixed": True, "unsloth_version": "2025.3.1", "rope_traditional": False}
    | {"bias": False, "sliding_window": 4096, "layer_types": ["full_attention"] * 2}
    | {"partial_rotary_factor": 1.0, "logit_scale": 1.0, "layer_norm_eps": 1e-6}
    | {"torch_dtype": "bfloat16", "quantization_config": None, "max_window_layers": 28},
    "qwen2": {"use_mrope": False, "attention_bias": True, "sliding_window": 64, "head_dim": 16},
    "qwen3": {"rope_scaling": None, "sliding_window": None, "mlp_bias": False},
    "lfm2": {"block_use_swiglu": True, "block_norm_eps": 1e-5, "block_mlp_init_scale": 1.0}
    | {"block_out_init_scale": 1.0, "conv_use_xavier_init": True, "use_pos_enc": True}
    | {"block_ff_dim": 6656, "conv_dim_out": 1024, "full_attn_idxs": [1], "tie_embedding": True}
    | {"block_sequence_parallel_norm_across_tp": True, "sequence_parallel_norm_across_tp": True},
    "granitemoehybrid": {"layer_types": ["full_attention"] * 2, "num_local_experts": 0}
    | {"time_step_limit": [0.0, {"__float__": "Infinity"}], "normalization_function": "rmsnorm"},
    "gemma2": {"hidden_act": "gelu_pytorch_tanh", "sliding_window_size": 4096},
    "gemma3_text": {"sliding_window_pattern": 6, "use_bidirectional_attention": False},
    "bloom": {"bias_dropout_fusion": True, "offset_alibi": 100, "skip_bias_add": True},
    "gptj": {"rotary": True, "scale_attn_weights": True, "summary_activation": None},
    "phi3": {"attention_bias": False, "lm_head_bias": False, "interpolate_factor": 1},
    "stablelm": {"norm_eps": 1e-5, "rope_pct": 0.25, "rotary_scaling_factor": 1.0},
}


@pytest.mark.parametrize("kind", LEFTOVERS)
def test_harmless_keys_get_as_far_as_the_tokenizer(folder, kind):
    folder.mkdir()
    config = {"model_type": kind, "num_hidden_layers": 2} | LEFTOVERS[kind]
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ExportError, match="has no tokenizer"):
        exported(folder)


def test_the_soft_cap_on_attention_is_applied(folder):
    settings = {"head_dim": 16, "query_pre_attn_scalar": 16, "attn_logit_softcapping": 1.0}
    model = tiny_model(folder, "gemma2", **settings)
    model.set_attn_implementation("eager")
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


def test_a_head_of_its_own_is_kept_though_the_config_ties_it(folder):
    model = tiny_model(folder)
    edit(folder / "config.json", tie_word_embeddings=True)
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


def test_a_tied_table_may_be_stored_as_the_head(folder):
    model = tiny_model(folder, tie_word_embeddings=True)
    with_weights(lambda w: w.update({"lm_head.weight": w.pop("model.embed_tokens.weight")}))(folder)
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


def as_multimodal(folder, kind, prefix, **changes):
    """Makes the model the text part of a multimodal one."""
    text = json.loads((folder / "config.json").read_bytes()) | changes
    outer = {"model_type": kind, "architectures": ["AnyForConditionalGeneration"]}
    (folder / "config.json").write_text(json.dumps(outer | {"text_config": text}), "utf-8-sig")

    def nest(weights):
        for name in list(weights):
            weights[name.replace("model.", prefix, 1)] = weights.pop(name)
        weights["vision_tower.layers.0.weight"] = torch.ones(3)

    with_weights(nest)(folder)


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_the_text_part_of_gemma_3_is_exported(folder, prefix):
    model = tiny_model(folder, "gemma3_text", **GEMMA)
    as_multimodal(folder, "gemma3", prefix)
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


def test_ministral_3_is_a_mistral_within_its_original_context(folder):
    yarn = YARN | ORIGINAL | {"mscale": 1.0, "mscale_all_dim": 1.0}
    settings = {"rope_theta": 321.0, "rope_scaling": yarn, "sliding_window": None, "head_dim": 16}
    model = tiny_model(folder, "mistral", **settings)
    as_release_5(folder, rope_parameters=BASE | yarn | {"llama_4_scaling_beta": 0.1})
    as_multimodal(folder, "mistral3", "language_model.model.", model_type="ministral3")
    bundle = exported(folder)
    assert bundle.manifest.context == 320
    assert logit_error(bundle, torch_logits(model, TOKENS)) < 1e-4


def test_a_mistral_with_layer_types_is_a_ministral(folder):
    model = tiny_model(folder, "ministral", **GEMMA)
    edit(folder / "config.json", model_type="mistral")
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


def test_weights_may_be_a_pytorch_file(folder):
    model = tiny_model(folder)
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


def add_weights(folder, *names):
    with_weights(lambda weights: weights.update({name: torch.ones(16) for name in names}))(folder)


@pytest.mark.parametrize(
    "name",
    ["model.layers.1.self_attn.q_norm.weight", "model.layers.0.mlp.up_proj.bias", "lm_head.bias"],
)
def test_weights_that_would_be_left_out_are_refused(folder, name):
    tiny_model(folder)
    add_weights(folder, name)
    with pytest.raises(ExportError, match=f"weights include {name}"):
        exported(folder)


def test_weights_that_change_no_logit_pass(folder):
    model = tiny_model(folder)
    beside = ("v_head.summary.weight", "model.layers.2.eh_proj.weight", "model.vision_tower.weight")
    add_weights(folder, "model.layers.0.self_attn.rotary_emb.inv_freq", *beside)
    assert logit_error(exported(folder), torch_logits(model, TOKENS)) < 1e-4


@pytest.mark.parametrize("name", ["TokenizersBackend", "LlamaTokenizer"])
@pytest.mark.parametrize("has_bos", [False, True])
def test_a_tokenizer_of_release_5_is_taken_as_saved(folder, name, has_bos):
    tiny_model(folder)
    saved = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    saved.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    if has_bos:
        start = [("<|start|>", 0)]
        saved.post_processor = tokenizers.processors.TemplateProcessing("<|start|> $A", None, start)
    saved.save(str(folder / "tokenizer.json"))
    (folder / "special_tokens_map.json").unlink()
    settings = {"backend": "tokenizers", "tokenizer_class": name, "bos_token": "<|start|>"}
    settings |= {"eos_token": "<|end|>", "extra_special_tokens": ["<|start|>", "<|end|>"]}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    vocabulary = Vocabulary.load(exported(folder).path)
    encoder = ChatTokenizer(vocabulary)
    assert encoder.leading_tokens + encoder.encode("the inner") == saved.encode("the inner").ids
    assert (len(vocabulary), vocabulary.control_tokens) == (265, {0, 1})
