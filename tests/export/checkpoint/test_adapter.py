"""Exported LoRA adapters, against peft's own forward pass with the adapter not merged."""

import json
import shutil

import peft
import pytest
import safetensors.torch
import torch

from edge_automata import Vocabulary
from edge_decode.bundle.reader import Bundle
from edge_export import ExportError, ExportOptions
from edge_export.checkpoint.adapter import find_adapter
from edge_export.checkpoint.loader import load_transformers_model
from tests.export.graph.test_decoders import TOKENS, TUNED, logit_error
from tests.export.tiny import (
    edit,
    export_tiny,
    tiny_model,
    tiny_tokenizer,
    torch_logits,
    with_weights,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ADAPTERS = {
    "lfm2": {"family": "lfm2"},
    "granite4": {"family": "granite4"},
    "biases": {"family": "biases", "bias": "all"},
    "patterns": {"use_rslora": True, "rank_pattern": {"q_proj": 2}, "alpha_pattern": {"v_proj": 3}},
    "dora": {"use_dora": True},
    "saved": {"modules_to_save": ["lm_head", "input_layernorm"]},
    "embedding": {"target_modules": ["embed_tokens", "o_proj"]},
    "head": {"target_modules": ["lm_head"]},
}


def save_adapter(tmp_path, family="tied", vocab_size=None, **settings):
    """Saves a bfloat16 model and a random adapter of it, and returns the adapted model."""
    kind, own = TUNED[family]
    tiny_model(tmp_path / "base", kind, **own)
    with_weights(lambda w: w.update({name: w[name].bfloat16() for name in w}))(tmp_path / "base")
    model = load_transformers_model(str(tmp_path / "base"))
    if vocab_size:
        model.resize_token_embeddings(vocab_size, mean_resizing=False)
    config = peft.LoraConfig(r=4, **{"target_modules": "all-linear"} | settings)
    model = peft.get_peft_model(model, config)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.05 * torch.randn_like(weight)
    model.save_pretrained(tmp_path / "adapter")
    return model.eval().requires_grad_(False)


def export(tmp_path):
    export_tiny(str(tmp_path / "adapter"), tmp_path / "bundle", ExportOptions("fp32"))
    return Bundle.open(tmp_path / "bundle")


@pytest.mark.parametrize("case", ADAPTERS)
def test_an_adapter_is_merged_into_its_base(tmp_path, case):
    model = save_adapter(tmp_path, **ADAPTERS[case])
    bundle = export(tmp_path)
    assert bundle.manifest.model == "base"
    assert logit_error(bundle, torch_logits(model, TOKENS)) < 1e-4


def test_its_own_tokens_and_chat_template_are_taken(tmp_path):
    model = save_adapter(tmp_path, vocab_size=280, modules_to_save=["embed_tokens", "lm_head"])
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": [f"<{n}>" for n in range(15)]})
    tokenizer.chat_template = "{{ messages[0].content }}<7>"
    tokenizer.save_pretrained(tmp_path / "adapter")
    bundle = export(tmp_path)
    assert len(Vocabulary.load(bundle.path)) == bundle.manifest.logits_width == 280
    assert (bundle.path / "chat_template.jinja").read_text() == tokenizer.chat_template
    assert logit_error(bundle, torch_logits(model, TOKENS)) < 1e-4


def test_an_adapter_of_a_multimodal_model_is_merged_into_its_text_part(tmp_path):
    model = save_adapter(tmp_path, "gemma3")
    path = tmp_path / "adapter" / "adapter_model.safetensors"
    tensors = {
        name.replace(".layers.", ".language_model.layers."): tensor.clone()
        for name, tensor in safetensors.torch.load_file(path).items()
    }
    tensors["base_model.model.model.vision_tower.q_proj.lora_A.weight"] = torch.ones(4, 8)
    safetensors.torch.save_file(tensors, path)
    edit(path.with_name("adapter_config.json"), target_modules=".*(language|vision).*_proj")
    assert logit_error(export(tmp_path), torch_logits(model, TOKENS)) < 1e-4


@pytest.mark.parametrize("suffix", ["-bnb-4bit", "-unsloth-bnb-4bit"])
def test_unsloths_4_bit_base_stands_for_its_original(tmp_path, suffix):
    settings = {"peft_type": "LORA", "base_model_name_or_path": f"unsloth/Qwen3-0.6B{suffix}"}
    (tmp_path / "adapter_config.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    assert find_adapter(str(tmp_path)).base == "unsloth/Qwen3-0.6B"


def with_settings(**changes):
    return lambda root: edit(root / "adapter" / "adapter_config.json", **changes)


FAULTS = {
    "names no base model": with_settings(base_model_name_or_path=None),
    "merges only LoRA": with_settings(peft_type="PROMPT_TUNING"),
    "cannot be merged": with_settings(alora_invocation_tokens=[3]),
    "cannot be loaded into": with_settings(r=5),
    "do not both have": lambda root: tiny_model(root / "base", num_hidden_layers=1),
    "has no adapter_model": lambda root: (root / "adapter/adapter_model.safetensors").unlink(),
    "both a whole model": lambda root: shutil.copy(
        root / "base/model.safetensors", root / "adapter"
    ),
    "quantized already.*set base_model_name_or_path": lambda root: edit(
        root / "base/config.json", quantization_config={"load_in_4bit": True}
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_adapter_is_refused(tmp_path, message):
    save_adapter(tmp_path)
    FAULTS[message](tmp_path)
    with pytest.raises(ExportError, match=message):
        export(tmp_path)
