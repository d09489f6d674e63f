"""Reads a LoRA adapter as peft, TRL or Unsloth save it, and merges it into its base model."""

import json
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers.utils import find_adapter_config_file

from edge_export.errors import ExportError, summarize_error

_PREFIX = "base_model.model."  # of every tensor's name in an adapter
_UNSLOTH_4BIT = re.compile(r"(unsloth/.+?)(-unsloth)?-bnb-4bit", re.IGNORECASE)
_SECOND_COPIES = re.compile(r"\.(modules_to_save|original_module)\.")  # of a resized embedding
_UNMERGEABLE = ("alora_invocation_tokens", "arrow_config", "layer_replication")


@dataclass(frozen=True)
class Adapter:
    source: str
    """Its folder, or its name on the Hub."""
    base: str
    """The folder or the name of the model that it is merged into."""
    settings: dict[str, Any]
    """The contents of adapter_config.json."""


def find_adapter(model: str) -> Adapter | None:
    """Returns the adapter that `model` names, or None if it is not one."""
    try:
        path = find_adapter_config_file(model)
    except OSError:  # reading config.json reports a bad name
        return None
    if path is None:
        return None
    place = f"{model}: adapter_config.json"
    if any(any(Path(model).glob(name)) for name in ("model*.safetensors", "pytorch_model*.bin")):
        raise ExportError(
            f"{model}: holds both a whole model and an adapter, which may or may not be merged "
            "into it. Move the adapter's files to a folder of their own, and export one of the two."
        )
    try:
        settings = dict(json.loads(Path(path).read_bytes()))
    except (ValueError, TypeError) as error:
        raise ExportError(
            f"{place} cannot be read: {summarize_error(error)}. Save the adapter again."
        ) from error
    if (kind := settings.get("peft_type")) != "LORA":
        raise ExportError(
            f"{place}: peft_type is {json.dumps(kind)}, and export merges only LoRA and its "
            "variants. Merge the adapter with peft, and export the result."
        )
    for key in filter(settings.get, _UNMERGEABLE):
        raise ExportError(f"{place} sets {key}, so it cannot be merged. Train it without that.")
    if find_spec("peft") is None:
        raise ExportError(f"{model}: an adapter needs peft. Install edge-decode[export].")
    return Adapter(model, _locate_base(model, settings.get("base_model_name_or_path")), settings)


def _locate_base(model: str, base: object) -> str:
    """Returns the base model. For one of Unsloth's 4-bit copies, that is its 16-bit original."""
    if not base or not isinstance(base, str):
        raise ExportError(
            f"{model}: adapter_config.json names no base model. Set base_model_name_or_path to "
            "its folder, or to its name on the Hugging Face Hub."
        )
    for folder in (Path(base), Path(model, base)):
        if folder.is_dir():
            return str(folder)
    quantized = _UNSLOTH_4BIT.fullmatch(base)
    return quantized[1] if quantized else base


def merge_adapter(model: Any, adapter: Adapter) -> Any:
    """Returns the transformers `model` with the adapter merged in. `model` itself is changed."""
    import peft

    try:
        tensors = peft.load_peft_weights(adapter.source, device="cpu")
        _resize_vocabulary(model, tensors)
        settings = adapter.settings | {"task_type": None, "inference_mode": True}
        settings.pop("runtime_config", None)
        wrapped = peft.PeftModel(model, peft.PeftConfig.from_peft_type(**settings))
        result = peft.set_peft_model_state_dict(wrapped, tensors)
    except Exception as error:
        raise ExportError(
            f"{adapter.source}: the adapter cannot be loaded into {adapter.base}: "
            f"{summarize_error(error)}. Check that its files are complete, and that "
            "base_model_name_or_path in adapter_config.json names the model it was trained on."
        ) from error
    unused = [name for name in result.unexpected_keys if not _SECOND_COPIES.search(name)]
    for name in (*unused, *(name for name in result.missing_keys if "lora_" in name)):
        raise ExportError(
            f"{adapter.source}: the adapter and {adapter.base} do not both have "
            f"{name.removeprefix(_PREFIX)}. Set base_model_name_or_path in adapter_config.json to "
            "the model that it was trained on."
        )
    # Merging into a table that the head and the embedding share would change both.
    for table in (model.get_input_embeddings(), model.get_output_embeddings()):
        for layer in table.modules():
            if hasattr(layer, "base_layer"):
                layer.base_layer.weight = torch.nn.Parameter(layer.base_layer.weight.clone())
    return wrapped.merge_and_unload().eval().requires_grad_(False)


def _resize_vocabulary(model: Any, tensors: dict[str, torch.Tensor]) -> None:
    """Gives the model as many tokens as the adapter's own copy of the embedding or the head has."""
    tables = (model.get_input_embeddings(), model.get_output_embeddings())
    for name, module in model.named_modules():
        for suffix in ("weight", "base_layer.weight") if module in tables else ():
            saved = tensors.get(f"{_PREFIX}{name}.{suffix}")
            if saved is not None and len(saved) != len(module.weight):
                model.resize_token_embeddings(len(saved), mean_resizing=False)
                return
