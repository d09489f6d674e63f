"""Builds a transformers model whose weights are the checkpoint's own files, memory-mapped.

Each weight keeps the type that it is stored in. `from_pretrained` would convert them all at once.
"""

import re
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from torch.nn.modules.module import register_module_parameter_registration_hook

from edge_export.checkpoint.files import find_file, read_json
from edge_export.errors import ExportError, summarize_error

_FILES = ("model.safetensors", "pytorch_model.bin")  # each may be in shards, with an index
_REMEDY = (
    "Download the model again. If it has only ONNX files, download them and give their folder."
)
_COMPUTED_BUFFERS = re.compile(
    r"rotary_emb\.|(attn|attention)\.(bias|masked_bias|causal_mask)$|_extra_state$"
)
"""Tables and masks that older checkpoints store, and that the model computes for itself."""
_TEXT_PART = re.compile(r"^(model\.)?language_model\.(model\.)?")


def map_weights(model: str, config: Any) -> Any:
    """Returns the frozen causal LM. Raises unless the files hold exactly the weights it needs."""
    built = _build_empty_model(model, config)
    expected = built.state_dict()
    tensors = {}
    for name, tensor in _read_tensors(model).items():
        name = name if name in expected else rename_text_part(name)
        prefixed = f"{built.base_model_prefix}.{name}"  # GPT-2's file lacks the prefix
        tensors[prefixed if prefixed in expected else name] = tensor
    if config.tie_word_embeddings:
        # A checkpoint may hold a head of its own whatever its config says, so that one is kept.
        names = [f"{name}.weight" for name in find_tables(built)]
        for name, other in zip(names, reversed(names), strict=True):
            if other in tensors:
                tensors.setdefault(name, tensors[other])
    _check_tensors(model, built, tensors)
    built.requires_grad_(False).load_state_dict(tensors, strict=False, assign=True)
    return built.eval()


def read_tensor_file(path: Path) -> dict[str, torch.Tensor]:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    return dict(torch.load(path, map_location="cpu", weights_only=True))


def rename_text_part(name: str) -> str:
    """Returns the name that a weight of a multimodal model has in its text model alone."""
    return _TEXT_PART.sub("" if "lm_head." in name else "model.", name)


def find_tables(model: Any) -> dict[str, Any]:
    """Returns the embedding and the LM head, by their names."""
    tables = (model.get_input_embeddings(), model.get_output_embeddings())
    return {name: module for name, module in model.named_modules() if module in tables}


def tie_equal_tables(model: Any) -> None:
    """Makes the LM head and the embedding one weight if they are equal, and tells the config."""
    head, embedding = model.get_output_embeddings(), model.get_input_embeddings()
    model.config.tie_word_embeddings = torch.equal(head.weight, embedding.weight)
    if model.config.tie_word_embeddings:
        head.weight = embedding.weight


def _build_empty_model(model: str, config: Any) -> Any:
    """Returns the model with real buffers, such as RoPE's frequencies, but without weights."""

    def discard(module: Any, name: str, weight: torch.nn.Parameter) -> Any:
        return None if weight.is_meta else torch.nn.Parameter(weight.to("meta"))

    # PyTorch's fused attention has no soft cap, and transformers leaves it out silently.
    attention = "eager" if getattr(config, "attn_logit_softcapping", None) else None
    try:
        with register_module_parameter_registration_hook(discard):
            return transformers.AutoModelForCausalLM.from_config(
                config, dtype=torch.float32, attn_implementation=attention, trust_remote_code=False
            )
    except Exception as error:
        raise ExportError(
            f"{model}: config.json is not valid: {summarize_error(error)}. Use the model's own "
            "file."
        ) from error


def _read_tensors(model: str) -> dict[str, torch.Tensor]:
    tensors: dict[str, torch.Tensor] = {}
    for name in _list_files(model):
        path = find_file(model, name)
        if path is None:
            raise ExportError(
                f"{model}: its weights cannot be loaded: {name} is missing. {_REMEDY}"
            )
        try:
            tensors |= read_tensor_file(path)
        except Exception as error:
            raise ExportError(
                f"{model}: its weights cannot be loaded: {summarize_error(error)}. {_REMEDY}"
            ) from error
    return tensors


def _list_files(model: str) -> list[str]:
    for name in _FILES:
        if find_file(model, name):
            return [name]
        shards = (read_json(model, f"{name}.index.json") or {}).get("weight_map")
        if isinstance(shards, dict):
            return sorted(set(map(str, shards.values())))
    return [_FILES[0]]


def _check_tensors(model: str, built: Any, tensors: dict[str, torch.Tensor]) -> None:
    for name, weight in built.named_parameters(remove_duplicate=False):
        if name not in tensors:
            raise ExportError(
                f"{model}: its weights lack {name}. Export a whole language model, with its head."
            )
        if tensors[name].shape != weight.shape:
            raise ExportError(
                f"{model}: {name} has the shape {list(tensors[name].shape)}, and config.json "
                f"implies {list(weight.shape)}. Use the model's own config.json."
            )
        if not tensors[name].is_floating_point() or tensors[name].itemsize < 2:
            raise ExportError(
                f"{model}: its weights are quantized already: {name} is {tensors[name].dtype}. "
                "Export the model that it was made from."
            )
    layers = dict(built.named_modules()) | dict(built.base_model.named_modules())
    for name in sorted(tensors.keys() - built.state_dict().keys()):
        # A bias or a norm of a layer that runs would change the logits. A value head, a vision
        # tower or a layer for speculative decoding would not.
        block = re.match(r".*?\.\d+(?=\.)", name)
        owner = layers.get(block[0] if block else name.rpartition(".")[0], built)
        if owner not in (built, built.base_model) and not _COMPUTED_BUFFERS.search(name):
            raise ExportError(
                f"{model}: its weights include {name}, which a {built.config.model_type} model "
                "with this config.json does not use. Use the model's own config.json, or choose "
                "another model."
            )
