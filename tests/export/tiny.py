"""Tiny models with random weights, saved as model folders, and helpers that alter such folders."""

import json
from dataclasses import replace

import safetensors.torch
import tokenizers
import torch
import transformers

from edge_export import ExportOptions, export_bundle

TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
MERGES = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("i", "n"), ("e", "r"), ('"', ":"), ("{", '"')]
SIZES = {
    "vocab_size": 272,  # wider than the tokenizer's 265
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}


def tiny_tokenizer(merges=MERGES):
    pieces = ["<|start|>", "<|end|>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    pieces += [left + right for left, right in merges]
    model = tokenizers.models.BPE({piece: i for i, piece in enumerate(pieces)}, merges)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|start|>",
        eos_token="<|end|>",
        chat_template=TEMPLATE,
    )


def tiny_model(folder, kind="llama", **settings):
    """Save a model in `folder`, and return it. No bias is 0 and no gain 1, so each one matters."""
    settings = {**SIZES, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1, **settings}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        is_gain = weight.ndim == 1 and name.endswith("weight") and "gemma" not in kind  # adds 1
        weight.normal_(1.0 if is_gain else 0.0, 0.3 if weight.ndim == 1 else 0.12)
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return model


def export_tiny(model, output, options=None, **callbacks):
    """`export_bundle` with no sentence encoder, so that nothing is downloaded."""
    options = replace(options or ExportOptions(), encoder="none")
    return export_bundle(model, output, options, **callbacks)


def torch_logits(model, tokens):
    return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def with_weights(change):
    def damage(model):
        weights = safetensors.torch.load_file(model / "model.safetensors")
        weights = {name: weight.clone() for name, weight in weights.items()}
        change(weights)
        safetensors.torch.save_file(weights, model / "model.safetensors", {"format": "pt"})

    return damage
